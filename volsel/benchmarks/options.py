"""The keys that every benchmark has."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from volsel.config import Device, Jobs, Model, Seed, Seeds, name_list
from volsel.sections import Section, listed

_Values = Annotated[
    list[float],
    BeforeValidator(lambda values: [values] if isinstance(values, float) else listed(values)),
    Field(min_length=1, max_length=20),
]


class Options(BaseModel):
    model_config = Section.model_config

    data: Annotated[Path, BeforeValidator(lambda x: str(x) if isinstance(x, int) else x)] | None = None
    methods: Annotated[list[str], BeforeValidator(name_list), Field(min_length=1)]
    seed: Seed = 0
    seeds: Seeds = 3
    device: Device = "auto"
    jobs: Jobs | None = None
    rival_warm_up: float = Field(1 / 3, ge=0, lt=1)  # the share of their rounds that is on cross-entropy
    estimate_after: int = Field(1000, ge=1)  # the most rounds of the predictor that estimates the share
    sweep: dict[str, _Values] = {}
    model: Model
