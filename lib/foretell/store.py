"""Published outputs: STORE/PIPELINE/STEP/FOLDER/, which exists for readers once it has a manifest."""

import datetime
import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from foretell.errors import InputError, UsageError

FORMAT = 1
MANIFEST = "manifest.json"


class Check(BaseModel, frozen=True):
    table: str
    expectation: str
    passed: bool


class Manifest(BaseModel, frozen=True):
    format: int
    step: str
    date: datetime.date
    finished: datetime.datetime
    key: str  # a digest of all that decides the result
    inputs: dict[str, str]  # fingerprints, by file
    upstream: str | None  # the publication that the step read, relative to the store
    settings: dict[str, Any]
    versions: dict[str, str]
    outputs: dict[str, str]  # relative to the folder
    counts: dict[str, int]
    metrics: dict[str, float]
    details: dict[str, Any]
    seconds: float
    validation: list[Check]


@dataclass(frozen=True)
class Publication:
    folder: Path
    manifest: Manifest

    def __getitem__(self, output: str) -> Path:
        return self.folder / self.manifest.outputs[output]


@dataclass(frozen=True)
class Store:
    root: Path

    def new_folder(self, step: str, date: datetime.date) -> Path:
        now = datetime.datetime.now(datetime.UTC)
        folder = self.root / step / f"{date}_{now:%Y%m%dT%H%M%S}_{secrets.token_hex(3)}"
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise UsageError(f"Cannot write to the store: {error}\nChoose another with --store.") from None
        return folder

    def publish(self, folder: Path, manifest: Manifest) -> Publication:
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        return Publication(folder, manifest)

    def name(self, publication: Publication) -> str:
        return str(publication.folder.relative_to(self.root))

    def upstream(self, publication: Publication) -> Publication:
        folder = self.root / str(publication.manifest.upstream)
        if source := self._read(folder):
            return source
        raise InputError(f"{folder} is no longer in the store. Run the steps again from the start.")

    def latest(
        self, step: str, not_after: datetime.date | None = None, made_from: Publication | None = None
    ) -> Publication | None:
        eligible = (
            each
            for each in self._all(step)
            if each.manifest.date <= (not_after or datetime.date.max)
            and (not made_from or each.manifest.upstream == self.name(made_from))
        )
        return max(eligible, key=lambda each: (each.manifest.date, each.manifest.finished), default=None)

    def _all(self, step: str) -> Iterator[Publication]:
        return filter(None, (self._read(file.parent) for file in (self.root / step).glob(f"*/{MANIFEST}")))

    def _read(self, folder: Path) -> Publication | None:
        try:
            content = json.loads((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, ValueError):
            return None  # a manifest that was cut short never published anything
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has store format {content['format']}; this release reads {FORMAT}. Upgrade.")
        return Publication(folder, Manifest.model_validate(content))
