"""Which class names mean "flag this scan", and which folder in a path names a class."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from foretell import cells
from foretell.errors import UsageError

_LESION = "(brain)?(tumou?rs?|tumorous|cancer)"
_POSITIVE = re.compile(f"1|y|yes|true|pos|positive|abnormal|(with|has)?{_LESION}")
_NEGATIVE = re.compile(f"0|-1|n|no|false|neg|negative|normal|healthy|controls?|(no|non|not|without){_LESION}")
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
        if {0, 1} <= set(labels.values()):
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

    def folders(self, files: Sequence[Path]) -> list[str]:
        """Each file's class folder, or "" where it has none.

        That is the outermost folder with a class's name below the one that holds all the files, so that folders
        for splits may lie above it and folders for patients below. Other files take their folder at that depth.
        """
        if not files:
            return []
        parents = {file.parent for file in files}
        top = Path(os.path.commonpath(list(parents)))
        below = {parent: parent.parts[len(top.parts) :] for parent in parents}
        depths = {
            parent: next((depth for depth, name in enumerate(names) if self.label(name) is not None), None)
            for parent, names in below.items()
        }
        found = Counter(depth for depth in depths.values() if depth is not None)
        if not found and (len(parents) == 1 or self.label(top.name) is not None):
            return [top.name] * len(files)
        usual = found.most_common(1)[0][0] if found else 0
        names = {
            parent: below[parent][min(usual, len(below[parent]) - 1) if depth is None else depth]
            if below[parent]
            else ""
            for parent, depth in depths.items()
        }
        return [names[file.parent] for file in files]
