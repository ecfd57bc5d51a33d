"""The steps of the scans job: read, call, validate, publish."""

from argparse import Namespace
from collections.abc import Sequence

import pyarrow as pa

from foretell import console, history, hub, inputs, storage
from foretell.rejects import Gate
from foretell.run import Draft, Run
from foretell.scans import evaluation, intake, listing, model, reading, training
from foretell.scans.classes import Classes
from foretell.scans.model import Terms
from foretell.scans.reading import Reader
from foretell.storage import Location
from foretell.store import Publication

_FREE = ("workers", "epochs", "patience")  # settings that may change while a checkpoint stays good
_NO_WEIGHTS = "\nOr use --set scans.model=reference, which needs no weights."


def execute(run: Run, arguments: Namespace) -> None:
    own = inputs.own_files(arguments)
    test = listing.list_files(arguments.test or [], own)
    files = listing.list_files(arguments.input or [], [*own, *map(storage.locate, arguments.test or [])])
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


def run_all(run: Run, files: Sequence[Location], test: Sequence[Location] = ()) -> None:
    trained = train(run, ingest(run, files, test))
    evaluate(run, trained)
    report(run, trained)


def ingest(run: Run, files: Sequence[Location], test: Sequence[Location] = ()) -> Publication:
    settings = run.settings.scans
    entries, held = listing.for_training(files, test, Classes(settings.positive, settings.negative))
    read = {"input": listing.sources(entries), "test": listing.sources(held)}
    return history.ingest(run, "scans/ingest", lambda draft, _: intake.ingest(draft, entries, held, settings), read)


def train(run: Run, data: Publication) -> Publication:
    settings = run.settings.scans
    backbone = (
        hub.locate(settings.backbone, "scans.backbone", otherwise=_NO_WEIGHTS) if settings.model == "pretrained" else []
    )
    checkpoints = run.checkpoints(data, free=_FREE)

    def work(draft: Draft) -> None:
        training.train(draft, data, settings, backbone, checkpoints)
        checkpoints.clear()

    return run.step("scans/train", work, data, {"backbone": backbone})


def evaluate(run: Run, trained: Publication) -> Publication:
    def work(draft: Draft) -> None:
        rows = evaluation.held_out(run.store.upstream(trained), trained)
        draft.counts |= {"scored": len(rows), "scored_groups": rows["group"].nunique()}
        draft.metrics |= evaluation.metrics(rows)

    evaluated = run.step("scans/evaluate", work, trained)
    run.summary.outputs["predictions"] = str(trained["predictions"])
    console.table(evaluation.table(evaluated.manifest.metrics, trained.manifest.settings["model"]))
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


def predict(run: Run, trained: Publication, files: Sequence[Location]) -> Publication:
    folder = trained["model"]
    terms = Terms.open(folder)
    entries = listing.for_prediction(files, Classes(terms.positive, terms.negative))

    def work(draft: Draft) -> None:
        gate = Gate(draft, run.settings.scans.max_rejected, "scans.max_rejected")
        table = draft.table("predictions", "scan_predictions")

        def score(reader: Reader) -> int:
            decided = model.predict(folder, reader)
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
