"""The head of the pretrained model: a scan is as suspicious as its most suspicious places.

A tumour covers a small part of a slice, so averaging a backbone's features over the slice drowns it. Instead each cell
c of a grid gets a linear score of its standardised features x_c, and the scan gets their soft maximum:

    score = τ log mean_c exp(w · x_c / τ) + b

w and b minimise the weighted mean of the logistic loss + penalty × |w|². Only whole scans need labels.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foretell import roc
from foretell.arrays import Floats
from foretell.scans import scores
from foretell.scans.roster import Roster

_TAU = 0.15
_PENALTIES = (1.0, 0.2, 0.04)  # strongest first
_ITERATIONS = 30


@dataclass(frozen=True)
class Head:
    weights: Tensor  # of the features as the backbone gives them
    bias: Tensor

    def cells(self, features: Tensor) -> Tensor:
        """(scans, cells, features) to (scans, cells)."""
        return features @ self.weights

    def pooled(self, cells: Tensor) -> Tensor:
        return _TAU * (torch.logsumexp(cells / _TAU, dim=1) - math.log(cells.shape[1])) + self.bias


def fit(features: Tensor, scans: Roster) -> tuple[Head, Floats, list[dict[str, float]]]:
    """The head, its out-of-fold scores, and each penalty's cross-validated AUC.

    It takes the strongest penalty within a standard error of the best, since a smaller lead is chance.
    `features` is standardised in place.
    """
    spread, centre = torch.std_mean(features, dim=(0, 1))
    features.sub_(centre).div_(spread.add_(1e-6))
    weights = scores.once_each(scans.pictures)
    found = np.empty((len(_PENALTIES), len(scans)), np.float32)
    for row, penalty in zip(found, _PENALTIES, strict=True):
        for held in scans.cuts():
            head = _minimise(features, scans, weights * ~held, penalty)
            row[held] = head.pooled(head.cells(features)).numpy(force=True)[held]
    merits = [roc.area(row, scans.labels)(weights) for row in found]
    leader = roc.area(found[np.argmax(merits)], scans.labels)
    top, low, high = scores.estimate(lambda times: leader(times * weights), scans.pictures)
    best = int(np.argmax(np.array(merits) >= top - (high - low) / 3.92))  # a 95% interval spans 3.92 standard errors
    head = _minimise(features, scans, weights, _PENALTIES[best])
    trials = [{"penalty": penalty, "auc": auc} for penalty, auc in zip(_PENALTIES, merits, strict=True)]
    return Head(head.weights / spread, head.bias - (head.weights / spread) @ centre), found[best], trials


def _minimise(features: Tensor, scans: Roster, weights: Floats, penalty: float) -> Head:
    """A scan of weight 0 takes no part, which spares a copy of the features for each fold."""
    head = Head(*(features.new_zeros(size).requires_grad_() for size in (features.shape[2], 1)))
    truth, shares = features.new_tensor(scans.labels), features.new_tensor(weights / weights.sum())
    optimiser = torch.optim.LBFGS([head.weights, head.bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(
            head.pooled(head.cells(features)), truth, shares, reduction="sum"
        )
        loss = loss + penalty * head.weights.square().sum()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return Head(head.weights.detach(), head.bias.detach())
