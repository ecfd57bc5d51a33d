"""A trained model in the store, and its life in a worker: loaded once, then given batch after batch."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file

from foretell.scans import baseline
from foretell.scans.arrays import Floats, Pixels
from foretell.scans.calibration import Calibration
from foretell.scans.settings import Kind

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

    def save(self, folder: Path) -> None:
        (folder / _TERMS).write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def open(cls, folder: Path) -> "Terms":
        return cls.model_validate_json((folder / _TERMS).read_bytes())


def weights(folder: Path, kind: Kind) -> Path:
    return folder / f"{kind}.safetensors"


def batches(images: Iterable[Pixels], size: int) -> Iterator[Pixels]:
    remaining = iter(images)
    while batch := list(islice(remaining, size)):
        yield np.array(batch)


def score(folder: Path, kind: Kind, images: Iterable[Pixels]) -> tuple[Floats, list[Floats]]:
    """In a task: the scores and the maps, with only one batch of images in memory at a time."""
    if kind == "perceptron":  # which needs no torch
        line = load_file(weights(folder, kind))
        found = [baseline.score(line, baseline.thumbnails(batch)) for batch in batches(images, 64)]
    else:
        hardware = task_hardware()
        scorer = _load(folder, kind, hardware)
        found = [scorer(batch) for batch in batches(images, hardware.piece)]
    return np.array([each for odds, _ in found for each in odds]), [each for _, maps in found for each in maps]


def task_hardware() -> "Hardware":
    from foretell import workers
    from foretell.scans.hardware import Hardware

    return Hardware.of(workers.device())


@lru_cache(maxsize=1)
def load_backbone(folder: Path, hardware: "Hardware") -> "Backbone":
    from foretell.scans.backbone import Backbone

    return Backbone(folder / "backbone", hardware)


@lru_cache(maxsize=1)  # Spark reuses its Python workers, and a published folder never changes
def _load(folder: Path, kind: Kind, hardware: "Hardware") -> Scorer:
    import torch

    from foretell.scans import patches, reference

    saved = {
        name: torch.tensor(value, device=hardware.device) for name, value in load_file(weights(folder, kind)).items()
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
