"""Inference in a hidden Markov chain, as functions of three arrays.

    initial      [state]          the first day's probabilities
    transitions  [state, state]   row: today; column: tomorrow
    likelihood   [state, day]     of the day's outputs, up to any factor for each day; 1 where nothing was observed

A state's probability on a day is *predicted* from the days before, *filtered* with that day too, and *smoothed* with
every day. The forward pass normalises each day, so a sequence of any length neither underflows nor overflows.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from foretell.arrays import Floats, Integers
from foretell.kernels import kernel
from foretell.simd import Lanes, dot, lanes_for, load, padded, store


class Posterior(NamedTuple):
    log_likelihood: float
    smoothed: Floats  # [state, day]
    moves: Floats  # [state, state]: the expected number of each transition


def predict(initial: Floats, transitions: Floats, likelihood: Floats) -> Floats:
    """[day, state]: the predicted probabilities for the day after each."""
    return np.asarray(_filter(initial, transitions, likelihood)[0][:, : len(initial)] @ transitions)


def smooth(initial: Floats, transitions: Floats, likelihood: Floats) -> Posterior:
    (filtered, scaled, evidence), states = _filter(initial, transitions, likelihood), len(initial)
    smoothed = np.empty_like(filtered)
    smoothed[-1:] = filtered[-1:]
    _backward(padded(transitions.T, 1), filtered, scaled, smoothed, states, lanes_for(states, 8))
    moves = transitions * (filtered[:-1].T @ scaled[1:])[:states, :states]
    return Posterior(float(np.log(evidence).sum()), smoothed[:, :states].T, moves)


def viterbi(initial: Floats, transitions: Floats, likelihood: Floats) -> Integers:
    """The most probable path of states."""
    with np.errstate(divide="ignore"):
        path: Integers = _viterbi(np.log(initial), np.log(transitions), np.log(likelihood))
    return path


def _filter(initial: Floats, transitions: Floats, likelihood: Floats) -> tuple[Floats, Floats, Floats]:
    """Padded [day, state]: the filtered probabilities, and the likelihood over the evidence. And the evidence [day]."""
    onward, (states, days) = padded(transitions, 1), likelihood.shape
    filtered, scaled, evidence = np.empty((days, onward.shape[1])), np.zeros((days, onward.shape[1])), np.empty(days)
    _forward(padded(initial[None]), onward, likelihood, filtered, scaled, evidence, lanes_for(states, 8))
    return filtered, scaled, evidence


@kernel
def _forward(
    initial: Floats,
    transitions: Floats,
    likelihood: Floats,
    filtered: Floats,
    scaled: Floats,
    evidence: Floats,
    lanes: Lanes,
) -> None:
    """A day's evidence is its likelihood given the days before."""
    states, days = likelihood.shape
    for day in range(days):
        for state in range(states):
            scaled[day, state] = likelihood[state, day]
    predicted = load(initial, 0, lanes)
    for day in range(days):
        own = load(scaled, day, lanes)
        evidence[day], joint = dot(predicted, own), predicted * own
        store(filtered, day, joint)
        arriving, scale = _mix(transitions, filtered, day, states, lanes), 1 / evidence[day]
        predicted = scale * arriving
        store(filtered, day, scale * joint)
        store(scaled, day, scale * own)


@kernel
def _backward(reverse: Floats, filtered: Floats, scaled: Floats, smoothed: Floats, states: int, lanes: Lanes) -> None:
    """`scaled` becomes the scaled likelihood of each day and all later ones."""
    for day in range(len(filtered) - 2, -1, -1):
        later = _mix(reverse, scaled, day + 1, states, lanes)
        store(scaled, day, later * load(scaled, day, lanes))
        store(smoothed, day, later * load(filtered, day, lanes))


@njit(inline="always")
def _mix(matrix: Floats, weights: Floats, day: int, states: int, lanes: Lanes) -> Any:
    """weights[day] @ matrix, as two sums at once, since each step waits on the last. It reads one spare row."""
    even, odd = weights[day, 0] * load(matrix, 0, lanes), weights[day, 1] * load(matrix, 1, lanes)
    for state in range(2, states, 2):
        even = even + weights[day, state] * load(matrix, state, lanes)
        odd = odd + weights[day, state + 1] * load(matrix, state + 1, lanes)
    return even + odd


@njit(cache=True)
def _viterbi(log_initial: Floats, log_transitions: Floats, log_likelihood: Floats) -> Integers:
    states, days = log_likelihood.shape
    best, came_from = np.empty((days, states)), np.zeros((days, states), np.int64)
    for day in range(days):
        for target in range(states):
            top = -np.inf if day else log_initial[target]
            for source in range(states if day else 0):
                score = best[day - 1, source] + log_transitions[source, target]
                if score > top:
                    top, came_from[day, target] = score, source
            best[day, target] = top + log_likelihood[target, day]
    path = np.zeros(days, np.int64)
    for day in range(days - 1, -1, -1):
        path[day] = best[day].argmax() if day == days - 1 else came_from[day + 1, path[day + 1]]
    return path
