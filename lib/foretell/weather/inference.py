"""Inference in a hidden Markov chain, as functions of three arrays.

    initial      [state]          the first day's probabilities
    transitions  [state, state]   row: today; column: tomorrow
    likelihood   [state, day]     of the day's outputs, up to any factor for each day; 1 where nothing was observed

A state's probability on a day is *predicted* from the days before, *filtered* with that day too, and *smoothed* with
every day. The forward pass normalises each day, so a sequence of any length neither underflows nor overflows.

The kernels take `width`, a tuple with one entry a state. Its length is part of its type, so each number of states
gets its own machine code, with the loops over states unrolled.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from foretell.weather.arrays import Floats, Integers

_kernel = njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")


class Posterior(NamedTuple):
    log_likelihood: float
    smoothed: Floats  # [state, day]
    moves: Floats  # [state, state]: the expected number of each transition


def predict(initial: Floats, transitions: Floats, likelihood: Floats) -> Floats:
    """[day, state]: the predicted probabilities for the day after each."""
    filtered, _ = _forward(initial, transitions, likelihood, (0,) * len(initial))
    return np.asarray(filtered @ transitions)


def smooth(initial: Floats, transitions: Floats, likelihood: Floats) -> Posterior:
    width = (0,) * len(initial)
    filtered, evidence = _forward(initial, transitions, likelihood, width)
    ahead = _backward(np.ascontiguousarray(transitions.T), likelihood, evidence, filtered, width)
    return Posterior(float(np.log(evidence).sum()), ahead[0].T, transitions * (filtered[:-1].T @ ahead[1, 1:]))


def viterbi(initial: Floats, transitions: Floats, likelihood: Floats) -> Integers:
    """The most probable path of states."""
    with np.errstate(divide="ignore"):
        path: Integers = _viterbi(np.log(initial), np.log(transitions), np.log(likelihood))
    return path


@_kernel
def _forward(initial: Floats, transitions: Floats, likelihood: Floats, width: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Filtered probabilities [day, state], and each day's likelihood given the days before."""
    states, days = len(width), likelihood.shape[1]
    filtered, evidence = np.empty((days, states)), np.empty(days)
    flat, predicted, joint = transitions.ravel(), initial.copy(), np.empty(states)
    for day in range(days):
        total = 0.0
        for state in range(states):
            joint[state] = predicted[state] * likelihood[state, day]
            total += joint[state]
        evidence[day], scale = total, 1 / total
        for target in range(states):
            arriving = 0.0
            for source in range(states):
                arriving += joint[source] * flat[source * states + target]
            predicted[target] = arriving * scale
        for state in range(states):
            filtered[day, state] = joint[state] * scale
    return filtered, evidence


@_kernel
def _backward(
    reverse: Floats, likelihood: Floats, evidence: Floats, filtered: Floats, width: tuple[int, ...]
) -> Floats:
    """[0, day, state]: smoothed probabilities. [1, day, state]: the scaled likelihood of that day and all later."""
    states, days = len(width), likelihood.shape[1]
    result = np.empty((2, days, states))
    flat, later, onward = reverse.ravel(), np.ones(states), np.empty(states)
    for day in range(days - 1, -1, -1):
        scale = 1 / evidence[day]
        for state in range(states):
            onward[state] = later[state] * (likelihood[state, day] * scale)
        for state in range(states):
            result[0, day, state] = filtered[day, state] * later[state]
        for state in range(states):
            result[1, day, state] = onward[state]
        for source in range(states):
            leaving = 0.0
            for target in range(states):
                leaving += onward[target] * flat[target * states + source]
            later[source] = leaving
    return result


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
