"""What each hidden state emits: Gaussian outputs around a regression of its own, and yes/no outputs.

In state k, Gaussian output g is y ~ N(w_gk·z, v_gk), where z holds a constant and terms from earlier days. Yes/no
output b has odds u_bk × o, where o are the odds that all states share on that day. Given the state and z, outputs
are independent, so a missing one is marginalised by leaving its factor out.

The priors are imaginary days on which a state behaved like the pooled model (w = 0, v = 1, u = 1):

    log prior = -Σ_gk [ν (log v + 1/v) + Σ_j λ_j w_j² / v] / 2  +  a Σ_bk [log u - 2 log(1 + u)]

so no variance reaches zero and no chance reaches 0 or 1, however few days a state has.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels import kernel
from foretell.simd import Lanes, lanes_for, load, padded, store

_VARIANCE_DAYS = 10.0  # ν
_CONSTANT_DAYS = 5.0  # λ of the constant
_SLOPE_DAYS = 10.0  # λ of the other terms
_ODDS_DAYS = 3.0  # a
_LEAST_LIKELIHOOD = -300.0  # log, beside the day's best state: one wild value cannot rule out every reachable state
_DAYS_AT_ONCE, _OBSERVATIONS_AT_ONCE = 400, 64  # what the fastest cache holds
_HALVINGS = 9  # bring the least likelihood within 0.6 of zero
_ODD, _EVEN = (tuple(1 / math.factorial(power) for power in range(highest, -1, -2)) for highest in (13, 12))

_pairs = cache(np.triu_indices)


@dataclass(frozen=True)
class Outputs:
    """A sequence of days as the states see it."""

    values: Floats  # [gaussian, day]: y; NaN where missing
    terms: Floats  # [gaussian, term, day]: z; the first term is 1
    events: Floats  # [event, day]: 0 or 1; NaN where missing
    odds: Floats  # [event, day]: o

    @property
    def days(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def joined(self) -> Floats:
        """[gaussian, term + 1, day]: z and then y; all zero where y is missing."""
        joined = np.concatenate([self.terms, self.values[:, None]], axis=1, dtype=np.float64)
        return np.ascontiguousarray(np.where(np.isnan(self.values)[:, None], 0, joined))

    @cached_property
    def products(self) -> tuple[Floats, Integers, Integers]:
        """The sufficient statistics of each y that was observed, gaussian by gaussian.

        [observation, pair]: the products of each pair from (z, y). Each one's day. Where each gaussian's begin.
        """
        days, (first, second) = [np.flatnonzero(~np.isnan(each)) for each in self.values], _pairs(self.joined.shape[1])
        edges = np.cumsum([0, *map(len, days)])
        products = padded(np.empty((0, len(first))), edges[-1])
        for own, day, start in zip(self.joined, days, edges, strict=False):
            observed = own.take(day, axis=1)
            products[start : start + len(day), : len(first)] = (observed[first] * observed[second]).T
        return products, np.concatenate([np.empty(0, np.int64), *days]), edges

    @cached_property
    def trials(self) -> tuple[Floats, Floats]:
        """Events and odds, both zero where the event is missing, which makes its factor 1."""
        missing = np.isnan(self.events)
        happened, odds = (np.where(missing, 0, each).astype(np.float64, order="C") for each in (self.events, self.odds))
        return happened, odds


@dataclass(frozen=True)
class Emissions:
    weights: Floats  # [gaussian, state, term]: w
    variances: Floats  # [gaussian, state]: v
    odds_ratios: Floats  # [event, state]: u


def random_start(outputs: Outputs, states: int, random: np.random.Generator) -> Emissions:
    gaussians, terms, _ = outputs.terms.shape
    weights = np.zeros((gaussians, states, terms))
    weights[:, :, 0] = random.normal(0, 0.5, (gaussians, states))
    variances = random.lognormal(-0.2, 0.3, (gaussians, states))
    return Emissions(weights, variances, random.lognormal(0, 0.5, (len(outputs.events), states)))


def likelihood(emissions: Emissions, outputs: Outputs) -> tuple[Floats, float]:
    """The table [state, day], and the log of the factor that was taken out of it to keep it in range."""
    weights, variances = (np.array(each, np.float64, order="C") for each in (emissions.weights, emissions.variances))
    table = np.zeros((variances.shape[1], outputs.days))
    _add_gaussians(table, weights, variances, outputs.joined, (0,) * weights.shape[2])
    peak = table.max(axis=0)
    _exponentiate(table, peak)
    if len(outputs.events):
        _include_events(table, emissions.odds_ratios, *outputs.trials)
    return table, float(peak.sum())


def improve(emissions: Emissions, outputs: Outputs, smoothed: Floats) -> Emissions:
    """The M step: exact for the Gaussians; for the odds a minorise-maximise step, which never loses ground."""
    gaussians, states, terms = emissions.weights.shape
    first, second = _pairs(terms + 1)
    sums = np.empty((gaussians, states, terms + 1, terms + 1))
    packed = np.zeros((gaussians, states + 1, outputs.products[0].shape[1]))
    _add_products(packed, *outputs.products, smoothed, lanes_for(len(first), 8))
    sums[..., first, second] = sums[..., second, first] = packed[:, :states, : len(first)]
    cross = sums[..., :terms, terms]
    weights = np.linalg.solve(sums[..., :terms, :terms] + np.diag(_penalties(terms)), cross[..., None])[..., 0]
    squares = sums[..., terms, terms] - (weights * cross).sum(axis=2)
    variances = (squares + _VARIANCE_DAYS) / (sums[..., 0, 0] + _VARIANCE_DAYS)

    ratios = emissions.odds_ratios
    if len(ratios):
        happened, odds = outputs.trials
        exposure = _exposure(np.ascontiguousarray(smoothed), ratios, odds)
        ratios = (happened @ smoothed.T + _ODDS_DAYS) / (exposure + 2 * _ODDS_DAYS / (1 + ratios))
    return Emissions(weights, variances, ratios)


def log_prior(emissions: Emissions) -> float:
    variances, ratios = emissions.variances, emissions.odds_ratios
    size = emissions.weights**2 @ _penalties(emissions.weights.shape[2])
    gaussians = -(_VARIANCE_DAYS * (np.log(variances) + 1 / variances) + size / variances).sum() / 2
    return float(gaussians + _ODDS_DAYS * (np.log(ratios) - 2 * np.log1p(ratios)).sum())


def _penalties(terms: int) -> Floats:
    return np.array([_CONSTANT_DAYS] + [_SLOPE_DAYS] * (terms - 1))


@kernel
def _add_gaussians(table: Floats, weights: Floats, variances: Floats, joined: Floats, terms: tuple[int, ...]) -> None:
    """The length of `terms` is part of its type, so the loop over them is unrolled."""
    for gaussian in range(len(joined)):
        own, scales, constants = (
            joined[gaussian],
            0.5 / variances[gaussian],
            np.log(2 * np.pi * variances[gaussian]) / 2,
        )
        for begin in range(0, table.shape[1], _DAYS_AT_ONCE):
            for state in range(len(table)):
                row, slopes, scale, constant = table[state], weights[gaussian, state], scales[state], constants[state]
                for day in range(np.uint64(begin), np.uint64(min(begin + _DAYS_AT_ONCE, len(row)))):
                    residual = own[len(terms), day]
                    for term in range(len(terms)):
                        residual -= slopes[term] * own[term, day]
                    row[day] -= scale * residual * residual + constant * own[0, day]


@kernel
def _add_products(
    sums: Floats, products: Floats, day: Integers, edges: Integers, smoothed: Floats, lanes: Lanes
) -> None:
    """sums[gaussian, state] += Σ γ × products, two states at a time. With so few states, BLAS would only be copying."""
    for gaussian in range(len(sums)):
        own = sums[gaussian]
        for begin in range(edges[gaussian], edges[gaussian + 1], _OBSERVATIONS_AT_ONCE):
            for state in range(0, len(smoothed), 2):
                first, second, other = (
                    load(own, state, lanes),
                    load(own, state + 1, lanes),
                    min(state + 1, len(smoothed) - 1),
                )
                for at in range(np.uint64(begin), np.uint64(min(begin + _OBSERVATIONS_AT_ONCE, edges[gaussian + 1]))):
                    row, when = load(products, np.int64(at), lanes), np.uint64(day[at])
                    first, second = first + smoothed[state, when] * row, second + smoothed[other, when] * row
                store(own, state, first)
                store(own, state + 1, second)


@kernel
def _exponentiate(table: Floats, peak: Floats) -> None:
    """exp(table - peak) to 11 digits or more, in vector registers. NumPy uses those only with AVX-512."""
    for state in range(len(table)):
        row = table[state]
        for day in range(len(row)):
            small, even, odd = max(row[day] - peak[day], _LEAST_LIKELIHOOD) / 2**_HALVINGS, _EVEN[0], _ODD[0]
            for term in range(1, len(_EVEN)):  # short chains of steps, which the processor can overlap
                even, odd = even * (small * small) + _EVEN[term], odd * (small * small) + _ODD[term]
            row[day] = even + small * odd
        for day in range(len(row)):
            power = row[day]
            for _ in range(_HALVINGS):
                power *= power
            row[day] = power


@kernel
def _include_events(table: Floats, ratios: Floats, happened: Floats, odds: Floats) -> None:
    for event in range(len(odds)):
        for state in range(len(table)):
            ratio = ratios[event, state]
            for day in range(table.shape[1]):
                own, yes = ratio * odds[event, day], happened[event, day]
                table[state, day] *= (1 - yes + yes * own) / (1 + own)


@kernel
def _exposure(smoothed: Floats, ratios: Floats, odds: Floats) -> Floats:
    """[event, state]: Σ_days γ o / (1 + u o)."""
    result = np.empty_like(ratios)
    for event in range(len(odds)):
        for state in range(len(smoothed)):
            ratio, total = ratios[event, state], 0.0
            for day in range(smoothed.shape[1]):
                total += smoothed[state, day] * odds[event, day] / (1 + ratio * odds[event, day])
            result[event, state] = total
    return result
