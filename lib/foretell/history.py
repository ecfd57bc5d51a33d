"""An ingest after the one before it: adding to that one, and standing comparison with it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from foretell import console, profiles, storage
from foretell.errors import DataError, Failure, UsageError
from foretell.profiles import Profile
from foretell.run import Draft, Run
from foretell.storage import Location
from foretell.store import Publication

_REMEMBERED = 50_000  # files of earlier nights, besides tonight's

Work = Callable[[Draft, Sequence[Location], Publication | None], Profile]


def ingest(
    run: Run, step: str, work: Work, inputs: Mapping[str, Sequence[Location]], append: bool = False
) -> Publication:
    """`work` reads some of `inputs["input"]` and, with `append`, adds them to the publication that it is given."""
    before, earlier = run.store.publications(step), run.store.latest(step, run.today)
    base = earlier if append else None
    given = {str(file): storage.fingerprint(file) for file in inputs["input"]}

    def whole(draft: Draft) -> None:
        known = files_of(base.whole()) if base else {}
        if append and (later := run.store.latest(step)) and later.manifest.date > run.today:
            raise UsageError(
                f"There is an ingest for {later.manifest.date}, which would lack what is added for {run.today}.\n"
                "Give --append that date or a later one."
            )
        new = [file for file in inputs["input"] if known.get(str(file)) != given[str(file)]]
        if base:
            console.say(f"  adding {len(new):,} new or changed of the {len(given):,} files to {base.folder.name}")
        profile = work(draft, new, base)
        older = ((name, print_) for name, print_ in known.items() if name not in given)
        draft.details["files"] = given | dict(islice(older, _REMEMBERED))
        same_feed = run.scheduled or append or bool(earlier and given.keys() & earlier.manifest.inputs.keys())
        _compare(run, draft, profile, earlier if same_feed or run.settings.checks.compare == "always" else None, append)

    published = run.step(step, whole, inputs=inputs, options=append or None, also=[base] if base else [])
    if append and published not in before:
        _yield_to_rivals(run, published, before)
    return published


def files_of(data: Publication) -> dict[str, str]:
    """The fingerprints of the files whose rows it has. Where they are not recorded, its inputs may include --test."""
    made = data.manifest
    return dict(made.details.get("files", {} if "test" in made.outputs else made.inputs))


def _compare(run: Run, draft: Draft, now: Profile, earlier: Publication | None, append: bool) -> None:
    limits, recorded = run.settings.checks, earlier.manifest.details.get("profile") if earlier else None
    then = Profile.model_validate(recorded) if recorded else None
    now = now.after(then, run.today)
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


def _yield_to_rivals(run: Run, published: Publication, before: Sequence[Publication]) -> None:
    """Of two runs that add to one ingest at once, the later would hide the other's rows. A store has no lock."""
    for other in run.store.publications(published.manifest.step):
        if other not in before and other.manifest.key != published.manifest.key and not run.store.rolled_back(other):
            run.store.roll_back(published)
            run.summary.outputs.clear()
            raise Failure(
                f"Another run published {run.store.name(other)} meanwhile, so this one was withdrawn.\n"
                "Run the same command again, to add to that."
            )
