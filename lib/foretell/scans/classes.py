"""Which class names mean "flag this scan", and which folder in a path names a class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from foretell import cells
from foretell.errors import UsageError
from foretell.storage import Location

_LESION = "(brain)?(tumou?rs?|tumorous|cancer)"
_POSITIVE = re.compile(f"1|y|yes|true|pos|positive|abnormal|(with|has)?{_LESION}")
_NEGATIVE = re.compile(f"0|-1|n|no|false|neg|negative|normal|healthy|controls?|(no|non|not|without){_LESION}")
_SPLIT = re.compile(r"(train|test|val|valid|validation|dev|fold)(ing|set)?\d*")
_SHOWN = 8


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def spelling(name: str) -> str:
    """A name without its case and punctuation, and a number without its way of being written."""
    number = cells.number(name)
    return f"{number:.15g}" if number is not None else re.sub(r"[\W_]+", "", folded(name)) or name


@dataclass(frozen=True)
class Classes:
    """The names given for each class. A class with none takes the names that leave no doubt, such as yes and no."""

    positive: Sequence[str] = ()
    negative: Sequence[str] = ()

    def label(self, name: str) -> int | None:
        spelled = spelling(name)
        sides = (1, self.positive, _POSITIVE), (0, self.negative, _NEGATIVE)
        given = [label for label, names, _ in sides if spelled in map(spelling, names)]
        evident = [label for label, names, usual in sides if not names and usual.fullmatch(spelled)]
        return next(iter(given + evident), None)

    def settled(self, names: Iterable[str]) -> "Classes":
        """These classes, once it is clear that both are among `names`. Otherwise the user is asked."""
        counts = Counter(names)
        labels = {name: self.label(name) for name in counts}
        numerals = {spelling(name) for name in counts if cells.number(name) is not None}
        # Among grades, or beside a code for "uncertain", 1 and 0 no longer speak for themselves.
        graded = (not self.positive and len(numerals) > 2) or (not self.negative and {"0", "-1"} <= numerals)
        if {0, 1} <= set(labels.values()) and not graded:
            return self
        others = [name for name, label in labels.items() if label is None]
        if self.positive and not self.negative and 1 in labels.values() and len(set(map(spelling, others))) == 1:
            return Classes(self.positive, others[:1])
        found = ", ".join(f"{name[:40]} ({count:,})" for name, count in counts.most_common(_SHOWN))
        if len(counts) < 2:
            raise UsageError(
                f"Training needs scans of two classes, but found only {found or 'empty labels'}.\n"
                "Put them in two folders, such as yes/ and no/, or give a CSV of path and label."
            )
        missing, meaning = (
            ("negative", "are clear") if self.positive and 1 in labels.values() else ("positive", "to flag")
        )
        raise UsageError(
            f"It is not clear which scans {meaning}. The classes are {found}{', ...' * (len(counts) > _SHOWN)}.\n"
            f"Name them with --set scans.{missing}=NAME, or several with commas between."
        )

    def folders(self, files: Sequence[Location]) -> list[str]:
        """Each file's class folder, or "" where it has none.

        That is the outermost folder with a class's name below the one that holds all the files, so that folders
        for splits may lie above it and folders for patients below. Other files take their folder at that depth.
        """
        if not files:
            return []
        parents = {file.parent for file in files}
        levels = zip(*(parent.parts for parent in parents), strict=False)
        shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
        top, below = "".join(shared[-1:]), {parent: parent.parts[len(shared) :] for parent in parents}
        depths = {parent: _first(names, self._is_word) for parent, names in below.items()}
        if all(depth is None for depth in depths.values()):
            # Folds and patients have numbers too, so 1 and 0 are classes only right below the splits, and alone there.
            under = {parent: _first(names, _is_no_split) for parent, names in below.items()}
            level = {below[parent][depth] for parent, depth in under.items() if depth is not None}
            numbered = any(cells.number(name) is not None and self.label(name) is None for name in level)
            if not (numbered and self._is_word(top)):
                depths = under
        found = Counter(depth for depth in depths.values() if depth is not None)
        classed = any(
            self.label(below[parent][depth]) is not None for parent, depth in depths.items() if depth is not None
        )
        if not classed and (len(parents) == 1 or self.label(top) is not None):
            return [top] * len(files)
        usual = found.most_common(1)[0][0] if found else 0
        names = {
            parent: below[parent][min(usual, len(below[parent]) - 1) if depth is None else depth]
            if below[parent]
            else ""
            for parent, depth in depths.items()
        }
        return [names[file.parent] for file in files]

    def _is_word(self, name: str) -> bool:
        """Whether it is a class, and not only by being a number."""
        given = spelling(name) in map(spelling, [*self.positive, *self.negative])
        return given or (self.label(name) is not None and cells.number(name) is None)


def _is_no_split(name: str) -> bool:
    return not _SPLIT.fullmatch(spelling(name))


def _first(names: Sequence[str], wanted: Callable[[str], bool]) -> int | None:
    return next((depth for depth, name in enumerate(names) if wanted(name)), None)
