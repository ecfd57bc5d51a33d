"""Where a long fit leaves its progress, so that the same command can go on after a failure.

Fits are deterministic, so a checkpoint only ever saves time. One that is damaged, or that another run has just
removed, counts as absent.
"""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from foretell import seals, storage
from foretell.storage import Location

_DIGEST, _TOKEN = 64, 16  # characters at the start of a record


@dataclass(frozen=True)
class Checkpoints:
    folder: Location

    def save(self, name: str, notes: bytes, files: Sequence[Location] = ()) -> None:
        """Keep `notes` and copies of the files, in place of what `name` had."""
        token, earlier = secrets.token_hex(_TOKEN // 2), self._read(name)
        with suppress(OSError):  # a run of the same fit may have finished, and be clearing up
            for number, file in enumerate(files):
                storage.copy(file, self.folder / token / str(number))
            storage.write(self._record(name), (self._digest(token, notes) + token).encode() + notes)
            if earlier and files:
                storage.remove(self.folder / earlier[0])

    def restore(self, name: str, files: Sequence[Location] = ()) -> bytes | None:
        """The notes, once the copies are back at `files`."""
        with suppress(OSError):
            if found := self._read(name):
                token, notes, digest = found
                if digest == self._digest(token, notes):
                    for number, file in enumerate(files):
                        storage.copy(self.folder / token / str(number), file)
                    return notes
        return None

    def clear(self) -> None:
        with suppress(OSError):  # another run is writing here; whichever ends last clears it
            storage.remove(self.folder)

    def _record(self, name: str) -> Location:
        return self.folder / hashlib.sha256(name.encode()).hexdigest()[:32]

    def _read(self, name: str) -> tuple[str, bytes, str] | None:
        try:
            record = self._record(name).read_bytes()
        except FileNotFoundError:
            return None
        digest, token = record[:_DIGEST], record[_DIGEST : _DIGEST + _TOKEN]
        if len(token) < _TOKEN or not (digest + token).isalnum():
            return None
        return token.decode(), record[_DIGEST + _TOKEN :], digest.decode()

    def _digest(self, token: str, notes: bytes) -> str:
        return hashlib.sha256(repr(seals.of(self.folder / token)).encode() + notes).hexdigest()
