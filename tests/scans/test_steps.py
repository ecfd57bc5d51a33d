"""The steps on a real Spark session, checked with pandas against the files that they publish."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from safetensors.numpy import load_file
from sklearn.metrics import recall_score, roc_auc_score

from foretell.errors import DataError, InputError, ModelError, UsageError
from foretell.resources import ROOT
from foretell.run import Run
from foretell.scans import fitting, listing, steps, synthetic, training
from foretell.settings import load
from foretell.summary import Summary

SECRETS = {"PatientName": "Quixote^Alonso", "PatientID": "MRN90210", "PatientBirthDate": "15470929"}
HOSTILE = "<img src=x onerror=alert(1)>"


def files(*paths):
    return listing.list_files(map(str, paths))


def frame(publication, name):
    return pd.read_parquet(publication[name])


class Fitted:
    """One whole run of the default model, on a small backbone with random weights."""

    def __init__(self, folder):
        self.data, self.store, self.backbone = folder / "data", folder / "store", folder / "backbone"
        synthetic.write(self.data, 90)
        for number in (1, 2):  # one patient's two slices, which look nothing alike
            data = synthetic.dicom(synthetic.slice_of(np.random.default_rng(number + 100), tumour=True))
            data.update(SECRETS)
            data.save_as(self.data / f"yes/patient{number}", enforce_file_format=True)
        (self.data / "yes/cut.dcm").write_bytes((self.data / "yes/patient1").read_bytes()[:3000])
        shutil.copy(self.data / "no/scan0.jpg", self.data / f"yes/{HOSTILE}.jpg")
        torch.manual_seed(0)
        config = transformers.Dinov2Config(hidden_size=48, num_hidden_layers=1, num_attention_heads=2)
        transformers.Dinov2Model(config).save_pretrained(self.backbone)
        run = self.run(f"scans.backbone={self.backbone}")
        steps.run_all(run, files(self.data))
        self.summary, self.ingested, self.trained = run.summary, run.latest("scans/ingest"), run.latest("scans/train")
        self.scans = frame(self.ingested, "scans")
        self.scans.index = [Path(path).stem for path in self.scans["path"]]

    def run(self, *assignments):
        return Run(load(None, assignments), str(self.store), None, False, Summary())


@pytest.fixture(scope="module")
def fitted(spark, tmp_path_factory):
    return Fitted(tmp_path_factory.mktemp("scans"))


def test_every_file_is_accepted_or_rejected(fitted):
    rejects, counts = frame(fitted.ingested, "rejects"), fitted.summary.counts
    assert sorted([*fitted.scans["path"], *rejects["file"]]) == sorted(map(str, fitted.data.glob("*/*")))
    assert (counts["read"], counts["accepted"], counts["rejected"]) == (112, 111, 1)
    assert (fitted.scans["label"] == fitted.scans["path"].str.contains("/yes/")).all()


def test_groups_are_exactly_the_copies_and_the_patient_and_none_crosses_a_split(fitted):
    scans = fitted.scans
    truth = scans.index.str.replace(HOSTILE, "scan0").str.replace(r"_copy|(?<=patient)\d", "", regex=True)
    assert (pd.factorize(truth)[0] == pd.factorize(scans["group"])[0]).all()
    assert (scans.groupby(truth)[["split", "fold"]].nunique(dropna=False) == 1).all(axis=None)
    assert scans["group"][scans["split"] == "test"].nunique() == 30
    assert set(frame(fitted.trained, "validation")["path"]) == set(scans["path"][scans["split"] == "train"])


def test_a_patient_whom_a_table_names_is_still_known_by_the_dicom_id(fitted, new_run, tmp_path):
    listed = [file for file in sorted(fitted.data.glob("*/scan*")) if "copy" not in file.name]
    rows = [f"{file},{file.parent.name}," for file in listed[2:]] + [f"{fitted.data}/yes/patient1,yes,p7"]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    data = steps.ingest(new_run(), [tmp_path / "labels.csv"], [*listed[:2], fitted.data / "yes/patient2"])
    scans = frame(data, "scans")
    assert [Path(path).name for path in scans["path"][~scans["scored"]]] == ["patient2"]


def test_the_scores_are_those_of_the_published_predictions(fitted):
    rows, metrics = pd.read_parquet(fitted.summary.outputs["predictions"]), fitted.summary.metrics
    assert set(rows["path"]) == set(fitted.scans["path"][fitted.scans["split"] == "test"])
    assert (rows["predicted"] == (rows["probability"] >= metrics["threshold"])).all()
    for suffix, prefix in (("", ""), ("_perceptron", "baseline_")):
        assert metrics[f"auc{suffix}"] == pytest.approx(roc_auc_score(rows["label"], rows[f"{prefix}probability"]))
        for name, label in (("sensitivity", 1), ("specificity", 0)):
            expected = recall_score(rows["label"], rows[f"{prefix}predicted"], pos_label=label)
            assert metrics[name + suffix] == pytest.approx(expected)
    assert metrics["auc"] > 0.85 and metrics["auc_metadata_low"] < 0.5
    validation = frame(fitted.trained, "validation")
    assert recall_score(validation["label"], validation["predicted"]) >= 0.95


def test_no_patient_detail_is_in_the_store(fitted):
    stored = [file for file in fitted.store.rglob("*") if file.is_file()]
    contents = [
        pd.read_parquet(file).to_csv().encode() if file.suffix == ".parquet" else file.read_bytes() for file in stored
    ]
    assert any(b"patient1" in content for content in contents)
    assert not any(secret.encode() in content for content in contents for secret in SECRETS.values())


def test_the_report(fitted):
    html = Path(fitted.summary.outputs["report"]).read_text()
    examples = html.partition("held-out scans, at random")[2].partition("The worst mistakes")[0]
    assert examples.count("data:image/jpeg") == 2 * 15 and html.count("data:image/svg") == 3
    assert f"{fitted.summary.metrics['auc']:.3f}" in html and "not a medical device" in html
    assert "3 copies, of which 1 are" in html
    assert HOSTILE not in html and "&lt;img src=x" in html


def test_predict_repeats_the_held_out_predictions_from_the_store_alone(fitted, tmp_path):
    held = frame(fitted.trained, "predictions")
    (tmp_path / "new.csv").write_text("\n".join(["file", *held["path"], "gone.png"]))
    hidden = fitted.backbone.rename(tmp_path / "away")
    try:
        run = fitted.run("scans.max_rejected=0.1")
        predicted = steps.predict(run, fitted.trained, files(tmp_path / "new.csv"))
    finally:
        hidden.rename(fitted.backbone)
    rows = frame(predicted, "predictions")
    pd.testing.assert_frame_equal(rows.iloc[:, :3], held.iloc[:, :3], atol=0.02)  # bfloat16 varies with the batch
    assert rows["label"].isna().all()
    assert frame(predicted, "rejects")[["line", "reason"]].values.tolist() == [[len(held) + 2, "there is no such file"]]


def test_test_scans_change_nothing_in_the_model_and_their_copies_are_not_scored(fitted, new_run, tmp_path, capsys):
    synthetic.write(tmp_path / "train", 24)
    synthetic.write(tmp_path / "test", 8, seed=1)
    original = np.asarray(Image.open(tmp_path / "train/yes/scan3.png"))
    Image.fromarray(synthetic.altered(np.random.default_rng(0), original)).save(tmp_path / "test/yes/leak.png")
    run = new_run("scans.model=perceptron")
    steps.run_all(run, files(tmp_path / "train"), files(tmp_path / "test/yes"))
    assert "Warning: 1 test scans are copies" in capsys.readouterr().out
    first, counts = run.latest("scans/train"), run.summary.counts
    rows = frame(first, "predictions")
    assert (rows["scored"] == ~rows["path"].str.endswith("leak.png")).all() and counts["scored"] == len(rows) - 1
    assert run.summary.metrics["sensitivity"] == rows["predicted"][rows["scored"]].mean()
    assert "auc" not in run.summary.metrics and "no AUC" in Path(run.summary.outputs["report"]).read_text()

    second = steps.train(run, steps.ingest(run, files(tmp_path / "train"), files(tmp_path / "test/no")))
    for name in ("model.json", "perceptron.safetensors"):
        assert (first["model"] / name).read_bytes() == (second["model"] / name).read_bytes()


def test_the_reference_resumes_to_the_same_weights(new_run, tmp_path, monkeypatch, capsys):
    synthetic.write(tmp_path / "data", 12)
    settings = ["scans.model=reference", "scans.batch=4"]
    data = steps.ingest(new_run(), files(tmp_path / "data"))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "_gate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        steps.train(new_run(*settings, "scans.epochs=1"), data)
    monkeypatch.setattr(training, "_gate", lambda *_: None)  # two epochs on ten scans may lose to anything
    resumed = steps.train(new_run(*settings, "scans.epochs=2"), data)
    assert "resuming" in capsys.readouterr().out and not list(tmp_path.glob("store/scans/checkpoints/*"))
    straight = steps.train(new_run(*settings, "scans.epochs=2", force=True), data)
    assert "resuming" not in capsys.readouterr().out
    assert resumed.manifest.details["history"] == straight.manifest.details["history"]
    ours, theirs = (load_file(each["model"] / "reference.safetensors") for each in (resumed, straight))
    assert all((ours[name] == theirs[name]).all() for name in theirs)

    stopped = steps.train(new_run(*settings, "scans.patience=1", "scans.workers=1"), data)
    *rising, last = (epoch["auc"] for epoch in stopped.manifest.details["history"]["reference"])
    assert rising == sorted(set(rising)) and last <= rising[-1]
    validation = frame(stopped, "validation")
    assert roc_auc_score(validation["label"], validation["probability"]) == rising[-1]
    with pytest.raises(UsageError, match="only 2 tasks"):
        steps.train(new_run(*settings, "scans.workers=3"), data)


def test_a_model_far_below_the_perceptron_is_not_published(fitted, monkeypatch):
    def backwards(fitter, _context):
        return fitting.Fit(np.ones(len(fitter.sample), bool), -1.0 * fitter.sample.labels, [])

    monkeypatch.setattr(fitting.Fitter, "pretrained", backwards)
    run = fitted.run(f"scans.backbone={fitted.backbone}", "scans.seed=1")
    with pytest.raises(ModelError, match="clearly below"):
        steps.train(run, fitted.ingested)
    assert run.latest("scans/train") == fitted.trained


def test_weights_that_cannot_be_had_or_used(fitted, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [ROOT / "spark-submit.sh", "scans", "train", "--store", fitted.store]
    done = subprocess.run(command, env=offline, capture_output=True, text=True, timeout=300)
    assert done.returncode == 3 and "scans.backbone=FOLDER" in done.stdout and "Traceback" not in done.stdout
    run = fitted.run(f"scans.backbone={tmp_path}")
    with pytest.raises(InputError, match=r"needs config\.json"):
        steps.train(run, fitted.ingested)
    shutil.copytree(fitted.backbone, tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    deeper = {"num_hidden_layers": 2, "out_features": None, "out_indices": None}
    (tmp_path / "config.json").write_text(json.dumps(config | deeper))
    with pytest.raises(InputError, match="weights lack"):
        steps.train(run, fitted.ingested)


def test_too_few_groups_and_too_many_rejects_stop_the_ingest(new_run, tmp_path):
    synthetic.write(tmp_path / "data", 4)
    with pytest.raises(DataError, match="needs 3 groups"):
        steps.ingest(new_run(), files(tmp_path / "data"))
    (tmp_path / "data/yes/broken.png").write_text("oops")
    with pytest.raises(DataError, match=r"broken\.png"):
        steps.ingest(new_run(), files(tmp_path / "data"))
