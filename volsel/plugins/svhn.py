"""Street View House Numbers, and the reader of its publisher's .mat files."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field
from scipy.io import loadmat

from volsel.benchmarks import Dataset, Mixture, Published, Source
from volsel.benchmarks.protocol import MOST_ROWS
from volsel.errors import DataError
from volsel.learn.own_body import Backbone
from volsel.plugins import published
from volsel.plugins.backbones import resnet18
from volsel.plugins.images import (
    Images,
    Kind,
    downloaded,
    mixed,
    one_of,
    papers_training,
    paths_in,
    plain,
    reading,
)

ADDRESS = "http://ufldl.stanford.edu/housenumbers/"
MD5S = {
    "train_32x32.mat": "e26dedcc434d2e4c54c9b2d4a06d8373",
    "test_32x32.mat": "eb5a983be6a315427106f1b164d9cef3",
}
_SHAPE = (3, 32, 32)
_FIRST_UNINFORMATIVE = 5


class Svhn(Mixture):
    """House numbers, of which the digits 5 to 9 have random labels. ResNet-18."""

    informative: int = Field(2285, ge=0, le=MOST_ROWS)
    uninformative: int = Field(9200, ge=0, le=MOST_ROWS)

    defaults = {
        "model.hidden": 16,
        "model.selector_hidden": 8,
        "model.learning_rate": 4e-3,
        "model.selector_learning_rate": 4e-3,
        "model.warm_up": 4,
        "model.dropout": 0.2,
        "model.gambler_reward": 5.0,
        "model.adaptive_momentum": 0.7,
    }
    paper = {
        **papers_training(rounds=162, learning_rate=1e-3, halve_after=(45, 90)),
        "model.hidden": 64,
        "model.selector_hidden": 64,
        "estimate_after": 60,
    }

    def load(self, folder: Path | None) -> Source:
        paths = [
            downloaded(ADDRESS + name, f"md5:{md5}", "svhn") if folder is None else _found(folder, name)
            for name, md5 in MD5S.items()
        ]
        train, test = map(read_svhn, paths)
        md5s = {name: _md5(path) for name, path in zip(MD5S, paths, strict=True)}
        low, high = (
            Kind(name, *(part.take((part.label >= _FIRST_UNINFORMATIVE) == noisy) for part in (train, test)))
            for name, noisy in (("the digits 0 to 4", False), ("the digits 5 to 9", True))
        )
        caution = "These are not the publisher’s files, so the paper’s figures are of other images."
        return Source((low, high), {"md5": md5s}, [caution] * (md5s != MD5S))

    def draw(self, content: Sequence[Kind], rng: np.random.Generator) -> Dataset:
        low, high = content
        return mixed(self, low, high, rng)

    def backbone(self) -> Backbone:
        return Backbone(resnet18, _SHAPE, replayable=True)

    def published(self) -> Sequence[Published]:
        return published.of_sizes(published.SVHN, self)


def read_svhn(path: Path) -> Images:
    """`X` is (height, width, channel, image), and `y` runs from 1 to 10, where 10 is the digit 0."""
    with reading(path, "SVHN's cropped digits"):
        arrays = loadmat(path, variable_names=("X", "y"))
        if "X" not in arrays or "y" not in arrays:
            raise ValueError("it must hold the arrays X and y")
        pixels, label = arrays["X"], arrays["y"].ravel()
        if pixels.shape != (*_SHAPE[1:], _SHAPE[0], len(label)) or pixels.dtype != np.uint8:
            raise ValueError(
                f"X is {pixels.dtype} of {pixels.shape}, and must be uint8 of (32, 32, 3, {len(label)}), "
                "for the labels in y"
            )
        if len(strange := label[~np.isin(label, range(1, 11))]):
            raise ValueError(f"y holds {strange[0]}, and the labels are 1 to 10, where 10 is the digit 0")
    return Images(np.ascontiguousarray(pixels.transpose(3, 2, 0, 1)), label.astype(np.int64) % 10)


def _found(folder: Path, name: str) -> Path:
    if not (named := [path for path in paths_in(folder) if plain(path.name) == plain(name)]):
        raise DataError(f"{folder} has no {name}, of SVHN's cropped digits. Leave out --data to download it.")
    return one_of(named, _md5)


def _md5(path: Path) -> str:
    with reading(path, "SVHN's cropped digits"), path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
