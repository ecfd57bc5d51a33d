"""One worker's part in training the reference network. Every worker takes the same steps, so all hold one model."""

import copy
import json
import time
from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load, save
from torch import distributed, nn

from foretell import roc, storage
from foretell.arrays import Floats, Integers
from foretell.checkpoints import Checkpoints
from foretell.errors import ModelError
from foretell.scans import reference
from foretell.scans.hardware import Hardware
from foretell.scans.reference import Reference
from foretell.scans.roster import Roster
from foretell.scans.settings import ScansSettings
from foretell.scans.stack import Stack
from foretell.storage import Location

CHECKPOINT = "reference"
_BETWEEN_REPORTS = 2  # seconds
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

    def save(self) -> bytes:
        moments = self.optimiser.state_dict()["state"]
        tensors = {f"adam.{at}.{name}": value for at, state in moments.items() for name, value in state.items()}
        return (
            json.dumps([self.steps, self.history]).encode() + b"\n" + _packed(tensors | self._networks().state_dict())
        )

    def load(self, checkpoint: bytes) -> None:
        progress, _, tensors = checkpoint.partition(b"\n")
        (self.steps, self.history), saved = json.loads(progress), load(tensors)
        self._networks().load_state_dict({name: saved[name] for name in self._networks().state_dict()})
        moments = {
            at: {name: saved[f"adam.{at}.{name}"] for name in ("step", "exp_avg", "exp_avg_sq")}
            for at, _ in enumerate(self.live.parameters())
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _packed(tensors: dict[str, torch.Tensor]) -> bytes:
    return save({name: tensor.contiguous() for name, tensor in tensors.items()})


@dataclass(frozen=True)
class Descent:
    pixels: Stack
    fitting: Roster
    validation: Roster
    settings: ScansSettings
    checkpoints: Checkpoints
    progress: Location  # holds the number of epochs done, for the driver to show
    weights: Location  # where the best network goes

    def __call__(self, device: torch.device) -> tuple[Floats, History]:
        """Train, and return the best network's validation scores with the history."""
        learner, leads = Learner(Hardware.of(device), self.settings), distributed.get_rank() == 0
        earlier = [self.checkpoints.restore(CHECKPOINT) if leads else None]
        distributed.broadcast_object_list(earlier)  # another run could change it between one worker's read and the next
        if earlier[0]:
            learner.load(earlier[0])
        while not self._finished(learner.history):
            loss = self._epoch(learner, leads)
            found = learner.score(learner.average, self.pixels, self.validation.ids)
            if not np.isfinite(found).all():
                raise ModelError("Training diverged. Lower scans.rate.")
            auc = roc.area(found, self.validation.labels)(np.ones(len(found)))
            if all(auc >= epoch["auc"] for epoch in learner.history):
                learner.best.load_state_dict(learner.average.state_dict())
            learner.history.append({"loss": loss, "auc": auc})
            if leads:
                self.checkpoints.save(CHECKPOINT, learner.save())
        if leads:
            storage.write(self.weights, _packed(learner.best.state_dict()))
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
        losses, reported = [], 0.0
        for batch in batches:
            changes = reference.draw_changes(random, len(batch))
            losses.append(learner.step(self.pixels, scans.ids[batch], scans.labels[batch], changes))
            if leads and time.monotonic() > reported + _BETWEEN_REPORTS:
                storage.write(self.progress, str(epoch + len(losses) / len(batches)))
                reported = time.monotonic()
        return float(np.mean(losses))
