"""One worker's part in training the reference network. Every worker takes the same steps, so all hold one model."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import distributed, nn

from foretell.errors import ModelError
from foretell.scans import reference, scores
from foretell.scans.arrays import Floats, Integers
from foretell.scans.hardware import Hardware
from foretell.scans.reference import Reference
from foretell.scans.roster import Roster
from foretell.scans.settings import ScansSettings
from foretell.scans.stack import Stack

_WARM_UP = 10  # steps
_MEMORY = 0.98  # of the running average of the weights, which is what gets validated and kept

History = list[dict[str, float]]  # by epoch: the training loss and the validation AUC


class Learner:
    """All that changes during training."""

    def __init__(self, hardware: Hardware, settings: ScansSettings) -> None:
        torch.manual_seed(settings.seed)
        self.hardware, self.rate = hardware, settings.rate
        self.live = Reference()
        hardware.place(self.live)
        self.average, self.best = copy.deepcopy(self.live), copy.deepcopy(self.live)
        self.optimiser = torch.optim.Adam(self.live.parameters())
        self.steps = 0
        self.history: History = []

    def step(self, pixels: Stack, ids: Integers, labels: Integers, changes: Floats) -> float:
        """Learn from one batch, of which this worker reads only its share."""
        own = slice(distributed.get_rank(), None, distributed.get_world_size())
        loss = reference.set_gradient(self.live, self.hardware, pixels[ids[own]], labels[own], changes[own], len(ids))
        self.steps += 1
        nn.utils.clip_grad_norm_(self.live.parameters(), 5.0)
        self.optimiser.param_groups[0]["lr"] = self.rate * min(1, self.steps / _WARM_UP)
        self.optimiser.step()
        with torch.no_grad():
            for mean, latest in zip(self.average.parameters(), self.live.parameters(), strict=True):
                mean.lerp_(latest, max(1 - _MEMORY, 5 / (4 + self.steps)))
        return loss

    def score(self, network: Reference, pixels: Stack, ids: Integers) -> Floats:
        found = torch.zeros(len(ids), device=self.hardware.device)
        own = np.arange(len(ids))[distributed.get_rank() :: distributed.get_world_size()]
        for start in range(0, len(own), self.hardware.piece):
            piece = own[start : start + self.hardware.piece]
            found[piece] = found.new_tensor(reference.score(network, self.hardware, pixels[ids[piece]])[0])
        distributed.all_reduce(found)
        return found.numpy(force=True)

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"live": self.live, "average": self.average, "best": self.best})

    def save(self, file: Path) -> None:
        moments = self.optimiser.state_dict()["state"]
        tensors = {f"adam.{at}.{name}": value for at, state in moments.items() for name, value in state.items()}
        partial = file.with_suffix(".partial")
        _write(tensors | self._networks().state_dict(), partial, json.dumps([self.steps, self.history]))
        partial.replace(file)

    def load(self, file: Path) -> None:
        with safe_open(file, "pt") as saved:
            self.steps, self.history = json.loads(saved.metadata()["progress"])
            self._networks().load_state_dict({name: saved.get_tensor(name) for name in self._networks().state_dict()})
            moments = {
                at: {name: saved.get_tensor(f"adam.{at}.{name}") for name in ("step", "exp_avg", "exp_avg_sq")}
                for at, _ in enumerate(self.live.parameters())
            }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _write(tensors: dict[str, torch.Tensor], file: Path, progress: str = "") -> None:
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, file, {"progress": progress})


@dataclass(frozen=True)
class Descent:
    pixels: Stack
    fitting: Roster
    validation: Roster
    settings: ScansSettings
    checkpoint: Path
    progress: Path  # holds the number of epochs done, for the driver to show
    weights: Path  # where the best network goes

    def __call__(self, device: torch.device) -> tuple[Floats, History]:
        """Train, and return the best network's validation scores with the history."""
        learner, leads = Learner(Hardware.of(device), self.settings), distributed.get_rank() == 0
        if self.checkpoint.exists():
            learner.load(self.checkpoint)
        while not self._finished(learner.history):
            loss = self._epoch(learner, leads)
            found = learner.score(learner.average, self.pixels, self.validation.ids)
            if not np.isfinite(found).all():
                raise ModelError("Training diverged. Lower scans.rate.")
            auc = scores.auc(found, self.validation.labels)(np.ones(len(found)))
            if all(auc >= epoch["auc"] for epoch in learner.history):
                learner.best.load_state_dict(learner.average.state_dict())
            learner.history.append({"loss": loss, "auc": auc})
            if leads:
                learner.save(self.checkpoint)
        if leads:
            _write(learner.best.state_dict(), self.weights)
        return learner.score(learner.best, self.pixels, self.validation.ids), learner.history

    def _finished(self, history: History) -> bool:
        since_gain = len(history) - 1 - int(np.argmax([epoch["auc"] for epoch in history])) if history else 0
        return len(history) >= self.settings.epochs or since_gain >= self.settings.patience

    def _epoch(self, learner: Learner, leads: bool) -> float:
        """Its random draws depend only on the seed and its number, never on the workers or on a resumption."""
        epoch = len(learner.history)
        random = np.random.default_rng([self.settings.seed, epoch])
        scans = self.fitting.sample(self.settings.copies, int(random.integers(2**31)))
        batches = np.array_split(random.permutation(len(scans)), -(-len(scans) // self.settings.batch))
        losses = []
        for batch in batches:
            changes = reference.draw_changes(random, len(batch))
            losses.append(learner.step(self.pixels, scans.ids[batch], scans.labels[batch], changes))
            if leads:
                self.progress.write_text(str(epoch + len(losses) / len(batches)))
        return float(np.mean(losses))
