"""Settings that are lists, which `--set` gives as `a,b`."""

from typing import Any

from pydantic import BeforeValidator


def _split(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    text = str(value).rstrip(", ")
    return [part.strip() for part in text.split(",")] if text else []


LISTED = BeforeValidator(_split)
