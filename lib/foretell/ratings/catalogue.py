"""Items by name: the label to show for an id, and the id that a person means by a title."""

import difflib
from collections import defaultdict
from functools import cached_property

import pyarrow as pa

from foretell import titles
from foretell.ratings import ids


class Catalogue:
    """The items table, reordered so that the model's items come first, in the model's order."""

    def __init__(self, items: pa.Table, modelled: pa.Array) -> None:
        listed = items["item"].combine_chunks()
        self.ids = ids.extended(modelled, listed)
        self.modelled = len(modelled)
        places = ids.positions(self.ids, listed)
        rows = items.take(pa.array(places, mask=places < 0))
        self.titles, self._years = rows["title"].combine_chunks(), rows["year"]

    def label(self, index: int) -> str:
        title, year = self.titles[index].as_py(), self._years[index].as_py()
        if title is None:
            return f"item {self.ids[index].as_py()}"
        return str(title) if year is None or titles.YEAR_IN_TITLE.search(title) else f"{title} ({year})"

    def find(self, name: str, hints: bool = True) -> int | str:
        """The index of an id or a title, or why there is none. An id wins over a title that looks like it."""
        if name in self._by_id:
            return self._by_id[name]
        year = titles.YEAR_IN_TITLE.search(name)
        key = titles.key(name)
        namesakes = self._by_title.get(key, [])
        matches = [index for index in namesakes if not year or self._years[index].as_py() == int(year[1])]
        if len(matches) == 1:
            return matches[0]
        if hints and not namesakes:
            close = [title for title in self._by_title if key and key in title][:3]
            close = close or difflib.get_close_matches(key, self._by_title, n=3, cutoff=0.7)
            namesakes = [self._by_title[title][0] for title in close]
        choices = "; ".join(f"{self.label(index)} is {self.ids[index].as_py()}" for index in (matches or namesakes)[:5])
        cause = "several items have this title" if matches else "no item has this id or title"
        return f"{cause} ({choices})" if choices else cause

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids.cast(pa.string()).to_pylist())}

    @cached_property
    def _by_title(self) -> dict[str, list[int]]:
        indexes = defaultdict(list)
        for index, title in enumerate(self.titles.to_pylist()):
            if title:
                indexes[titles.key(title)].append(index)
        return dict(indexes)
