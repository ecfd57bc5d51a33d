import pytest
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *(first + second for first in "abcdef" for second in "abcdef")]


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, torch's threads wait for each other far longer than these tiny products take."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def tiny_encoder():
    """Makes a random BERT of two layers, whose words are aa to ff. Given a folder, it saves it there."""

    def make(seed=0, folder=None):
        torch.manual_seed(seed)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        network = BertModel(BertConfig(vocab_size=len(WORDS), initializer_range=0.3, **sizes))
        if folder:
            tokenizer = Tokenizer(models.WordPiece({word: place for place, word in enumerate(WORDS)}))
            tokenizer.normalizer = normalizers.BertNormalizer()
            tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
            tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
            tokenizer.enable_padding(length=20)  # as the default encoder's file has
            network.save_pretrained(folder)
            tokenizer.save(str(folder / "tokenizer.json"))
        return network

    return make
