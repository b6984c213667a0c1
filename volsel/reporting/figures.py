"""The figures of metrics.json, as the tables of risk and of trading both read them."""

from collections.abc import Mapping, Sequence
from typing import Any

Metrics = Mapping[str, Any]


def ends(interval: Sequence[float] | None, prefix: str = "") -> dict[str, float | None]:
    return dict(zip((f"{prefix}low", f"{prefix}high"), interval or (None, None), strict=True))
