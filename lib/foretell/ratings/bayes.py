"""Run the Gibbs sampler over the blocks, and keep the mean of its draws.

Tasks draw their blocks' rows and return sums. From those, the priors, the noise and the drifts' variances are drawn
between half-steps. All randomness comes from the seed, the ids and the number of the half-step.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretell.ratings import drift, factors, gibbs, hashing, priors
from foretell.ratings.als import Fit
from foretell.ratings.blocks import Blocks, Moments
from foretell.ratings.crew import Crew
from foretell.ratings.drift import MEMORIES, Paths
from foretell.ratings.factors import Side
from foretell.ratings.gibbs import Conditions, Draw, Fixed, Given
from foretell.ratings.posterior import Posterior
from foretell.ratings.priors import Array, Design, Prior
from foretell.ratings.rows import Fold
from foretell.ratings.saved import Arrays, Saved
from foretell.simd import Matrix

_START_NOISE, _START_DRIFT = 0.7, 0.02  # shares of the ratings' variance
_FEWEST_VARIED = 0.05  # of the users with times
_START_STREAM = 1 << 60  # beyond those of the half-steps
_TOTALS = tuple(f"total_{name}" for name in Draw._fields)


class Half(NamedTuple):
    """One side's part of the chain."""

    given: Saved
    linked: Saved  # the rest of what is given, which needs the other side's
    drawn: Saved  # the last draw, and the totals of those kept before it
    design: Design
    sums: priors.Sums  # of the last draw
    prior: Prior
    drift_variances: Array
    drift_stretch: Array


@dataclass(frozen=True)
class Chain:
    blocks: Blocks
    last: Fold
    ratings: Moments
    rank: int
    seed: int
    sweeps: int
    burn_in: int
    halves: tuple[Half, ...]
    precision: float
    rotation: Array  # of the last draw, onto those kept
    errors: tuple[float, ...] = ()  # the variance of the noise, at each half-step
    totals: dict[str, Array] = field(default_factory=dict)  # of the small parameters, over the draws kept

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.errors), 2 * self.sweeps

    @property
    def changing(self) -> list[Saved]:
        return [half.drawn for half in self.halves]

    @property
    def numbers(self) -> dict[str, Any]:
        found = {"precision": self.precision, "rotation": self.rotation, "errors": self.errors}
        for side, half in zip(Side, self.halves, strict=True):
            own = [*half.sums, *half.prior, half.drift_variances, half.drift_stretch]
            found |= {f"{side.column} {place}": value for place, value in enumerate(own)}
        return found | {f"total {name}": value for name, value in self.totals.items()}

    def resumed(self, changing: Sequence[Saved], numbers: Arrays) -> "Chain":
        def under(word: str) -> Arrays:
            return {name.removeprefix(f"{word} "): numbers[name] for name in numbers if name.startswith(f"{word} ")}

        halves = []
        for side, half, drawn in zip(Side, self.halves, changing, strict=True):
            rows, *own, variances, stretch = under(side.column).values()
            sums, prior = priors.Sums(int(rows), *own[:3]), Prior(*own[3:])
            halves.append(Half(half.given, half.linked, drawn, half.design, sums, prior, variances, stretch))
        found: dict[str, Any] = {"precision": float(numbers["precision"]), "errors": tuple(numbers["errors"].tolist())}
        return replace(self, halves=tuple(halves), rotation=numbers["rotation"], totals=under("total"), **found)

    @property
    def keeping(self) -> bool:
        """Whether this sweep adds the draw before it to the totals."""
        return len(self.errors) // 2 >= self.burn_in

    def advance(self, crew: Crew) -> "Chain":
        """One half-step."""
        side, turn = Side(len(self.errors) % 2), int(self.last) << 32 | len(self.errors)
        half, random, spread = self.halves[side], np.random.default_rng([self.seed, turn]), _spread(self.ratings)
        totals = self._with_last_draw() if self.keeping and side is Side.USER else self.totals
        prior = half.prior.sample(half.design, half.sums, priors.units(self.rank, spread), random)
        at, drawn = (
            Conditions(self.ratings.mean, self.precision, prior, half.drift_variances, turn),
            self.blocks.new_saved(),
        )
        results = [each for hand in crew.each(partial(_draw_blocks, self, side, at, drawn)) for each in hand]

        squares, sums, cross, paths = zip(*results, strict=True)
        half = half._replace(drawn=drawn, prior=prior, sums=priors.Sums(*_add(sums)))
        if any(paths):
            variances, stretch = drift.sample_variances(drift.Sums(*_add(filter(None, paths))), spread**2, random)
            half = half._replace(drift_variances=variances, drift_stretch=stretch)
        precision = float(priors.precision(self.ratings.count, sum(squares), _START_NOISE * spread**2, random))
        return replace(
            self,
            halves=side.among(self.halves, half),
            precision=precision,
            rotation=gibbs.alignment(np.sum(cross, axis=0)) if side is Side.ITEM and self.keeping else self.rotation,
            errors=(*self.errors, 1 / precision),
            totals=totals,
        )

    def _with_last_draw(self) -> dict[str, Array]:
        turn = np.eye(self.rank + 1)
        turn[1:, 1:] = self.rotation
        users = self.halves[Side.USER].prior
        found = {"noise": np.array(1 / self.precision), "weights": users.weights @ turn}
        found["variances"] = 1 / users.precision @ turn**2
        for side, half in zip(Side, self.halves, strict=True):
            reach = np.r_[1, self.halves[side.other].sums.rated_squares[1:] / self.ratings.count]
            found[f"{side.column}_shares"] = reach / half.prior.precision
            found[f"{side.column}_drift"] = half.drift_variances * self.blocks.timed
        return {name: self.totals.get(name, 0) + value for name, value in found.items()}

    def mean(self, crew: Crew) -> tuple[tuple[Saved, ...], Posterior]:
        """Each side's `matrix`, `noise`, `periods` and `levels`, and the rest of the model. It ends the chain."""
        means = tuple(self.blocks.new_saved() for _ in Side)
        fewest = min(crew.each(partial(_write_means, self, means)))
        for half in self.halves:
            half.given.delete()
            half.linked.delete()
        found = {name: (total / (self.sweeps - self.burn_in)).tolist() for name, total in self.totals.items()}
        return means, Posterior(**found, fewest=fewest)


