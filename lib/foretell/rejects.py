"""Rows that could not be used, and the gate that stops a job when there are too many."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from foretell import console
from foretell.errors import DataError
from foretell.run import Draft
from foretell.tables import Table

_LONGEST_TEXT = 120


@dataclass
class Ledger:
    """The account of one input: rows read = accepted + rejected."""

    accepted: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # the first reject of each reason

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def __add__(self, later: "Ledger") -> "Ledger":
        return Ledger(self.accepted + later.accepted, self.reasons + later.reasons, later.examples | self.examples)


def enter(table: Table, part: str, accepted: int, rejects: Mapping[str, Any]) -> Ledger:
    """Write rejects, given as columns, and account for them."""
    ledger = Ledger(accepted, Counter(rejects["reason"]))
    if ledger.rejected:
        table.write(part, rejects)
    else:
        table.remove(part)
    for reason in ledger.reasons:
        first = rejects["reason"].index(reason)
        ledger.examples[reason] = {column: rejects[column][first] for column in ("file", "line", "text")}
    return ledger


class Gate:
    """The rejects of all that one step reads."""

    def __init__(self, draft: Draft, share: float, setting: str) -> None:
        self.table = draft.table("rejects")
        self._draft, self._share, self._setting = draft, share, setting
        self._rows = 0

    def admit(self, what: str, ledger: Ledger, prefix: str = "", excused: Sequence[str] = ()) -> None:
        """Record an input's counts under `prefix`, and stop unless it is fit to use.

        Rejects with an `excused` reason were set aside on purpose, and do not count against it.
        """
        read = ledger.accepted + ledger.rejected
        counts = {"read": read, "accepted": ledger.accepted, "rejected": ledger.rejected}
        self._draft.counts |= {prefix + name: count for name, count in counts.items()}
        causes = [
            {"input": what, "reason": reason, "rows": rows, **ledger.examples[reason]}
            for reason, rows in ledger.reasons.most_common(5)
        ]
        self._draft.details.setdefault("rejects", []).extend(causes)
        self._rows += ledger.rejected
        lines = [
            f"    {cause['rows']:,} × {cause['reason']}, such as {cause['file']} line {cause['line']:,}: "
            + cause["text"][:_LONGEST_TEXT]
            for cause in causes
        ]
        if not read:
            raise DataError(f"There are no rows in the {what}. Nothing was published.")
        faulty = ledger.rejected - sum(ledger.reasons[reason] for reason in excused)
        if not ledger.accepted or faulty > self._share * read:
            raise DataError(
                "\n".join(
                    [
                        f"{ledger.rejected:,} of {read:,} rows of the {what} were rejected. Nothing was published.",
                        *lines,
                        f"All of them are in {self.table.folder}",
                        f"Mend the input, or allow more than {self._share * 100:g}% with {self._setting}.",
                    ]
                )
            )
        console.say(f"  {what}: {read:,} rows read, {ledger.accepted:,} accepted, {ledger.rejected:,} rejected")
        for line in lines:
            console.say(line)

    def close(self) -> None:
        if "rejects" not in self._draft.details:  # the step read no file
            return
        if not self._rows:
            self.table.write("00000", {column: [] for column in self.table.types})
        self._draft.accept(self.table, self._rows)
