"""The steps of the runs job. None starts Spark."""

import datetime
from argparse import Namespace
from typing import Any

from foretell import console, storage
from foretell.errors import InputError, UsageError
from foretell.run import Run
from foretell.runs import pruning
from foretell.storage import Location
from foretell.store import ROLLED_BACK, Publication, Store


def execute(run: Run, arguments: Namespace) -> None:
    if not run.store.root.is_dir():
        raise InputError(f"There is no store at {run.store.root}. Name one with --store.")
    match arguments.step:
        case "list":
            list_all(run)
        case "show":
            show(run, _find(run, arguments.name, arguments.date))
        case "rollback":
            rollback(run, _find(run, arguments.name, arguments.date))
        case "prune":
            prune(run, arguments.keep, arguments.dry_run)


def _find(run: Run, name: str, date: datetime.date | None) -> Publication:
    published, name = run.store.publications(), name.strip("/")
    if any(each.manifest.step == name for each in published):
        if latest := run.store.latest(name, date):
            return latest
        raise InputError(f"{name} has no latest output. `runs list` gives the names of the others.")
    for each in published:
        if name in (run.store.name(each), each.folder.name):
            return each
    raise UsageError(f"{run.store.root} has no publication or step named {name}. `runs list` gives the names.")


def _state(store: Store, publication: Publication, latest: Publication | None) -> str:
    return "latest" if publication == latest else "rolled back" * store.rolled_back(publication)


def _size(folder: Location) -> int:
    return sum(file.stat().st_size for file in storage.files_below(folder).values())


def list_all(run: Run) -> None:
    store, published, unpublished = run.store, run.store.publications(), run.store.unpublished()
    latest = {step: store.latest(step) for step in {each.manifest.step for each in published}}
    for each in published:
        state = _state(store, each, latest[each.manifest.step])
        console.say(f"{store.name(each):58}{_size(each.folder) / 1e6:10,.1f} MB  {state}".rstrip())
    console.say(f"Publications: {len(published):,}. Folders of running or failed jobs: {len(unpublished):,}.")
    run.summary.counts |= {"publications": len(published), "unpublished": len(unpublished)}


def show(run: Run, publication: Publication) -> None:
    manifest, summary = publication.manifest, run.summary
    summary.outputs = {name: str(publication[name]) for name in manifest.outputs}
    summary.counts, summary.metrics = manifest.counts, manifest.metrics
    state = _state(run.store, publication, run.store.latest(manifest.step))
    console.say(f"{run.store.name(publication)}  {state}".rstrip())
    console.say(
        f"  for {manifest.date}, finished {manifest.finished:%Y-%m-%d %H:%M} UTC after {manifest.seconds:,.1f} s"
    )
    console.say(
        f"  by foretell {manifest.versions['foretell']}, which checked {len(manifest.validation):,} expectations"
    )
    console.say(f"  from {manifest.upstream or 'no earlier step'}, and {len(manifest.inputs):,} input files")
    for name in manifest.also:
        console.say(f"  and from {name}")
    settings = {key: value for key, value in manifest.settings.items() if value is not None}
    sections: dict[str, dict[str, Any]] = {
        "outputs": summary.outputs,
        "counts": summary.counts,
        "metrics": summary.metrics,
        "settings": settings,
    }
    for heading, entries in sections.items():
        for place, (name, value) in enumerate(entries.items()):
            console.say(f"  {heading * (place == 0):10}{name:26}{format(value, 'g' * isinstance(value, float))}")


def rollback(run: Run, publication: Publication) -> None:
    store = run.store
    standing = [each for each in store.publications() if not store.rolled_back(each)]
    for each in [*reversed(pruning.readers(publication, standing)), publication]:
        store.roll_back(each)
        console.say(f"wrote {each.folder / ROLLED_BACK}")
    withdrawn = [each for each in standing if store.rolled_back(each)]
    for each in withdrawn:
        console.say(f"rolled back {store.name(each)}")
    for step in dict.fromkeys(each.manifest.step for each in withdrawn):
        now = store.latest(step)
        console.say(f"the latest of {step} is {now.folder.name}" if now else f"{step} has no output left")
    if not withdrawn:
        console.say(f"{store.name(publication)} was rolled back already")
    run.summary.counts["rolled_back"] = len(withdrawn)


def prune(run: Run, dates: int, dry: bool) -> None:
    if dates < 1:
        raise UsageError("--keep must be 1 or more: the latest output of a step always stays.")
    folders, freed = pruning.surplus(run.store, dates, datetime.datetime.now(datetime.UTC)), 0
    for folder in folders:
        freed += _size(folder)
        if not dry:
            run.store.delete(folder)
        console.say(f"{'would delete' if dry else 'deleted'} {storage.relative(folder, run.store.root)}")
    console.say(f"{len(folders):,} folders, {freed / 1e6:,.1f} MB")
    run.summary.counts |= {"pruned": len(folders), "bytes": freed}
