"""A frozen image network from transformers, as features for each cell of a grid."""

import json
import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from foretell import pretrained
from foretell.arrays import Pixels
from foretell.errors import InputError, briefly
from foretell.scans import framing
from foretell.scans.hardware import Hardware

_GRID = 8
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class Backbone:
    def __init__(self, folder: Path, hardware: Hardware) -> None:
        self._hardware = hardware
        try:
            self._network = pretrained.load(folder)
            hardware.place(self._network.eval())
            file = folder / "preprocessor_config.json"
            scaling = _IMAGENET | (json.loads(file.read_bytes()) if file.exists() else {})
            self._mean, self._deviation = (
                torch.tensor(scaling[name], device=hardware.device).view(-1, 1, 1) for name in _IMAGENET
            )
            self.features(torch.zeros(1, framing.SIDE, framing.SIDE, dtype=torch.uint8).numpy())
        except Exception as error:
            raise InputError(
                f"Cannot use scans.backbone: {briefly(error)}\n"
                f"It must be a whole vision transformer or convolutional network for {framing.SIDE}-pixel images."
            ) from None

    def features(self, pixels: Pixels) -> Tensor:
        """(scans, cells, features), with the cells of a square grid in reading order."""
        images = (self._hardware.images(pixels).expand(-1, 3, -1, -1) - self._mean) / self._deviation
        with torch.no_grad(), self._hardware.autocast():
            hidden = self._network(pixel_values=images.to(memory_format=torch.channels_last)).last_hidden_state
        if hidden.ndim == 3:  # a transformer: tokens for the whole image, then a square of patches
            side = math.isqrt(hidden.shape[1])
            hidden = hidden[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return functional.adaptive_avg_pool2d(hidden.float(), min(_GRID, hidden.shape[2])).flatten(2).transpose(1, 2)
