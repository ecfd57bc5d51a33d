"""A small autoencoder of titles, and its training.

It minimises  cross-entropy + weight × perceptual loss.  All positions are decoded at once from the code alone, so a
decode never sees the true tokens before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foretell.arrays import Floats, Integers
from foretell.text.corpus import CODE, PADDING, POSITIONS, Corpus
from foretell.text.perceptual import PerceptualLoss

_HIDDEN, _BATCH = 512, 64
_RATE, _BLANKED = 0.012, 0.05
_UNKNOWN = -1


class Autoencoder(nn.Module):
    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(vocabulary, width) / width**0.5)  # for reading and for writing
        self.down = nn.Sequential(
            nn.Linear(POSITIONS * width, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, CODE), nn.LayerNorm(CODE)
        )
        self.up = nn.Sequential(nn.Linear(CODE, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, POSITIONS * width))

    def encode(self, tokens: Tensor) -> Tensor:
        """(titles, POSITIONS) to (titles, CODE). Padding and unknown tokens are read as zeros."""
        embedded = functional.embedding(tokens.clamp(min=0), self.embeddings) * (tokens != _UNKNOWN)[..., None]
        code: Tensor = self.down(embedded.flatten(1))
        return code

    def decode(self, code: Tensor, positions: int = POSITIONS) -> Tensor:
        """Logits, as (titles, positions, vocabulary)."""
        return functional.linear(self.up(code).unflatten(1, (POSITIONS, -1))[:, :positions], self.embeddings)


@dataclass(frozen=True)
class Term:
    loss: PerceptualLoss
    weight: float
    sample: int  # titles of each batch; the encoder costs far more than the autoencoder


@dataclass(frozen=True)
class Fit:
    codes: Floats  # (titles, CODE)
    decoded: Integers  # (titles, POSITIONS), in the encoder's ids
    losses: list[float]  # the training cross-entropy of each epoch


def fit(corpus: Corpus, width: int, epochs: int, seed: int, term: Term | None, device: torch.device) -> Fit:
    """Train on the training titles, then encode and decode all. The seed decides start, batches and blanks."""
    vocabulary = corpus.vocabulary()
    place = np.full(corpus.tokens.max() + 2, _UNKNOWN)  # the last serves PADDING
    place[vocabulary] = np.arange(len(vocabulary))
    own, theirs = (torch.tensor(ids, device=device) for ids in (place[corpus.tokens], corpus.tokens))
    training, lengths = np.flatnonzero(corpus.within("train")), corpus.lengths() + 1

    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = Autoencoder(len(vocabulary), width).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, fused=True)
    steps = epochs * -(-len(training) // _BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 50, 1) * (1 - step / steps))
    losses = []
    for _ in range(epochs):
        seen = []
        for batch in _batches(training, lengths, random):
            longest = int(lengths[batch].max())
            # Blanks teach it to read around the unknown tokens of new titles.
            blanks = torch.tensor(random.random((len(batch), POSITIONS)) < _BLANKED, device=device)
            logits = network.decode(network.encode(own[batch].masked_fill(blanks, _UNKNOWN)), longest)
            loss = functional.cross_entropy(logits.flatten(0, 1), own[batch, :longest].flatten(), ignore_index=_UNKNOWN)
            seen.append(loss.item())
            if term:
                targets = theirs[batch[: term.sample], :longest]
                loss = loss + term.weight * term.loss(logits[: term.sample], targets, targets != PADDING)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
        losses.append(float(np.mean(seen)))

    with torch.no_grad():
        codes = torch.cat([network.encode(piece) for piece in torch.split(own, _BATCH)])
        decoded = torch.cat([network.decode(piece).argmax(-1) for piece in torch.split(codes, _BATCH)])
    return Fit(codes.numpy(force=True), vocabulary[decoded.numpy(force=True)], losses)


def _batches(rows: Integers, lengths: Integers, random: np.random.Generator) -> Iterator[Integers]:
    """Titles of like length, so that little is spent on padding, in a random order within and between batches."""
    shuffled = random.permutation(rows)
    ordered = shuffled[np.argsort(lengths[shuffled], kind="stable")]
    for first in random.permutation(np.arange(0, len(rows), _BATCH)):
        yield random.permutation(ordered[first : first + _BATCH])
