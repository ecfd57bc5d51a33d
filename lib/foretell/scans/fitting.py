"""Fit each kind of model in Spark's tasks. The weights go to the model's folder, and validation scores come back."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from pyspark import SparkContext
from safetensors.numpy import save

from foretell import console, storage, tasks
from foretell.arrays import Flags, Floats, Integers
from foretell.checkpoints import Checkpoints
from foretell.errors import UsageError
from foretell.scans import baseline, model
from foretell.scans.roster import Roster
from foretell.scans.settings import ScansSettings
from foretell.scans.stack import Stack, runs
from foretell.storage import Location


@dataclass(frozen=True)
class Fit:
    validated: Flags  # which of the sample
    scores: Floats  # of those, each from a model that had not seen its fold
    history: list[dict[str, float]]


@dataclass(frozen=True)
class Fitter:
    pixels: Stack
    scans: Roster  # all that may be trained on
    sample: Roster  # those without the surplus copies
    settings: ScansSettings
    folder: Location
    scratch: Location

    def perceptron(self, context: SparkContext) -> Fit:
        def fit(scans: Roster) -> Fit:
            small = np.concatenate([baseline.thumbnails(self.pixels[ids]) for ids in runs(scans.ids, 1)])
            line, found, history = baseline.fit(small, scans, self.settings.seed)
            storage.write(model.weights(self.folder, "perceptron"), save(line))
            return Fit(np.ones(len(scans), bool), found, history)

        return tasks.each(context, fit, [self.sample])[0]

    def pretrained(self, context: SparkContext) -> Fit:
        features = Stack(self.scratch / "features")

        def extract(work: tuple[int, Integers]) -> Integers:
            hardware = model.task_hardware()
            backbone, batches = (
                model.load_backbone(self.folder, hardware),
                model.batches(self.pixels[work[1]], hardware.piece),
            )
            return features.write(
                work[0], np.concatenate([backbone.features(batch).numpy(force=True) for batch in batches])
            )

        def fit(ids: Integers) -> Fit:
            import torch

            from foretell.scans import patches

            head, found, trials = patches.fit(
                torch.from_numpy(features[ids]).to(model.task_hardware().device), self.sample
            )
            arrays = {name: value.numpy(force=True) for name, value in vars(head).items()}
            storage.write(model.weights(self.folder, "pretrained"), save(arrays))
            return Fit(np.ones(len(ids), bool), found, trials)

        with tasks.watched(context, "features"):
            parts = tasks.each(context, extract, list(enumerate(runs(self.sample.ids, context.defaultParallelism))))
        return tasks.each(context, fit, [np.concatenate(parts)])[0]

    def reference(self, context: SparkContext, checkpoints: Checkpoints) -> Fit:
        from foretell import workers
        from foretell.scans.descent import CHECKPOINT, Descent

        slots = workers.slots(context)
        size = self.settings.workers or max(1, min(slots, self.settings.batch // 2))
        if size > slots:
            raise UsageError(f"scans.workers is {size}, but Spark can run only {slots} tasks at once.")
        resuming = ", resuming from the checkpoint" * bool(checkpoints.restore(CHECKPOINT))
        console.say(f"  {size} worker{'s' * (size > 1)}{resuming}")
        validated, progress = self.sample.folds == 0, self.scratch / "progress"
        descent = Descent(
            self.pixels,
            self.scans[self.scans.folds != 0],
            self.sample[validated],
            self.settings,
            checkpoints,
            progress,
            model.weights(self.folder, "reference"),
        )

        def epochs() -> tuple[float, float] | None:
            with suppress(OSError, ValueError):  # not written yet
                return float(progress.read_bytes()), self.settings.epochs
            return None

        with tasks.polled("training", epochs):
            return Fit(validated, *workers.together(context, descent, size)[0])
