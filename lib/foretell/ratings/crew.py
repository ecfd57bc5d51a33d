"""Who works through a fit's blocks, sweep after sweep.

On large data each half-step is a Spark job, whose cost is slight beside the work. On small data it would be most of
the time, so a few seconds' worth of sweeps run inside one task. Neither needs a barrier stage, which dynamic
allocation refuses. A state is files that no later step changes, so any task can be retried from the last one.
A copy of it is kept as a checkpoint once a minute, and at the end of a fit that was not quick.
"""

import io
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from pyspark import SparkContext

from foretell import console, session, storage, tasks
from foretell.checkpoints import Checkpoints
from foretell.ratings.blocks import Blocks
from foretell.ratings.factors import Side
from foretell.ratings.saved import Arrays, Saved
from foretell.storage import Location

SMALL = 3_000_000  # ratings
_ROUND_SECONDS = 3
_BETWEEN_CHECKPOINTS, _WORTH_KEEPING = 60, 15  # seconds

Result = TypeVar("Result")


class Progressing(Protocol):
    @property
    def blocks(self) -> Blocks: ...

    def advance(self, crew: "Crew") -> Self: ...

    @property
    def progress(self) -> tuple[int, int]:
        """Steps done, and steps expected. They are equal once it is finished."""

    @property
    def changing(self) -> list[Saved]:
        """The files that `advance` replaces."""

    @property
    def numbers(self) -> Mapping[str, Any]:
        """All else that it changes, as numbers, text and arrays."""

    def resumed(self, changing: Sequence[Saved], numbers: Arrays) -> Self: ...


State = TypeVar("State", bound=Progressing)


def cores(context: SparkContext, ratings: int) -> int:
    """How many can share the work. A task has the whole machine only under a local master."""
    if ratings > SMALL or session.in_process(context.master):
        return context.defaultParallelism
    return int(context.getConf().get("spark.task.cpus", "1"))


@dataclass(frozen=True)
class Crew:
    context: SparkContext | None  # None inside a task
    hands: list[list[int]]  # the blocks that each core takes
    small: bool
    checkpoints: Checkpoints | None = None

    @classmethod
    def of(cls, context: SparkContext, blocks: int, ratings: int, checkpoints: Checkpoints | None = None) -> "Crew":
        count = min(cores(context, ratings), blocks)
        return cls(context, [list(range(hand, blocks, count)) for hand in range(count)], ratings <= SMALL, checkpoints)

    def each(self, work: Callable[[list[int]], Result]) -> list[Result]:
        if self.context:
            return tasks.each(self.context, work, self.hands)
        with ThreadPoolExecutor(len(self.hands)) as threads:
            return list(threads.map(work, self.hands))

    def finish(self, start: State, label: str, name: str) -> State:
        """Advance until finished. Only the files of the result are kept. `name` tells it from the step's other fits."""
        name = repr([name, start.blocks.edges])
        state, kept = self._resume(start, label, name), time.monotonic()
        with console.progress(label) as show:
            while _unfinished(state):
                if self.small and self.context:
                    [later] = tasks.each(self.context, partial(_round, replace(self, context=None)), [state])
                else:
                    later = state.advance(self)
                state = _succeed(state, later, later)
                show(*state.progress)
                if time.monotonic() - kept >= (_BETWEEN_CHECKPOINTS if _unfinished(state) else _WORTH_KEEPING):
                    self._keep(state, name)
                    kept = time.monotonic()
        return state

    def _keep(self, state: Progressing, name: str) -> None:
        if self.checkpoints and len(state.changing) == len(Side):
            np.savez(notes := io.BytesIO(), **state.numbers)
            self.checkpoints.save(name, notes.getvalue(), _files(state.changing))

    def _resume(self, start: State, label: str, name: str) -> State:
        changing = [start.blocks.new_saved() for _ in Side]
        if not (self.checkpoints and (notes := self.checkpoints.restore(name, _files(changing)))):
            return start
        state = start.resumed(changing, dict(np.load(io.BytesIO(notes))))
        console.say("  {}: resuming from the checkpoint, after half-step {} of {}".format(label, *state.progress))
        return _succeed(start, state, state)


def _files(changing: Sequence[Saved]) -> list[Location]:
    return [saved.file(block) for saved in changing for block in range(saved.blocks)]


def _round(crew: Crew, start: State) -> State:
    """With a remote store, only the last of the round's states is sent there."""
    if isinstance(start.blocks.folder, Path):
        return _some_steps(crew, start)
    with tempfile.TemporaryDirectory(prefix="foretell-") as folder:
        here = replace(start, blocks=replace(start.blocks, nearby=Path(folder)))  # type: ignore[type-var]
        state, sent = _some_steps(crew, here), [start.blocks.new_saved() for _ in Side]
        for source, target in zip(_files(state.changing), _files(sent), strict=True):
            storage.copy(source, target)
    return start.resumed(sent, {name: np.asarray(value) for name, value in state.numbers.items()})


def _some_steps(crew: Crew, start: State) -> State:
    state, until = start, time.monotonic() + _ROUND_SECONDS
    while _unfinished(state) and (state is start or len(state.changing) < len(Side) or time.monotonic() < until):
        state = _succeed(state, state.advance(crew), start)
    return state


def _unfinished(state: Progressing) -> bool:
    done, expected = state.progress
    return done < expected


def _succeed(earlier: State, later: State, kept: State) -> State:
    for saved in set(earlier.changing) - {*later.changing, *kept.changing}:
        storage.remove(saved.folder)
    return later
