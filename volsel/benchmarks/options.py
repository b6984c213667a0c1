"""The keys that every benchmark has."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from volsel.config.fields import Device, Jobs, LowerNames, ModelTable, Seed, Seeds, listed
from volsel.config.sections import Section

_Values = Annotated[
    list[float],
    BeforeValidator(lambda values: [values] if isinstance(values, float) else listed(values)),
    Field(min_length=1, max_length=20),
]


class Options(Section):
    data: Annotated[Path, BeforeValidator(lambda x: str(x) if isinstance(x, int) else x)] | None = None
    methods: Annotated[LowerNames, Field(min_length=1)]
    seed: Seed = 0
    seeds: Seeds = 3
    device: Device = "auto"
    jobs: Jobs | None = None
    rival_warm_up: float = Field(1 / 3, ge=0, lt=1)  # the share of their rounds that is on cross-entropy
    estimate_after: int = Field(1000, ge=1)  # the most rounds of the predictor that estimates the share
    sweep: dict[str, _Values] = {}
    model: ModelTable
