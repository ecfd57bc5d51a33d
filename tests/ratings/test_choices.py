from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from foretell.ratings.choices import Choices
from foretell.ratings.factors import Side
from foretell.ratings.hashing import mix
from foretell.ratings.rows import Fold, group

SIZES, RANK = (40, 30), 6
RATED = Choices(RANK, confidence=3, base=0.7, each=0.05, mean=3, spread=1.2, counted=False)
KINDS = [RATED, replace(RATED, graded=True), replace(RATED, counted=True)]


class Case:
    """Random pairs, some repeated, beside the dense matrices of the objective."""

    def __init__(self, choices):
        random, self.choices = np.random.default_rng(0), choices
        self.index = np.unravel_index(np.sort(random.integers(39 * 30, size=400)), SIZES)
        self.rating = random.integers(1, 6, 400).astype(np.float32)
        total, self.repeats = np.zeros((2, *SIZES))
        np.add.at(total, self.index, self.rating)
        np.add.at(self.repeats, self.index, 1)
        self.preference = 1.0 * (self.repeats > 0)
        self.confidence = 1 + 3 * (np.log2(1 + total / 3) if choices.counted else self.preference)
        if choices.graded:
            self.preference *= np.tanh((total / self.repeats.clip(1) - 3) / 1.2 + 1).clip(0)
        self.matrix = [choices.start(side, mix(np.arange(SIZES[side], dtype=np.uint64))) for side in Side]

    def rows(self, side):
        own, other = (self.index[each].astype(np.int32) for each in (side, side.other))
        return group(SIZES[side], own, np.zeros(400, np.int8), other, self.rating).folds(Fold.FITTED, Fold.TEST)

    def step(self, side, steps):
        return self.choices.against(side, self.matrix[side.other])(self.rows(side), self.matrix[side], steps)

    def paid(self, side):
        return (0.7 + 0.05 * self.repeats.sum(axis=1 - side)) @ (self.matrix[side] ** 2).sum(axis=1)


@pytest.mark.parametrize("choices", KINDS)
def test_an_exact_half_step_equals_a_dense_solve_over_all_pairs(choices):
    case = Case(choices)
    for side in [Side.USER, Side.ITEM, Side.USER]:
        case.step(side, None)
    items = case.matrix[Side.ITEM][:, :RANK].astype(float)
    for user, found in enumerate(case.matrix[Side.USER]):
        weighted, ridge = items.T * case.confidence[user], 0.7 + 0.05 * case.repeats[user].sum()
        expected = np.linalg.solve(weighted @ items + ridge * np.eye(RANK), weighted @ case.preference[user])
        np.testing.assert_allclose(found[:RANK], expected, atol=5e-5)
    assert case.matrix[Side.USER][:39].any(axis=1).all()


@pytest.mark.parametrize("choices", KINDS)
def test_the_objective_over_all_pairs_never_rises_and_is_the_one_reported(choices):
    case, objectives = Case(choices), []
    for side in [Side.USER, Side.ITEM] * 6:
        loss = case.step(side, 3)
        error = (case.confidence * (case.preference - case.matrix[0] @ case.matrix[1].T) ** 2).sum()
        assert loss == pytest.approx((error, case.paid(side)), rel=1e-4)
        objectives.append(error + sum(map(case.paid, Side)))
    assert all(later < earlier for earlier, later in pairwise(objectives))


def test_a_reason_is_what_the_score_would_lose_if_that_item_were_not_liked():
    case = Case(KINDS[1])
    for side in [Side.USER, Side.ITEM] * 3:
        case.step(side, None)
    items, user, listed = case.matrix[Side.ITEM][:, :RANK].astype(float), 5, np.array([3, 17])
    weighted = items.T * case.confidence[user]
    inverse = np.linalg.inv(weighted @ items + (0.7 + 0.05 * case.repeats[user].sum()) * np.eye(RANK))
    reasons = case.choices.reasons(case.rows(Side.USER), case.matrix[Side.ITEM], np.array([user, user]), listed, 2)
    for item, start, end in zip(listed, reasons.starts, reasons.ends, strict=True):
        lost = items[item] @ inverse @ weighted * case.preference[user]
        assert list(reasons.other[start:end]) == list(np.argsort(-lost)[:2])
        np.testing.assert_allclose(reasons.rating[start:end], -np.sort(-lost)[:2], rtol=1e-3)
