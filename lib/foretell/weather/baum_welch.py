"""Fit a hidden Markov model by EM. The objective is the log posterior

    log p(outputs | parameters)  +  the emissions' log prior  +  Σ_ij c_ij log A_ij

where A are the transitions and c imaginary moves that keep each of them possible. The first day's probabilities are
not fitted, since one sequence has only one first day.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.weather import emissions, inference
from foretell.weather.emissions import Emissions, Outputs

MOST_ITERATIONS = 200
TOLERANCE = 2e-4  # on the gain in log posterior, for each day
_MOVES = 5.0  # imaginary moves out of each state, spread over all states


class Stop(StrEnum):
    CONVERGED = "converged"
    LIMIT = "iteration limit"


@dataclass(frozen=True)
class Hmm:
    initial: Floats  # [state]
    transitions: Floats  # [state, state]
    emissions: Emissions

    def ahead(self, outputs: Outputs, restart: int | None = None) -> Floats:
        """[day, state]: predicted probabilities for the day after each. Every `restart` days, the past is forgotten."""
        table, _ = emissions.likelihood(self.emissions, outputs)
        runs = np.split(table, outputs.days // (restart or outputs.days), axis=1)
        return np.vstack([inference.predict(self.initial, self.transitions, run.copy()) for run in runs])

    def decode(self, outputs: Outputs) -> Integers:
        return inference.viterbi(self.initial, self.transitions, emissions.likelihood(self.emissions, outputs)[0])

    def reordered(self, order: Integers) -> "Hmm":
        own = self.emissions
        moved = Emissions(*(each.take(order, axis=1) for each in (own.weights, own.variances, own.odds_ratios)))
        return Hmm(self.initial[order], self.transitions[np.ix_(order, order)], moved)


@dataclass(frozen=True)
class Fit:
    hmm: Hmm
    smoothed: Floats  # [state, day], under `hmm`
    log_posteriors: list[float]  # of the start, and after each iteration
    stop: Stop


def random_start(outputs: Outputs, states: int, random: np.random.Generator) -> Hmm:
    transitions = (np.eye(states) + random.dirichlet(np.full(states, 5.0), states)) / 2
    return Hmm(np.full(states, 1 / states), transitions, emissions.random_start(outputs, states, random))


def iterate(hmm: Hmm, outputs: Outputs) -> tuple[float, Floats, Hmm]:
    """The log posterior of `hmm`, its smoothed probabilities, and a better model."""
    table, log_factor = emissions.likelihood(hmm.emissions, outputs)
    posterior = inference.smooth(hmm.initial, hmm.transitions, table)
    imaginary = _MOVES / len(hmm.initial)
    log_prior = emissions.log_prior(hmm.emissions) + imaginary * float(np.log(hmm.transitions).sum())
    moves = posterior.moves + imaginary
    improved = emissions.improve(hmm.emissions, outputs, posterior.smoothed)
    better = Hmm(hmm.initial, moves / moves.sum(axis=1, keepdims=True), improved)
    return posterior.log_likelihood + log_factor + log_prior, posterior.smoothed, better


def fit(hmm: Hmm, outputs: Outputs, iterations: int = MOST_ITERATIONS, tolerance: float = TOLERANCE) -> Fit:
    history: list[float] = []
    while True:
        log_posterior, smoothed, better = iterate(hmm, outputs)
        if not np.isfinite(log_posterior):
            raise FloatingPointError(f"the log posterior is {log_posterior} after {len(history)} iterations")
        history.append(log_posterior)
        if len(history) > 1 and abs(history[-1] - history[-2]) < tolerance * outputs.days:
            return Fit(hmm, smoothed, history, Stop.CONVERGED)
        if len(history) > iterations:
            return Fit(hmm, smoothed, history, Stop.LIMIT)
        hmm = better


def side_by_side(members: Sequence[Hmm]) -> Hmm:
    """One model with all the members' states, and no move from one member's to another's."""
    edges = np.cumsum([0] + [len(member.initial) for member in members])
    transitions = np.zeros((edges[-1], edges[-1]))
    for member, start, stop in zip(members, edges[:-1], edges[1:], strict=True):
        transitions[start:stop, start:stop] = member.transitions
    parts = zip(*(vars(member.emissions).values() for member in members), strict=True)
    joined = Emissions(*(np.concatenate(part, axis=1) for part in parts))
    return Hmm(np.concatenate([member.initial for member in members]) / len(members), transitions, joined)
