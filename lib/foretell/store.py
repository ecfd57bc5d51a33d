"""Published outputs: STORE/PIPELINE/STEP/FOLDER/, which exists for readers once it has a manifest."""

import datetime
import json
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from foretell import seals, storage
from foretell.errors import InputError, UsageError
from foretell.storage import Location

FORMAT = 1
MANIFEST, ROLLED_BACK, CHECKPOINTS = "manifest.json", "rolled_back", "checkpoints"
_FOLDER = re.compile(r"\d{4}-\d\d-\d\d_\d{8}T\d{6}_[0-9a-f]{6}")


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
    also: list[str] = []  # others that it read, such as the ingest that it added to
    settings: dict[str, Any]
    versions: dict[str, str]
    outputs: dict[str, str]  # relative to the folder
    files: dict[str, str] = {}  # seals, by path in the folder
    counts: dict[str, int]
    metrics: dict[str, float]
    details: dict[str, Any]
    seconds: float
    validation: list[Check]


@dataclass(frozen=True)
class Publication:
    folder: Location
    manifest: Manifest

    def __getitem__(self, output: str) -> Location:
        return self.folder / self.manifest.outputs[output]

    def damage(self) -> str | None:
        return seals.broken(self.folder, self.manifest.files)

    def whole(self) -> "Publication":
        if damage := self.damage():
            step = self.manifest.step
            raise InputError(
                f"{self.folder} is damaged: {damage}.\n"
                f"Run `{step.replace('/', ' ')}` again, or go back to the output before it with `runs rollback {step}`."
            )
        return self


@dataclass(frozen=True)
class Store:
    root: Location
    _read_before: dict[Location, Publication] = field(default_factory=dict, compare=False, repr=False)

    def new_folder(self, step: str, date: datetime.date) -> Location:
        now = datetime.datetime.now(datetime.UTC)
        folder = self.root / step / f"{date}_{now:%Y%m%dT%H%M%S}_{secrets.token_hex(3)}"
        try:
            storage.write(folder / ".started", "")
        except OSError as error:
            raise UsageError(f"Cannot write to the store: {error}\nChoose another with --store.") from None
        return folder

    def publish(self, folder: Location, manifest: Manifest) -> Publication:
        """Returns it as later runs will read it."""
        published = Publication(folder, Manifest.model_validate_json(text := manifest.model_dump_json(indent=1)))
        storage.write(folder / MANIFEST, text)
        return published

    def name(self, publication: Publication) -> str:
        return storage.relative(publication.folder, self.root)

    def named(self, name: str) -> Publication:
        if source := self._read(self.root / name):
            return source
        raise InputError(f"{self.root / name} is no longer in the store. Run the steps again from the start.")

    def upstream(self, publication: Publication) -> Publication:
        return self.named(str(publication.manifest.upstream))

    def latest(
        self, step: str, not_after: datetime.date | None = None, made_from: Publication | None = None
    ) -> Publication | None:
        eligible = (
            each
            for each in reversed(self.publications(step))
            if each.manifest.date <= (not_after or datetime.date.max)
            and (not made_from or each.manifest.upstream == self.name(made_from))
            and not self.rolled_back(each)
        )
        return next(eligible, None)

    def publications(self, step: str | None = None) -> list[Publication]:
        """Of one step or of all: by step, then by logical date, then by finish."""
        found = filter(None, map(self._read, self._folders(step)))
        return sorted(found, key=lambda each: (each.manifest.step, each.manifest.date, each.manifest.finished))

    def unpublished(self) -> list[Location]:
        """The folders of steps that are running, failed or were killed."""
        return [each for each in self._folders() if self.made(each) and not (each / MANIFEST).exists()]

    def checkpoints(self) -> list[Location]:
        """A folder for each fit that is running or was cut short."""
        return [each for each in self._folders() if each.parent.name == CHECKPOINTS and not each.is_symlink()]

    def made(self, folder: Location) -> bool:
        """Whether `new_folder` made it. People leave links and copies beside ours."""
        return bool(_FOLDER.fullmatch(folder.name)) and folder.is_dir() and not folder.is_symlink()

    def roll_back(self, publication: Publication) -> None:
        if not (publication.folder / ROLLED_BACK).exists():
            storage.write(publication.folder / ROLLED_BACK, "")

    def rolled_back(self, publication: Publication, by: datetime.datetime | None = None) -> bool:
        """It is, if anything that it was made from is. So one marker withdraws all, even what is published later."""
        marker = publication.folder / ROLLED_BACK
        if marker.exists() and (not by or marker.stat().st_mtime_ns <= by.timestamp() * 1e9):
            return True
        source = self._read(self.root / publication.manifest.upstream) if publication.manifest.upstream else None
        return source is not None and self.rolled_back(source, by)

    def delete(self, folder: Location) -> None:
        """The manifest goes first, so a deletion that is cut short leaves no partial output."""
        (folder / MANIFEST).unlink(missing_ok=True)
        self._read_before.pop(folder, None)
        storage.remove(folder)

    def _folders(self, step: str | None = None) -> list[Location]:
        found = [self.root / step] if step else [self.root]
        with storage.reading(self.root):
            for _ in range(1 if step else 3):
                found = [each for folder in found for each in storage.children(folder) if each.is_dir()]
        return found

    def _read(self, folder: Location) -> Publication | None:
        if folder in self._read_before:
            return self._read_before[folder]
        try:
            content = json.loads((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, ValueError):
            return None  # a manifest that was cut short never published anything
        if isinstance(content, dict) and isinstance(found := content.get("format"), int) and found > FORMAT:
            raise InputError(f"{folder} has store format {found}; this release reads {FORMAT}. Upgrade foretell.")
        try:
            return self._read_before.setdefault(folder, Publication(folder, Manifest.model_validate(content)))
        except ValidationError:
            return None  # it is another program's


def latest(store: str | Path, step: str, output: str) -> str:
    """For downstream readers: the path of a step's latest output, such as ratings/recommend's recommendations."""
    publication = Store(storage.locate(str(store))).latest(step)
    if not publication:
        raise InputError(f"{store} holds no output of {step}.")
    if output not in publication.manifest.outputs:
        raise UsageError(f"{step} has no output named {output}, but has {', '.join(publication.manifest.outputs)}.")
    return str(publication[output])
