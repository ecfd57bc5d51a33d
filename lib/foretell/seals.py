"""Tell whether a publication's files are still as they were written."""

import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from foretell import storage
from foretell.storage import Location

_MOST_SUMMED = 256 << 20  # bytes that the driver reads. Beyond them, Parquet's own checksums find damage in use
_UNSEALED = ("data_docs/", "scratch/", "manifest.json", "rolled_back")


def of(folder: Location) -> dict[str, str]:
    """By path: each file's size and, from the smallest up, its checksum."""
    files, summed, total = _files(folder), [], 0
    for size, name in sorted((file.stat().st_size, name) for name, file in files.items()):
        if (total := total + size) <= _MOST_SUMMED or name.endswith(".safetensors"):
            summed.append(name)
    return _seals(files, set(summed))


def broken(folder: Location, sealed: Mapping[str, str]) -> str | None:
    """What is wrong, if anything. A stray file counts only among a table's parts."""
    if not sealed:
        return None
    files = {name: file for name, file in _files(folder).items() if name in sealed or file.name.startswith("part-")}
    now = _seals(files, {name for name, seal in sealed.items() if ":" in seal})
    for name in sorted(sealed.keys() | now.keys()):
        if now.get(name) != sealed.get(name):
            return f"{name} {'is missing' if name not in now else 'has changed' if name in sealed else 'was added'}"
    return None


def _files(folder: Location) -> dict[str, Location]:
    found = storage.files_below(folder).items()
    return {name: file for name, file in found if not (name.startswith(_UNSEALED) or file.name.startswith("."))}


def _seals(files: Mapping[str, Location], summed: set[str]) -> dict[str, str]:
    def seal(name: str) -> str:
        file = files[name]
        return f"{file.stat().st_size}" + (f":{zlib.crc32(file.read_bytes()):08x}" if name in summed else "")

    with ThreadPoolExecutor(8) as threads:
        return dict(zip(files, threads.map(seal, files), strict=True))
