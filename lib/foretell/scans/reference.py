"""The reference network, its augmentation, and the gradient of its loss: the mean cross-entropy of a batch."""

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from foretell.arrays import Floats, Integers, Pixels
from foretell.scans.hardware import Hardware

SIDE = 175
_LEAK = 0.1  # with only four channels in the last convolution, a plain ReLU can shut the network off


class Reference(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            [
                nn.Conv2d(1, 64, 3),  # (64, 173, 173)
                nn.Conv2d(64, 32, 5),  # (32, 169, 169)
                nn.Conv2d(32, 16, 5),  # (16, 165, 165)
                nn.Conv2d(16, 8, 7, stride=2),  # (8, 80, 80)
                nn.Conv2d(8, 4, 7, stride=2),  # (4, 37, 37)
            ]
        )
        self.hidden = nn.Linear(4 * 37 * 37, 50)
        self.output = nn.Linear(50, 2)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif not name.startswith("output"):
                nn.init.kaiming_normal_(parameter, _LEAK)

    def maps(self, images: Tensor) -> Tensor:
        for convolution in self.convolutions:
            images = functional.leaky_relu(convolution(images), _LEAK, inplace=True)
        return images

    def logits(self, maps: Tensor) -> Tensor:
        logits: Tensor = self.output(functional.leaky_relu(self.hidden(maps.flatten(1)), _LEAK))
        return logits

    def forward(self, images: Tensor) -> Tensor:
        """(scans, 1, SIDE, SIDE) to (scans, 2): clear and positive."""
        return self.logits(self.maps(images))


def draw_changes(random: np.random.Generator, count: int) -> Floats:
    """For each scan a (2, 3) warp, flattened, and a gamma: flips, a slight turn, zoom and shift, and exposure."""
    turn, zoom = random.uniform(-0.15, 0.15, count), random.uniform(0.95, 1.05, count)
    across, down = random.choice([-1, 1], (2, count)) * zoom
    x, y = random.uniform(-0.03, 0.03, (2, count))
    cos, sin, gamma = np.cos(turn), np.sin(turn), np.exp(random.uniform(-0.25, 0.25, count))
    return np.stack([across * cos, -down * sin, x, across * sin, down * cos, y, gamma], axis=1).astype(np.float32)


def prepare(pixels: Pixels, hardware: Hardware, changes: Floats | None = None) -> Tensor:
    images = functional.interpolate(hardware.images(pixels), SIDE, mode="bilinear", antialias=True)
    if changes is not None:
        drawn = torch.tensor(changes, device=hardware.device)
        grid = functional.affine_grid(drawn[:, :6].reshape(-1, 2, 3), list(images.shape), align_corners=False)
        images = functional.grid_sample(images, grid, align_corners=False) ** drawn[:, 6, None, None, None]
    return ((images - 0.3) / 0.3).to(memory_format=torch.channels_last)  # about a framed scan's mean and deviation


def set_gradient(
    network: Reference, hardware: Hardware, pixels: Pixels, labels: Integers, changes: Floats, batch: int
) -> float:
    """Leave the whole batch's gradient in the network and return its loss, given this worker's share of the batch.

    Each share adds its sum over `batch`, so shares may differ in size or be empty.
    """
    sizes = [parameter.numel() for parameter in network.parameters()]
    total = torch.zeros(sum(sizes) + 1, device=hardware.device)  # the gradient and the loss, for a single exchange
    for start in range(0, len(pixels), hardware.piece):
        piece = slice(start, start + hardware.piece)
        images = prepare(pixels[piece], hardware, changes[piece])
        with hardware.autocast():
            logits = network(images)
        truth = torch.tensor(labels[piece], device=hardware.device)
        loss = functional.cross_entropy(logits.float(), truth, reduction="sum") / batch
        total += torch.cat(
            [part.flatten() for part in (*torch.autograd.grad(loss, [*network.parameters()]), loss.detach())]
        )
    distributed.all_reduce(total)
    for parameter, gradient in zip(network.parameters(), torch.split(total[:-1], sizes), strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(gradient.view(parameter.shape))
    return float(total[-1])


def score(network: Reference, hardware: Hardware, pixels: Pixels) -> tuple[Floats, Floats]:
    """The log odds of each scan, and a (37, 37) map of what each place adds to them (gradient × activation)."""
    with torch.no_grad(), hardware.autocast():
        maps = network.maps(prepare(pixels, hardware))
    maps = maps.float().requires_grad_()
    logits = network.logits(maps)
    odds = logits[:, 1] - logits[:, 0]
    [slopes] = torch.autograd.grad(odds.sum(), maps)
    return odds.numpy(force=True), (slopes * maps).sum(dim=1).numpy(force=True)
