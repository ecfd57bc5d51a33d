"""The outcome of a job, for the scheduler that started it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Summary:
    status: str = "ok"
    error: str | None = None
    outputs: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")
