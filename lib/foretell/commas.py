"""Settings that are lists, which `--set` gives as `a,b`."""

from typing import Any

from pydantic import BeforeValidator


def _split(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        return value
    parts = [part.strip() for part in str(value).split(",")]
    if "" in parts[:-1]:
        raise ValueError("it has a comma with nothing before it")
    return parts if parts[-1] else parts[:-1]


LISTED = BeforeValidator(_split)
