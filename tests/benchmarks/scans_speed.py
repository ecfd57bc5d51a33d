"""Training the reference network in Spark's workers, beside a plain float32 torch loop on the same cores.

./spark-submit.sh benchmark scans_speed

Ours includes reading, resizing and augmenting each batch, and the exchange of gradients. The plain loop has its batch
ready in memory. Where the CPU has bfloat16, a ratio under 2 fails.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from foretell import session, workers
from foretell.scans import framing, reference
from foretell.scans.descent import Learner
from foretell.scans.hardware import Hardware
from foretell.scans.settings import ScansSettings
from foretell.scans.stack import Stack

SETTINGS, STEPS, ROUNDS, TARGET = ScansSettings(), 6, 3, 2.0
LABELS = np.arange(SETTINGS.batch) % 2


def images_a_second(step):
    step()
    began = time.perf_counter()
    for _ in range(STEPS):
        step()
    return STEPS * SETTINGS.batch / (time.perf_counter() - began)


def plain(cores):
    torch.set_num_threads(cores)
    network, images = reference.Reference(), torch.randn(SETTINGS.batch, 1, reference.SIDE, reference.SIDE)
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)

    def step():
        optimiser.zero_grad()
        functional.cross_entropy(network(images), torch.tensor(LABELS)).backward()
        optimiser.step()

    return images_a_second(step)


def main():
    context, random = session.start().sparkContext, np.random.default_rng(0)
    cores, bfloat16 = workers.slots(context), Hardware.of(torch.device("cpu")).bfloat16
    with tempfile.TemporaryDirectory() as folder:
        pixels = Stack(Path(folder))
        ids = pixels.write(0, random.integers(256, size=(SETTINGS.batch, framing.SIDE, framing.SIDE), dtype=np.uint8))

        def ours(device):
            learner = Learner(Hardware.of(device), SETTINGS)
            return images_a_second(partial(learner.step, pixels, ids, LABELS, reference.draw_changes(random, len(ids))))

        rounds = [(plain(cores), workers.together(context, ours, cores)[0]) for _ in range(ROUNDS)]
    theirs, own = np.median(rounds, axis=0)
    print(f"{cores=}, {bfloat16=}. Images a second: plain {theirs:.1f}, ours {own:.1f}, {own / theirs:.2f}x")
    return int(bfloat16 and own / theirs < TARGET)


if __name__ == "__main__":
    sys.exit(main())