def start(
    crew: Crew,
    blocks: Blocks,
    last: Fold,
    ratings: Moments,
    rank: int,
    seed: int,
    sweeps: int,
    choices: Fit | None,
    earlier: Chain | None,
    rows: Sequence[Saved | None] = (None, None),
) -> Chain:
    """A chain on the folds up to `last`.

    It goes on from where an `earlier` one, on fewer folds, stopped, or else from each side's `rows` in an older model.
    """
    spread, halves = _spread(ratings), []
    for side in Side:
        given, drawn, before = blocks.new_saved(), blocks.new_saved(), earlier.halves[side] if earlier else None
        first = before.drawn if before else rows[side]
        work = partial(_prepare, blocks, last, side, priors.units(rank, spread), choices, first, given, drawn)
        grams, sums = zip(*(each for hand in crew.each(work) for each in hand), strict=True)
        if first:
            first.delete()
        prior = before.prior if before else Prior.start(priors.units(rank, spread))
        variances = before.drift_variances if before else np.full(len(MEMORIES[side]), _START_DRIFT * spread**2)
        design = Design.of(*_add(grams))
        halves.append(
            Half(
                given,
                blocks.new_saved(),
                drawn,
                design,
                priors.Sums(*_add(sums)),
                prior,
                variances,
                np.ones_like(variances),
            )
        )
    crew.each(partial(_link_periods, blocks, last, halves))
    sweeps = max(sweeps, 2)
    burn_in = max(1, sweeps // (8 if earlier else 4 if any(rows) else 2))
    precision = earlier.precision if earlier else 1 / (_START_NOISE * spread**2)
    return Chain(blocks, last, ratings, rank, seed, sweeps, burn_in, tuple(halves), precision, np.eye(rank))


def times_vary(crew: Crew, blocks: Blocks) -> bool:
    """Whether enough users rated at more than one time. The date of an export would make a drift of their biases."""
    varied, users = np.sum(crew.each(partial(_count_varied, blocks)), axis=0)
    return bool(varied > _FEWEST_VARIED * users)


def _count_varied(blocks: Blocks, hand: list[int]) -> NDArray[np.int64]:
    counts = np.zeros(2, np.int64)
    for block in hand:
        folded = blocks.rows(Side.USER, block)
        row, at = drift.timed(folded.folds(Fold.FITTED, Fold.FITTED), folded.minute)
        changes = row[1:][(np.diff(row) == 0) & (np.diff(folded.minute[at]) != 0)]
        counts += np.count_nonzero(np.bincount(changes)), np.count_nonzero(np.bincount(row))
    return counts


def _spread(ratings: Moments) -> float:
    return ratings.spread or 1.0


def _add(parts: Iterable[Sequence[Any]]) -> list[Any]:
    return [sum(each) for each in zip(*parts, strict=True)]


def _prepare(
    blocks: Blocks,
    last: Fold,
    side: Side,
    unit: Array,
    choices: Fit | None,
    first: Saved | None,
    given: Saved,
    drawn: Saved,
    hand: list[int],
) -> list[tuple[tuple[Array, Array], priors.Sums]]:
    """Write each block's features, periods and first draw."""
    results = []
    for block in hand:
        folded, keys, rank = blocks.rows(side, block), blocks.keys(side, block), len(unit) - 1
        rows, period = folded.folds(Fold.FITTED, last), np.full(len(folded.minute), -1, np.int32)
        choice = choices.matrix(side, block)[:, : choices.objective.rank] if choices else np.empty((len(keys), 0), "f4")
        features, periods = priors.features(choice, rows.counts), np.empty(0, np.int64)
        if blocks.timed:
            row, at = drift.timed(rows, folded.minute)
            periods, period[at] = np.unique(drift.codes(side, row, folded.minute[at]), return_inverse=True)
        given.write(block, keys=keys, features=features, periods=periods, own_period=period)

        matrix, trust = factors.blank(side, len(keys), rank), np.ones(len(keys), np.float32)
        if first:
            matrix, trust = first.read("matrix", "trust", block=block)
        else:
            normal = hashing.normal_matrix(hashing.stream(keys, _START_STREAM + side), rank + 1)
            matrix[:, factors.free(side, rank)] = normal * np.sqrt(priors.START_VARIANCE * unit)
        draw = Draw(matrix, trust, np.zeros((len(periods), len(MEMORIES[side])), np.float32))
        _save(drawn, block, draw, [np.zeros_like(each) for each in draw])
        wide = features.astype(np.float64)
        results.append(((wide.T @ wide, rows.counts @ wide), _sums(side, features, matrix, rank, rows.counts)))
    return results


def _link_periods(blocks: Blocks, last: Fold, halves: Sequence[Half], hand: list[int]) -> None:
    """Find which of the other side's periods each block needs, and each rating's among those."""
    for side, block in product(Side, hand):
        folded = blocks.rows(side, block)
        period, needed, passed = np.full(len(folded.minute), -1, np.int32), [np.empty(0, np.int64)], 0
        if blocks.timed:
            _, at = drift.timed(folded.folds(Fold.FITTED, last), folded.minute)
            codes, period[at] = np.unique(drift.codes(side.other, folded.other[at], folded.minute[at]), False, True)
            by_block = np.split(codes, np.searchsorted(codes, np.array(blocks.edges[side.other][1:-1], np.int64) << 32))
            for wanted, periods in zip(by_block, blocks.periods(side.other, halves[side.other].given), strict=True):
                needed.append(passed + np.searchsorted(periods, wanted))
                passed += len(periods)
        halves[side].linked.write(block, other_period=period, needed=np.concatenate(needed))


def _draw_blocks(
    chain: Chain, side: Side, at: Conditions, drawn: Saved, hand: list[int]
) -> list[tuple[float, priors.Sums, Any, drift.Sums | None]]:
    half, other, rank, results = chain.halves[side], chain.halves[side.other].drawn, chain.rank, []
    facing = chain.blocks.facing(side, hand, chain.last, lambda needed: other.read("matrix", "trust", rows=needed))
    every_shift = None if chain.blocks.sparse[side] and chain.blocks.timed else other.read("shift")[0]
    for block, rows, (matrix, trust) in facing:
        linked = half.linked.map(block)
        given = Given(**half.given.map(block), other_period=linked["other_period"])
        shift = other.read("shift", rows=linked["needed"])[0] if every_shift is None else every_shift[linked["needed"]]
        fixed = Fixed(matrix, trust, shift)
        both = half.drawn.read(*Draw._fields, *_TOTALS, block=block)
        own, total = Draw(*both[: len(_TOTALS)]), Draw(*both[len(_TOTALS) :])
        for component, stretch in enumerate(half.drift_stretch.tolist()):
            own.levels[:, component] *= stretch
        if chain.keeping:
            factors.vectors(total.matrix, rank)[:] += factors.vectors(own.matrix, rank) @ chain.rotation.astype("f4")
            total.matrix[:, side] += own.matrix[:, side]
            total.trust[:] += own.trust
            total.levels[:] += own.levels
        squares, paths = gibbs.draw(side, rows, given, own, fixed, at)
        _save(drawn, block, own, total)
        cross = factors.vectors(own.matrix, rank).T @ factors.vectors(total.matrix, rank) if side is Side.ITEM else 0
        results.append((squares, _sums(side, given.features, own.matrix, rank, rows.counts), cross, paths))
    return results


def _sums(side: Side, features: Matrix, matrix: Matrix, rank: int, counts: Any) -> priors.Sums:
    return priors.Sums.of(features, matrix.take(factors.free(side, rank), axis=1), counts)


def _save(saved: Saved, block: int, draw: Draw, total: Iterable[Matrix]) -> None:
    saved.write(block, **draw._asdict(), **dict(zip(_TOTALS, total, strict=True)), shift=drift.total(draw.levels))


def _write_means(chain: Chain, means: Sequence[Saved], hand: list[int]) -> int:
    """Returns the fewest ratings that a user has."""
    fewest = chain.ratings.count
    for side, half, saved in zip(Side, chain.halves, means, strict=True):
        for block in hand:
            mean = Draw(*(total / (chain.sweeps - chain.burn_in) for total in half.drawn.read(*_TOTALS, block=block)))
            paths = Paths(half.given.map(block)["periods"], mean.levels)
            counts = chain.blocks.rows(side, block).folds(Fold.FITTED, chain.last).counts
            mean.matrix[:, side] += paths.latest(len(counts))
            mean.matrix[counts == 0], mean.matrix[:, side.other] = 0, 1
            saved.write(block, matrix=mean.matrix, noise=np.where(counts, 1 / mean.trust, 1), **paths._asdict())
            fewest = counts[counts > 0].min(initial=fewest) if side is Side.USER else fewest
    return int(fewest)
