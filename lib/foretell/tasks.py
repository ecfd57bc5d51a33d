"""Run Python functions as Spark tasks. Tasks read and write files themselves, so rows never cross the JVM."""

import gc
import signal
import sys
import threading
import zipimport
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pyspark import SparkContext

from foretell import console
from foretell.errors import Failure

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(
    context: SparkContext, function: Callable[[Item], Result], items: Sequence[Item], barrier: bool = False
) -> list[Result]:
    """`function(item)` for each item, in a task of its own. A Failure in a task is raised here, with no trace.

    With `barrier`, the tasks all run at once.
    """

    def task(given: Iterable[Item]) -> Iterator[Result | Failure]:
        settle_worker()
        try:
            yield from map(function, given)
        except Failure as failure:
            yield failure

    if not items:
        return []
    spread, results = context.parallelize(items, len(items)), []
    for result in (spread.barrier() if barrier else spread).mapPartitions(task).collect():
        if isinstance(result, Failure):
            raise result
        results.append(result)
    return results


def per_core(context: SparkContext, items: Sequence[Item], most: int | None = None) -> list[list[Item]]:
    """Deal items into one hand for each core, or into more hands where one would hold over `most`.

    For tasks that must each load something large before they start.
    """
    cores = context.defaultParallelism
    hands = min(cores * -(-len(items) // (cores * most)) if most else cores, len(items))
    return [list(items[hand::hands]) for hand in range(hands)]


def settle_worker() -> None:
    """Remove the two costs that a reused Python worker pays around every task, and let it end quietly."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # it prints a trace if Spark, stopping, closes its socket first
    gc.freeze()  # it runs a full collection, over every imported module
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimport.zipimporter):  # it rereads pyspark.zip once for each package seen in it
            del sys.path_importer_cache[path]


@contextmanager
def watched(context: SparkContext, label: str) -> Iterator[None]:
    """Show the progress of the Spark job that runs meanwhile."""
    tracker = context.statusTracker()

    def tasks_done() -> tuple[float, float] | None:
        jobs = filter(None, map(tracker.getJobInfo, tracker.getActiveJobsIds()))
        if stages := [stage for job in jobs for stage in map(tracker.getStageInfo, job.stageIds) if stage]:
            return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)
        return None

    with polled(label, tasks_done):
        yield


@contextmanager
def polled(label: str, measure: Callable[[], tuple[float, float] | None]) -> Iterator[None]:
    """Show progress meanwhile. `measure` gives what is done and the total, once it knows them."""
    finished = threading.Event()

    def watch() -> None:
        with console.progress(label) as show:
            while not finished.wait(0.5):
                if measured := measure():
                    show(*measured)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
