"""The keys that every benchmark has."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from volsel.config import Model, name_list
from volsel.sections import Section, listed, lower

_Values = Annotated[
    list[float],
    BeforeValidator(lambda values: [values] if isinstance(values, float) else listed(values)),
    Field(min_length=1, max_length=20),
]


class Options(BaseModel):
    model_config = Section.model_config

    data: Annotated[Path, BeforeValidator(lambda x: str(x) if isinstance(x, int) else x)] | None = None
    methods: Annotated[list[str], BeforeValidator(name_list), Field(min_length=1)]
    seed: int = Field(0, ge=0, lt=2**63)
    seeds: int = Field(3, ge=1, le=100)
    device: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lower)] = "auto"
    jobs: int | None = Field(None, ge=1, le=1024)
    rival_warm_up: float = Field(1 / 3, ge=0, lt=1)  # the share of their rounds that is on cross-entropy
    estimate_after: int = Field(1000, ge=1)  # the most rounds of the predictor that estimates the share
    sweep: dict[str, _Values] = {}
    model: Model
