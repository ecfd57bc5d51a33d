"""The steps of the text job: read, call, validate, publish."""

from argparse import Namespace
from collections.abc import Sequence

from foretell import console, inputs
from foretell.errors import UsageError
from foretell.run import Draft, Run
from foretell.storage import Location
from foretell.store import Publication
from foretell.text import encoders, evaluation, intake, reading
from foretell.text.encoders import Encoder
from foretell.text.evaluation import HeldOut


def execute(run: Run, arguments: Namespace) -> None:
    match arguments.step:
        case "run":
            report(run, evaluate(run, train(run, inputs.list_files(arguments.input, inputs.own_files(arguments)))))
        case "evaluate":
            evaluate(run, run.latest("text/train"))
        case "report":
            report(run, run.latest("text/evaluate"))


def train(run: Run, files: Sequence[Location]) -> Publication:
    """Ingest comes with it, since the stored tokens are those of one encoder."""
    settings, entries = run.settings.text, reading.read(files)
    found = {role: encoders.locate(getattr(settings, role), f"text.{role}") for role in ("encoder", "judge")}
    encoder, judge = (Encoder.of(own, f"text.{role}") for role, own in found.items())
    if encoder.files == judge.files:
        raise UsageError("text.judge is the same model as text.encoder, so it would flatter the loss. Name another.")
    if max(settings.layers) > encoder.depth():
        raise UsageError(f"text.layers has {max(settings.layers)}, but the encoder's last layer is {encoder.depth()}.")

    def work(draft: Draft) -> None:
        from foretell.text import training  # torch takes seconds to import

        training.train(draft, data["titles"], encoder, judge, settings)

    read = {"input": files, "encoder": found["encoder"]}
    data = run.step("text/ingest", lambda draft: intake.ingest(draft, entries, encoder, settings), inputs=read)
    return run.step("text/train", work, data, found)


def evaluate(run: Run, trained: Publication) -> Publication:
    def work(draft: Draft) -> None:
        held = HeldOut.read(run.store.upstream(trained), trained)
        draft.metrics |= evaluation.metrics(held)
        draft.counts |= {"scored": len(held.titles), "genres": int(held.labels()[1].sum())}

    evaluated = run.step("text/evaluate", work, trained)
    console.table(evaluation.table(evaluated.manifest.metrics))
    scored, seeds = evaluated.manifest.counts["scored"], trained.manifest.settings["seeds"]
    console.say(f"  on {scored:,} held-out titles, with 95% intervals over them and {seeds} seeds")
    for sentence in evaluation.verdicts(evaluated.manifest.metrics):
        console.say(f"  {sentence}")
    return evaluated


def report(run: Run, evaluated: Publication) -> Publication:
    def work(draft: Draft) -> None:
        from foretell.text.report import write  # matplotlib takes a second to import

        trained = run.store.upstream(evaluated)
        write(draft, run.store.upstream(trained), trained, evaluated)

    page = run.step("text/report", work, evaluated)
    console.say(f"  {page['report']}")
    return page
