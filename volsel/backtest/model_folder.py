"""A model's folder: `model.json`, and the safetensors file that it names by its hash.

The arrays are written first, under a new name, so replacing `model.json` swaps the whole model at once.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from volsel.backtest.folder import check_can_write, locked
from volsel.errors import ConfigError, UsageError
from volsel.writing import replacing

MODEL_FORMAT_VERSION = 1
MODEL = "model.json"

_ARRAY, _MARK = "$array", b'{\n "volsel_model": '
_ARRAYS_FILE = re.compile(r"arrays-[0-9a-f]{64}\.safetensors")


def check_model_writable(folder: Path) -> None:
    check_can_write(folder, "a model")
    if os.path.lexists(path := folder / MODEL):
        if not (path.is_file() and _bytes_of(path).startswith(_MARK)):
            raise UsageError(f"{path} is no model that volsel wrote, and it would be overwritten.")
        _check_version(folder, _bytes_of(path))


def write_model(folder: Path, content: Mapping[str, Any]) -> None:
    """`content` may hold numeric arrays anywhere."""
    check_model_writable(folder)
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        arrays[name := str(len(arrays))] = np.ascontiguousarray(array)
        return {_ARRAY: name}

    plain = json.loads(json.dumps(content, default=set_aside, allow_nan=False))
    packed = safetensors.save(arrays)
    name = f"arrays-{_sha256(packed)}.safetensors"
    record = {"volsel_model": MODEL_FORMAT_VERSION, "arrays": name, **plain}
    with locked(folder, "model"):
        with replacing(folder / name) as file:
            file.write(packed)
        with replacing(folder / MODEL) as file:
            file.write(json.dumps(record | {"sha256": _checksum(record)}, indent=1).encode())
        for path in folder.iterdir():
            if path.name != name and _ARRAYS_FILE.fullmatch(path.name):
                path.unlink()


def read_model(folder: Path) -> dict[str, Any]:
    if not (folder / MODEL).exists():
        raise ConfigError(f"{folder} holds no model: it has no {MODEL}. volsel fit writes one.")
    _check_version(folder, text := _bytes_of(folder / MODEL))
    try:
        record = dict(json.loads(text))
        is_whole = record.pop("sha256") == _checksum(record) and _ARRAYS_FILE.fullmatch(record["arrays"])
    except (ValueError, KeyError, TypeError):
        is_whole = False
    if not is_whole:
        raise ConfigError(f"{folder / MODEL} is damaged, or was edited. Fit the model again.")
    if _sha256(packed := _bytes_of(folder / record["arrays"])) not in record["arrays"]:
        raise ConfigError(f"{folder / record['arrays']} is damaged. Fit the model again.")
    arrays = safetensors.load(packed)
    return dict(json.loads(text, object_hook=lambda x: arrays[x[_ARRAY]] if _ARRAY in x else x))


def _check_version(folder: Path, text: bytes) -> None:
    if (found := re.search(rb'"volsel_model": *(\d{1,9})', text)) and int(found[1]) > MODEL_FORMAT_VERSION:
        raise ConfigError(f"{folder} holds a model of format {int(found[1])}, from a newer volsel. Upgrade.")


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None


def _checksum(record: Mapping[str, Any]) -> str:
    return _sha256(json.dumps(record, sort_keys=True).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
