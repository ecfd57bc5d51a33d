"""The steps of the scans job: read, call, validate, publish."""

import hashlib
import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from foretell import console, hub, storage
from foretell.rejects import Gate
from foretell.run import Draft, Run
from foretell.scans import evaluation, intake, listing, model, reading, training
from foretell.scans.classes import Classes
from foretell.scans.model import Terms
from foretell.scans.reading import Reader
from foretell.store import Publication

_FREE = ("workers", "epochs", "patience")  # settings that may change while a checkpoint stays good
_NO_WEIGHTS = "\nOr use --set scans.model=reference, which needs no weights."


def execute(run: Run, arguments: Namespace) -> None:
    own = [run.store.root, *(file.resolve() for file in (arguments.config, arguments.summary) if file)]
    test = listing.list_files(arguments.test or [], own)
    files = listing.list_files(arguments.input or [], [*own, *map(storage.to_path, arguments.test or [])])
    match arguments.step:
        case "run":
            run_all(run, files, test)
        case "ingest":
            ingest(run, files, test)
        case "train":
            train(run, run.latest("scans/ingest"))
        case "evaluate":
            evaluate(run, run.latest("scans/train"))
        case "report":
            report(run, run.latest("scans/train"))
        case "predict":
            predict(run, run.latest("scans/train"), files)


def run_all(run: Run, files: Sequence[Path], test: Sequence[Path] = ()) -> None:
    trained = train(run, ingest(run, files, test))
    evaluate(run, trained)
    report(run, trained)


def ingest(run: Run, files: Sequence[Path], test: Sequence[Path] = ()) -> Publication:
    settings = run.settings.scans
    entries, held = listing.for_training(files, test, Classes(settings.positive, settings.negative))
    inputs = {"input": listing.sources(entries), "test": listing.sources(held)}
    return run.step("scans/ingest", lambda draft: intake.ingest(draft, entries, held, settings), inputs=inputs)


def train(run: Run, data: Publication) -> Publication:
    settings = run.settings.scans
    backbone = (
        hub.locate(settings.backbone, "scans.backbone", otherwise=_NO_WEIGHTS) if settings.model == "pretrained" else []
    )
    # Outside the step's folder and free of its date, so that the same command finds it after a failure, even next day.
    given = data.manifest.inputs, data.manifest.versions, data.manifest.details, data.manifest.counts
    chosen = [
        {key: value for key, value in each.items() if key not in _FREE}
        for each in (data.manifest.settings, dict(settings))
    ]
    key = hashlib.sha256(json.dumps([given, chosen]).encode()).hexdigest()[:16]
    checkpoint = run.store.root / "scans/checkpoints" / f"{key}.safetensors"

    def work(draft: Draft) -> None:
        training.train(draft, data, settings, backbone, checkpoint)
        checkpoint.unlink(missing_ok=True)

    return run.step("scans/train", work, data, {"backbone": backbone})


def evaluate(run: Run, trained: Publication) -> Publication:
    def work(draft: Draft) -> None:
        rows = evaluation.held_out(run.store.upstream(trained), trained)
        draft.counts |= {"scored": len(rows), "scored_groups": rows["group"].nunique()}
        draft.metrics |= evaluation.metrics(rows)

    evaluated = run.step("scans/evaluate", work, trained)
    run.summary.outputs["predictions"] = str(trained["predictions"])
    for name, *cells in evaluation.table(evaluated.manifest.metrics, trained.manifest.settings["model"]):
        console.say(f"  {name:21}" + "".join(f"{cell:22}" for cell in cells).rstrip())
    counts = evaluated.manifest.counts
    console.say(
        f"  on {counts['scored']:,} held-out scans, with 95% intervals over their {counts['scored_groups']:,} groups"
    )
    console.say(f"  {evaluation.NOTICE}")
    return evaluated


def report(run: Run, trained: Publication) -> Publication:
    def work(draft: Draft) -> None:
        from foretell.scans.report import write  # matplotlib takes a second to import

        write(draft, run.store.upstream(trained), trained)

    page = run.step("scans/report", work, trained)
    console.say(f"  {page['report']}")
    return page


def predict(run: Run, trained: Publication, files: Sequence[Path]) -> Publication:
    folder = trained["model"]
    terms = Terms.open(folder)
    entries = listing.for_prediction(files, Classes(terms.positive, terms.negative))

    def work(draft: Draft) -> None:
        gate = Gate(draft, run.settings.scans.max_rejected, "scans.max_rejected")
        table = draft.table("predictions", "scan_predictions")

        def score(reader: Reader) -> int:
            decided = terms.calibration.decide(model.score(folder, terms.kind, reader.images())[0])
            known = {name: [row[name] for row in reader.accepted] for name in ("path", "label")}
            table.write(
                f"{reader.part:05}", dict.fromkeys(table.types, pa.nulls(len(reader.accepted))) | known | decided
            )
            return int(decided["predicted"].sum())

        flagged, ledger = reading.each(draft.spark.sparkContext, entries, score, gate.table)
        gate.admit("scans", ledger, excused=listing.EXCUSED)
        gate.close()
        draft.accept(table, ledger.accepted)
        draft.counts["flagged"] = sum(flagged)

    predicted = run.step("scans/predict", work, trained, {"input": listing.sources(entries)})
    counts = predicted.manifest.counts
    console.say(
        f"  {counts['flagged']:,} of {counts['accepted']:,} scans are flagged for review: {predicted['predictions']}"
    )
    console.say(f"  {evaluation.NOTICE}")
    return predicted
