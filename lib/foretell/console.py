"""What the person at the terminal, or the scheduler's log, sees."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

TERMINAL = "FORETELL_TERMINAL"  # set by the launcher, since under spark-submit our output is always a pipe
_LOG_SECONDS = 20
_FORMAT = "  {desc} {percentage:3.0f}% |{bar:20}| {elapsed} so far, {remaining} left"


def plain(text: str) -> str:
    """Text from users' files, without the control characters that a terminal would obey or XML refuse."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)


def say(text: str) -> None:
    tqdm.write(plain(text), file=sys.stdout)
    sys.stdout.flush()


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        say(f"  {name:{widths[0]}}{''.join(map(str.rjust, cells, (width + 3 for width in widths[1:])))}".rstrip())


@contextmanager
def progress(label: str) -> Iterator[Callable[[float, float], None]]:
    """Yield `show(done, total)`: a bar on a terminal, a line now and then in a log, and nothing for quick work."""
    if os.environ.get(TERMINAL):
        with tqdm(desc=label, total=1, bar_format=_FORMAT, file=sys.stdout, delay=1, leave=False, miniters=0) as bar:

            def move(done: float, total: float) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield move
        return

    started = shown = time.monotonic()

    def log(done: float, total: float) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _LOG_SECONDS:
            shown = time.monotonic()
            say(tqdm.format_meter(done, total, shown - started, prefix=label, bar_format=_FORMAT, ascii=True))

    yield log
