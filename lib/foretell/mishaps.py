"""Plain words for what goes wrong around a job: with its disks, its store or its cluster."""

import re
import traceback

from foretell.errors import Failure

_NOTHING_LOST = "The step published nothing, and earlier outputs are whole."
_CAUSES = {
    r"No space left on device|Disk quota exceeded|File too large": (
        "The disk of the store, or of Spark's own files, is full.",
        "Make room, as with `runs prune`, and run the same command again.",
    ),
    r"MemoryError": ("The job ran out of memory.", "Give it more, or run fewer tasks at once."),
    r"Python worker exited unexpectedly|ExecutorLostFailure|Could not recover from a failed barrier": (
        "Spark lost a worker, and gave up on its task. The usual cause is a system that is short of memory.",
        "Run the same command again. Long fits go on from their checkpoints.",
    ),
    r"Master removed our application|masters are unresponsive|SparkContext (was|has been) shut ?down"
    r"|stopped SparkContext|Py4JNetworkError|Answer from Java side is empty": (
        "Spark stopped, or its cluster could not be reached.",
        "Run the same command again. Long fits go on from their checkpoints.",
    ),
}
_OF_FILES = re.compile(r"^(?:OSError|PermissionError|FileNotFoundError): (.+)", re.MULTILINE)


def explain(error: BaseException) -> Failure | None:
    """None for a fault of our own, which deserves its trace. An error from a task arrives as text."""
    text = "".join(traceback.format_exception(error))
    last = next(iter(_OF_FILES.findall(text)[::-1]), None)
    for pattern, (cause, remedy) in _CAUSES.items():
        # A barrier stage reports an error of ours in the same words as a lost worker.
        if re.search(pattern, text) and not ("barrier" in pattern and _is_ours(text)):
            return Failure(f"{cause}\n{_NOTHING_LOST} {remedy}")
    return Failure(f"A file could not be read or written: {last}\n{_NOTHING_LOST}") if last else None


def _is_ours(text: str) -> bool:
    return "PythonException" in text and not re.search(r"(?i)gloo|nccl|DistNetworkError", text.rpartition("  File ")[2])
