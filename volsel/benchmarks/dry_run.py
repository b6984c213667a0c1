"""A plugin's parts, tried before any training. A fault would otherwise cost the run, or flatter it."""

import json
import pickle
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from volsel.benchmarks.config import BenchmarkConfig, Point
from volsel.benchmarks.dataset import Dataset
from volsel.benchmarks.protocol import Source
from volsel.errors import ConfigError, VolselError
from volsel.learn.device import random_stream
from volsel.learn.objectives import check_gambler_reward
from volsel.learn.own_body import Backbone

_HERE = Path(__file__).parent


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Around a plugin's code. The error says where that was entered."""
    try:
        yield
    except VolselError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        theirs = next((frame for frame in frames if Path(frame.filename).parent != _HERE), None)
        where = f", in {Path(theirs.filename).name} at line {theirs.lineno}" if theirs else ""
        raise ConfigError(f"{what} failed{where}: {type(error).__name__}: {error}.") from error


def loaded(config: BenchmarkConfig) -> Source:
    """With its facts, and the paper's, sure to be writable."""
    source = config.benchmark.load(folder := config.options.data)
    if source is None:  # so that one --data may serve a script that runs every benchmark
        source = Source(cautions=[f"{config.name} reads no file, so --data was not used."] * bool(folder))
    if isinstance(source.cautions, str):
        raise ValueError("cautions must be a list of sentences")
    published = [asdict(one) for one in config.benchmark.published()]
    json.dumps([dict(source.facts), list(source.cautions), published, config.to_toml()], allow_nan=False)
    pickle.dumps(source.content)
    return source


def rehearsed(point: Point, content: Any, seed: int) -> Dataset:
    """Checked, and without its features. A worker draws it again, and must get the same."""
    data, again = (point.draw(content, seed) for _ in range(2))
    data.check(point.benchmark.series)
    if not all(map(np.array_equal, _arrays(data), _arrays(again))):
        raise ValueError("draw gave two data sets for one seed. Take all chance from its rng")
    if (backbone := point.benchmark.backbone()) is not None:
        _check_backbone(backbone, point, data.features.shape[1:])
    if "deep-gambler" in point.methods:
        check_gambler_reward(point.model, data.classes)
    if not all(0 <= point.benchmark.estimated_share(x, data.classes) <= 1 for x in (0, 0.5, 1)):
        raise ValueError("estimated_share must be from 0 to 1")
    return replace(data, features=np.empty(0))


def _arrays(data: Dataset) -> list[Any]:
    splits = (rows for split in data.splits for rows in (split.train, split.test))
    return [data.features, data.label, data.informative, *splits]


def _check_backbone(backbone: Backbone, point: Point, shape: tuple[int, ...]) -> None:
    if point.benchmark.series:
        raise ValueError("a backbone reads one row at a time, so a series cannot have one")
    if not isinstance(backbone, Backbone) or tuple(backbone.shape) != shape:
        raise ValueError(f"backbone must give a Backbone whose shape is that of a row, {shape}")
    with random_stream([0]), torch.no_grad():
        module, rows = backbone.fresh(point.model.hidden), torch.randn(3, *shape)
        if (state := module(rows)).dim() != 2 or len(state) != len(rows):
            raise ValueError(f"its backbone must give (batch, width), and gave {tuple(state.shape)}")
        rows[1:] = 3 * torch.randn_like(rows[1:])
        if not torch.allclose(state[0], module(rows)[0], rtol=1e-4, atol=1e-5):
            raise ValueError("its backbone's output for a row depends on other rows, or on chance, in eval()")
