"""Which folders of a store can go."""

import datetime
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from foretell import storage
from foretell.storage import Location
from foretell.store import Publication, Store

GRACE = datetime.timedelta(days=1)  # a running job may be using whatever was being written, or was current, so recently
_RESUMABLE = datetime.timedelta(days=7)


def surplus(store: Store, dates: int, now: datetime.datetime) -> list[Location]:
    """In an order that never leaves a publication without the one that it was made from."""
    everything, earlier = store.publications(), now - GRACE
    ours = [
        each for each in everything if store.made(each.folder) and each.folder.parent == store.root / each.manifest.step
    ]
    wanted = [each for each in everything if each not in ours or each.manifest.finished > earlier]
    wanted += _current(store, ours, dates, now) + _current(store, ours, dates, earlier)

    by_name = defaultdict(list)
    for each in everything:
        by_name[each.folder.name].append(each)
    # Only one step back through `also`: what was added to holds all of its rows, and is needed by nothing later.
    wanted += [source for each in wanted for name in _names(each.manifest.also) for source in by_name[name]]
    needed: set[Location] = set()
    while wanted:
        if (each := wanted.pop()).folder not in needed:
            needed.add(each.folder)
            wanted += [source for name in sources(each) for source in by_name.get(name, [])]
    old = sorted(ours, key=lambda each: each.manifest.finished, reverse=True)
    abandoned = [folder for folder in store.unpublished() if _last_change(folder) < earlier.timestamp()]
    abandoned += [folder for folder in store.checkpoints() if _last_change(folder) < (now - _RESUMABLE).timestamp()]
    return [each.folder for each in old if each.folder not in needed] + abandoned


def _current(store: Store, published: list[Publication], dates: int, at: datetime.datetime) -> list[Publication]:
    """Those of each step's latest dates, as the store stood then. A date in the future takes no other's place."""
    standing = (each for each in published if each.manifest.finished <= at and not store.rolled_back(each, at))
    found = []
    for own in (list(own) for _, own in groupby(standing, key=lambda each: each.manifest.step)):
        past = sorted({each.manifest.date for each in own if each.manifest.date <= at.astimezone().date()})
        found += [each for each in own if each.manifest.date not in past[:-dates]]
    return found


def sources(made: Publication) -> set[str]:
    """Among these names are its upstream's, and those of any whose files were its input, as a download's are."""
    return _names([made.manifest.upstream or "", *made.manifest.inputs])


def readers(publication: Publication, published: list[Publication]) -> list[Publication]:
    """Those that took something from it, at any remove, other than as their upstream."""
    reached, found = {publication.folder.name}, []
    for each in sorted(published, key=lambda each: each.manifest.finished):
        if reached & _names([*each.manifest.also, *each.manifest.inputs]):
            found.append(each)
        if reached & (sources(each) | _names(each.manifest.also)):
            reached.add(each.folder.name)
    return found


def _names(paths: Iterable[str]) -> set[str]:
    """Publications are known by their folders' names, since a store can move."""
    return {name for path in paths for name in path.split("/")}


def _last_change(folder: Location) -> float:
    try:
        return max(each.stat().st_mtime_ns for each in [folder, *storage.files_below(folder).values()]) / 1e9
    except FileNotFoundError:  # its job has just deleted a scratch file
        return float("inf")
