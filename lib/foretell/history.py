"""A run after the one before it: adding to its ingest, standing comparison with that, and starting from its model."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel

from foretell import arrivals, console, profiles, storage
from foretell.arrivals import Arrivals
from foretell.errors import DataError, InputError, UsageError
from foretell.profiles import Profile
from foretell.run import Draft, Run
from foretell.storage import Location
from foretell.store import Publication

Inputs = Mapping[str, Sequence[Location]]
Section = TypeVar("Section", bound=BaseModel)


def ingest(
    run: Run, step: str, work: Callable[[Draft, Arrivals], Profile], inputs: Inputs, append: bool = False
) -> Publication:
    """`work` reads `inputs["input"]` or, with `append`, only those files that its base lacks."""
    before, earlier = run.store.publications(step), run.store.latest(step, run.today)
    files, base = inputs["input"], None

    def whole(draft: Draft) -> None:
        nonlocal base
        found = Arrivals(files)
        if append:
            base = _base(run, step, earlier, inputs)
            found, draft.details["files"] = arrivals.sort(draft.spark.sparkContext, files, base)
        if base:
            console.say(f"  adding {len(found.new):,} new or changed of the {len(files):,} files to {base.folder.name}")
            draft.also.append(base)
        draft.details["test_files"] = [*map(str, set(inputs.get("test", ())) - set(files))]
        shares = earlier and not earlier.manifest.inputs.keys().isdisjoint(map(str, files))
        grown = earlier and "files" in earlier.manifest.details  # its raw files may be gone
        same_feed = run.scheduled or append or shares or grown or run.settings.checks.compare == "always"
        _compare(run, draft, work(draft, found), earlier if same_feed else None, append)

    published = run.step(step, whole, inputs=inputs, options=append or None)
    if append and published not in before:
        _yield_to_rivals(run, published, before, base.manifest.date if base else datetime.date.min)
    return published


def inherit(settings: Section, earlier: Publication, keys: Sequence[str]) -> Section:
    """These settings, with an earlier step's values of `keys` wherever these have none."""
    unset = {key: earlier.manifest.settings[key] for key in keys if getattr(settings, key) is None}
    return settings.model_validate(dict(settings) | unset)


def last_model(run: Run, pipeline: str, shaping: Sequence[str]) -> Publication | None:
    """For --warm: the latest, if it is whole and has today's values of the `shaping` settings."""
    model, settings = run.store.latest(f"{pipeline}/train", run.today), getattr(run.settings, pipeline)
    if not model or model.damage():
        start_cold("there is no earlier model that is whole")
    elif changed := [name for name in shaping if model.manifest.settings[name] != getattr(settings, name)]:
        start_cold(f"{pipeline}.{changed[0]} has changed")
    else:
        return model
    return None


def start_cold(reason: str) -> None:
    console.say(f"--warm starts from nothing, since {reason}.")


def _base(run: Run, step: str, base: Publication | None, inputs: Inputs) -> Publication | None:
    """The latest ingest, or the one before where that is being redone or is damaged, and its files are still given."""
    tomorrow = datetime.date.today() + datetime.timedelta(days=1)  # which a scheduler further east has begun
    if (later := run.store.latest(step, tomorrow)) and later.manifest.date > run.today:
        raise UsageError(
            f"There is an ingest for {later.manifest.date}, which would lack what is added for {run.today}.\n"
            f"Give --append that date or a later one, or withdraw that ingest with `runs rollback {step}`."
        )
    given = {str(file): storage.fingerprint(file) for role in inputs.values() for file in role}
    while base:
        made, damage = base.manifest, base.damage()
        if not (damage or (made.date == run.today and made.inputs == given)):
            break
        if made.inputs.items() <= given.items() and all((run.store.root / name).exists() for name in made.also):
            base = run.store.named(made.also[0]) if made.also else None
        elif damage:
            raise InputError(
                f"{base.folder} is damaged: {damage}.\n"
                f"Withdraw it with `runs rollback {base.folder.name}`, and add its files again."
            )
        else:
            break
    return base


def _compare(run: Run, draft: Draft, now: Profile, earlier: Publication | None, append: bool) -> None:
    limits, recorded = run.settings.checks, earlier.manifest.details.get("profile") if earlier else None
    then = Profile.model_validate(recorded) if recorded else None
    now = now.after(then if limits.compare != "never" else None, run.today, append)
    draft.details["profile"] = now.model_dump(mode="json")
    if not (earlier and then) or limits.compare == "never":
        return
    found = profiles.compare(now, then, limits, run.today if run.scheduled or append else None)
    if failed := [check.expectation for check in found if not check.passed]:
        raise DataError(
            "\n".join(
                [
                    f"The data is unlike that of the last good run, {run.store.name(earlier)}. Expected:",
                    *(f"    {words}" for words in failed),
                    "Nothing was published. If the change is real, add --set checks.compare=never for one run.",
                ]
            )
        )
    draft.checks += found


def _yield_to_rivals(run: Run, published: Publication, before: Sequence[Publication], since: datetime.date) -> None:
    """Of two runs that add to one ingest at once, the later would hide the other's rows. A store has no lock."""
    for other in run.store.publications(published.manifest.step):
        is_rival = other.manifest.key != published.manifest.key and since <= other.manifest.date
        if is_rival and other not in before and not run.store.rolled_back(other):
            run.withdraw(published, f"another run published {run.store.name(other)} meanwhile")
