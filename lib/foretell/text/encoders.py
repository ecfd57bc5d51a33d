"""A text encoder as the bytes of its files, which travel to the executors, and what is loaded from them."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from foretell import hub
from foretell.errors import InputError, briefly
from foretell.text.settings import ENCODER

_TOKENIZER = "tokenizer.json"


def locate(name: str, setting: str) -> list[Path]:
    return hub.locate(name, setting, also=[_TOKENIZER])


@dataclass(frozen=True)
class Encoder:
    files: Mapping[str, bytes]
    setting: str  # the one to name when it cannot be used

    @classmethod
    def named(cls, name: str = ENCODER) -> "Encoder":
        """From the Hugging Face hub, or from a folder."""
        return cls.of(locate(name, "text.encoder"), "text.encoder")

    @classmethod
    def of(cls, files: Sequence[Path], setting: str) -> "Encoder":
        return cls({file.name: file.read_bytes() for file in files}, setting)

    @cached_property
    def tokenizer(self) -> Any:
        with self._explained():
            tokenizer = Tokenizer.from_str(self.files[_TOKENIZER].decode())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a title that spells [SEP] does not end there
        return tokenizer

    def ends(self) -> tuple[int, int]:
        """The tokens that it puts before and after a text."""
        marks = self.tokenizer.encode("").ids
        with self._explained():
            if len(marks) != 2:
                raise ValueError("its tokenizer does not put one token before a text and one after")
        return marks[0], marks[1]

    def depth(self) -> int:
        with self._explained():
            configuration = json.loads(self.files["config.json"])
            return int(configuration.get("n_layers") or configuration["num_hidden_layers"])

    def tokens(self, texts: Sequence[str], most: int) -> list[list[int]]:
        """The first tokens of each text, without the two at its ends."""
        return [self.tokenizer.encode(text, add_special_tokens=False).ids[:most] for text in texts]

    def network(self, layers: int | None = None) -> Any:
        """All of it, or only its first layers, which is quicker where the rest are not looked at."""
        from foretell import pretrained

        with self._explained(), tempfile.TemporaryDirectory() as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            return pretrained.load(Path(folder), num_hidden_layers=self.depth() if layers is None else max(layers, 1))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each library has its own
            raise InputError(
                f"Cannot use {self.setting}: {briefly(error)}\n"
                "It must be a whole text encoder of BERT's kind, with its tokenizer."
            ) from None
