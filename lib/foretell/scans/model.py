"""A trained model in the store, and its life in a worker: loaded once, then given batch after batch."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from safetensors.numpy import load

from foretell import storage
from foretell.arrays import Floats, Pixels
from foretell.scans import baseline
from foretell.scans.calibration import Calibration
from foretell.scans.listing import Entry
from foretell.scans.reading import Reader
from foretell.scans.settings import Kind
from foretell.storage import Location

if TYPE_CHECKING:
    from foretell.scans.backbone import Backbone
    from foretell.scans.hardware import Hardware

Scorer = Callable[[Pixels], tuple[Floats, Floats]]  # each scan's score, and a square map of what raised it
_TERMS = "model.json"


class Terms(BaseModel, frozen=True):
    kind: Kind
    calibration: Calibration
    positive: list[str]  # the names of the classes that it was trained on
    negative: list[str]

    def save(self, folder: Location) -> None:
        storage.write(folder / _TERMS, self.model_dump_json(indent=1))

    @classmethod
    def open(cls, folder: Location) -> "Terms":
        return cls.model_validate_json((folder / _TERMS).read_bytes())


def weights(folder: Location, kind: Kind) -> Location:
    return folder / f"{kind}.safetensors"


def batches(images: Iterable[Pixels], size: int) -> Iterator[Pixels]:
    remaining = iter(images)
    while batch := list(islice(remaining, size)):
        yield np.array(batch)


def score(folder: Location, kind: Kind, images: Iterable[Pixels]) -> tuple[Floats, list[Floats]]:
    """In a task: the scores and the maps, with only one batch of images in memory at a time."""
    if kind == "perceptron":  # which needs no torch
        line = load(weights(folder, kind).read_bytes())
        found = [baseline.score(line, baseline.thumbnails(batch)) for batch in batches(images, 64)]
    else:
        hardware = task_hardware()
        scorer = _load(folder, kind, hardware)
        found = [scorer(batch) for batch in batches(images, hardware.piece)]
    return np.array([each for odds, _ in found for each in odds]), [each for _, maps in found for each in maps]


def predict(folder: Location, reader: Reader) -> dict[str, Any]:
    """In a task: the `probability` and `predicted` of each scan that the reader accepts."""
    terms = Terms.open(folder)
    return dict(terms.calibration.decide(score(folder, terms.kind, reader.images())[0]))


def predict_paths(folder: Location, listed: pa.Table) -> dict[str, Any]:
    """The same for each `path` of a table, or else the `reason` why it cannot be scored."""
    paths = listed["path"].to_pylist()
    reader = Reader(0, [Entry(storage.locate(path or "", False), line=row) for row, path in enumerate(paths)])
    decided, refused = predict(folder, reader), dict(zip(reader.rejects["line"], reader.rejects["reason"], strict=True))
    used = np.array([row not in refused for row in range(len(paths))])
    place = pa.array(used.cumsum() - 1, mask=~used)
    return {name: pa.array(decided[name]).take(place) for name in decided} | {
        "reason": [*map(refused.get, range(len(paths)))]
    }


def task_hardware() -> "Hardware":
    from foretell import workers
    from foretell.scans.hardware import Hardware

    return Hardware.of(workers.device())


@lru_cache(maxsize=1)
def load_backbone(folder: Location, hardware: "Hardware") -> "Backbone":
    from foretell.scans.backbone import Backbone

    return Backbone(storage.local_folder(folder / "backbone"), hardware)


@lru_cache(maxsize=1)  # Spark reuses its Python workers, and a published folder never changes
def _load(folder: Location, kind: Kind, hardware: "Hardware") -> Scorer:
    import torch

    from foretell.scans import patches, reference

    saved = {
        name: torch.tensor(value, device=hardware.device)
        for name, value in load(weights(folder, kind).read_bytes()).items()
    }
    if kind == "reference":
        network = reference.Reference()
        hardware.place(network)
        network.load_state_dict(saved)
        return lambda pixels: reference.score(network, hardware, pixels)

    backbone, head = load_backbone(folder, hardware), patches.Head(**saved)

    def scorer(pixels: Pixels) -> tuple[Floats, Floats]:
        cells = head.cells(backbone.features(pixels))
        side = math.isqrt(cells.shape[1])
        return head.pooled(cells).numpy(force=True), cells.view(-1, side, side).numpy(force=True)

    return scorer
