import itertools

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from foretell import cli, tables, tasks, workers
from foretell.errors import InputError, UsageError
from foretell.text import steps
from foretell.text.encoders import Encoder

WORDS = ["aa", "bb", "cc", "dd", "ee", "ff"]


@pytest.fixture
def start(new_run, tiny_encoder, tmp_path):
    """Runs the job on 216 titles, whose first word decides their genre, and four rows more."""
    for seed, role in enumerate(["encoder", "judge"]):
        tiny_encoder(seed, tmp_path / role)
    rows = [
        f"{' '.join(words)} (1999),{'War' if words[0] < 'd' else 'Noir'}" for words in itertools.product(*[WORDS] * 3)
    ]
    rows += ["The AA bb cc (2005),War", "<i>one,War", "<i>two,War", ",War"]  # the encoder knows neither one nor two
    (tmp_path / "titles.csv").write_text("\n".join(["title,genres", *rows]))

    def run(*assignments):
        made = new_run(f"text.encoder={tmp_path}/encoder", f"text.judge={tmp_path}/judge", *assignments)
        steps.execute(made, cli.parse(["text", "run", "--input", str(tmp_path / "titles.csv")])[0])
        return made

    return run


def test_a_run_from_file_to_report(start, tmp_path, monkeypatch):
    # Tasks run in this process, since a fresh worker takes longer to import torch than the whole test does.
    monkeypatch.setattr(tasks, "each", lambda context, function, items: list(map(function, items)))
    monkeypatch.setattr(workers, "device", lambda: torch.device("cpu"))
    run = start("text.epochs=5", "text.seeds=2", "text.features=token", "text.weights=0.1,100")
    data, trained, metrics = run.latest("text/ingest"), run.latest("text/train"), run.summary.metrics
    assert [run.summary.counts[name] for name in ("read", "accepted", "rejected", "test")] == [220, 217, 3, 43]
    assert tables.read(data["rejects"])["line"].to_pylist() == [218, 220, 221]

    tried = tables.read(trained["trials"]).to_pandas().query("model == 'token'").sort_values("similarity")
    assert tried["chosen"].tolist() == [False, True]

    titles = tables.read(data["titles"]).to_pandas()
    rows = tables.read(trained["decodes"]).to_pandas().merge(titles, on="id")
    assert set(rows["split"]) == {"test"} and rows.groupby(["model", "seed"]).size().tolist() == [43] * 4
    own = rows[(rows["model"] == "token") & ~rows["title"].str.contains("<")]
    pairs = list(zip(own["title"], own["decode"], strict=True))
    right = [sum(map(str.__eq__, title.split(), decode.split())) for title, decode in pairs]
    assert own["correct"].tolist() == right and sum(right) > len(right)

    judge = Encoder.named(str(tmp_path / "judge"))
    network = judge.network()
    for pair, similarity in list(zip(pairs, own["similarity"], strict=True))[:8]:
        means = [network(torch.tensor([judge.tokenizer.encode(text).ids]))[0].mean(1) for text in pair]
        assert similarity == pytest.approx(torch.cosine_similarity(*means).item(), abs=1e-4)

    aucs = [
        roc_auc_score([name in genres for genres in seed["genres"]], np.stack(seed["genre_scores"])[:, place])
        for _, seed in rows[rows["model"] == "token"].groupby("seed")
        for place, name in enumerate(["noir", "war"])
    ]
    assert metrics["auc_token"] == pytest.approx(np.mean(aucs)) and metrics["auc_token"] > 0.8
    assert metrics["auc_reduced_encoder"] > 0.8
    assert f"{metrics['similarity_token_gain']:+.3f}" in run.latest("text/report")["report"].read_text()


def test_encoders_that_cannot_serve_are_refused_before_any_step(start, tmp_path):
    with pytest.raises(UsageError, match="last layer is 2"):
        start("text.layers=3")
    with pytest.raises(UsageError, match="same model"):
        start(f"text.judge={tmp_path}/encoder")
    (tmp_path / "judge/tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"judge .* tokenizer\.json"):
        start()
    assert not (tmp_path / "store").exists()
