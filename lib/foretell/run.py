"""One invocation of a job, and the life of a step in it: write into a new folder, validate, publish."""

import datetime
import hashlib
import json
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from typing import Any, NoReturn

import pyspark
from pydantic import BaseModel
from pyspark.sql import SparkSession

import foretell
from foretell import console, seals, session, storage, validation
from foretell.checkpoints import Checkpoints
from foretell.errors import DataError, Failure, InputError
from foretell.resources import PACKAGE
from foretell.settings import Settings
from foretell.storage import Location
from foretell.store import CHECKPOINTS, FORMAT, Check, Manifest, Publication, Store
from foretell.summary import Summary
from foretell.tables import Table

_LIBRARIES = "great_expectations pyarrow numba numpy pandas scikit-learn torch transformers pillow pydicom"


@dataclass
class Draft:
    """What a step has made so far. Nothing in it is visible to readers."""

    spark: SparkSession
    folder: Location
    outputs: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    also: list[Publication] = field(default_factory=list)  # that it has read, besides its upstream
    settings: BaseModel | None = None  # to record, where the step took some from an earlier one

    @property
    def scratch(self) -> Location:
        """Shared by the driver and the executors, and deleted when the step ends."""
        return self.folder / "scratch"

    @cached_property
    def validator(self) -> validation.Validator:
        return validation.Validator(self.spark, self.folder / "data_docs")

    def table(self, name: str, schema: str | None = None) -> Table:
        return Table.create(name, self.folder, schema)

    def accept(self, table: Table, rows: int, **parameters: Any) -> None:
        """Validate a finished table and make it an output."""
        checks = self.validator.check(table, rows, parameters)
        if failed := [check.expectation for check in checks if not check.passed]:
            raise DataError(f"The {table.name} table failed validation. Expected: {'; '.join(failed)}.")
        self.checks += checks
        self.outputs[table.name] = table.name


class Run:
    def __init__(self, settings: Settings, store: str, date: datetime.date | None, force: bool, summary: Summary):
        self.settings = settings
        self.store = Store(storage.locate(store))
        self.summary = summary
        self.today = date or datetime.date.today()
        self.scheduled = date is not None
        self._force = force

    @cached_property
    def spark(self) -> SparkSession:
        importing = threading.Thread(target=validation.load_library)  # while the JVM keeps the other core busy
        importing.start()
        spark = session.start()
        importing.join()
        return spark

    def latest(self, step: str) -> Publication:
        if publication := self.store.latest(step, self.today):
            return publication.whole()
        command = step.replace("/", " ")
        raise InputError(f"{self.store.root} holds no output of `{command}` up to {self.today}. Run that first.")

    def checkpoints(self, data: Publication, *decisive: Any, free: Collection[str] = ()) -> Checkpoints:
        """For a fit on an ingest. They have no date, so the same command finds them after a failure, even next day.

        `free` are the settings that may change while they stay good.
        """
        made, pipeline = data.manifest, data.manifest.step.partition("/")[0]
        settings = [
            {key: value for key, value in each.items() if key not in free}
            for each in (made.settings, getattr(self.settings, pipeline).model_dump(mode="json"))
        ]
        key = _digest([made.files or self.store.name(data), made.inputs, settings, decisive, _versions()])
        return Checkpoints(self.store.root / pipeline / CHECKPOINTS / key[:16])

    def step(
        self,
        step: str,
        work: Callable[[Draft], None],
        upstream: Publication | None = None,
        inputs: Mapping[str, Sequence[Location]] | None = None,
        options: Any = None,
        variant: str = "",
        also: Sequence[Publication] = (),
    ) -> Publication:
        """Publish what `work` makes as PIPELINE/NAME, unless the latest publication there is the same already.

        `inputs` are the files that it reads, by role, and `options` whatever else decides its result.
        A `variant` publishes beside the step, so that a partial result never replaces a whole one. `also` are
        other publications that it reads; put them in `options` too, if a newer one is a reason to redo the step.
        """
        pipeline, name = step.split("/")
        step += variant
        settings = getattr(self.settings, pipeline).model_dump(mode="json")
        files = {str(file): storage.fingerprint(file) for role in (inputs or {}).values() for file in role}
        parent = self.store.name(upstream) if upstream else None
        key = _digest([self.today, settings, inputs, files, parent, options, _versions()])

        publication = self.store.latest(step, self.today)
        if publication and publication.manifest.key == key and not self._force and not publication.damage():
            console.say(f"{name}: already published for {self.today}; --force redoes it")
        else:
            console.say(f"{name}:")
            draft = Draft(self.spark, self.store.new_folder(step, self.today), also=[*also])
            seconds = self._make(draft, work)
            manifest = Manifest(
                format=FORMAT,
                step=step,
                date=self.today,
                finished=datetime.datetime.now(datetime.UTC),
                key=key,
                inputs=files,
                upstream=parent,
                also=[self.store.name(each) for each in draft.also],
                settings=draft.settings.model_dump(mode="json") if draft.settings else settings,
                versions=_versions(),
                outputs=draft.outputs,
                files=seals.of(draft.folder),
                counts=draft.counts,
                metrics=draft.metrics,
                details=draft.details,
                seconds=seconds,
                validation=draft.checks,
            )
            publication = self.store.publish(draft.folder, manifest)
            for source in filter(self.store.rolled_back, draft.also):
                self.withdraw(publication, f"{self.store.name(source)} was rolled back meanwhile")
            self.summary.seconds[name] = seconds

        # Where two steps have an output or a count of one name, the summary has the first: the input's.
        outputs = {output: str(publication[output]) for output in publication.manifest.outputs}
        self.summary.outputs = outputs | self.summary.outputs
        self.summary.counts = publication.manifest.counts | self.summary.counts
        self.summary.metrics |= publication.manifest.metrics
        return publication

    def withdraw(self, publication: Publication, because: str) -> NoReturn:
        self.store.roll_back(publication)
        self.summary.outputs.clear()
        raise Failure(f"{self.store.name(publication)} was withdrawn, since {because}.\nRun the same command again.")

    def _make(self, draft: Draft, work: Callable[[Draft], None]) -> float:
        started = time.perf_counter()
        try:
            work(draft)
            if "validator" in vars(draft):
                draft.validator.write_docs()
                draft.outputs["data_docs"] = "data_docs/index.html"
        except BaseException as error:
            self.summary.counts = draft.counts | self.summary.counts
            self.summary.metrics |= draft.metrics
            with suppress(OSError):  # `runs prune` takes what is left
                _discard(draft.folder, keep="rejects" if isinstance(error, DataError) else None)
            raise
        try:
            storage.remove(draft.scratch)
        except OSError as error:  # a task that Spark gave up on may still be writing
            console.say(f"  {draft.scratch} could not be removed: {error}")
        return round(time.perf_counter() - started, 3)


def _discard(folder: Location, keep: str | None) -> None:
    kept = keep and storage.children(folder / keep)
    for path in storage.children(folder) if kept else [folder]:
        if path.name != keep and path.is_dir():
            storage.remove(path)


def _digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


@cache
def _versions() -> dict[str, str]:
    code = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py"))))
    ours = {"foretell": f"{foretell.__version__}+{code.hexdigest()[:12]}", "pyspark": pyspark.__version__}
    return ours | {library: metadata.version(library) for library in _LIBRARIES.split()}
