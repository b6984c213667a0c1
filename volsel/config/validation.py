"""Values through pydantic, with errors that name the key."""

import datetime as dt
import difflib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from volsel.config.fields import Date
from volsel.errors import ConfigError

_Table = TypeVar("_Table", bound=BaseModel)


def read_date(name: str, value: Any, kind: Any = Date) -> dt.date:
    date: dt.date = checked(name, value, kind)
    return date


def checked(key: str, value: Any, kind: Any) -> Any:
    """One value, with an error that names its key."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ConfigError(_explain(error.errors()[0] | {"loc": (key,)})) from None


def validated(kind: type[_Table], values: Mapping[str, Any], context: object = None) -> _Table:
    """A table of them, with an error that names every fault."""
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as error:
        raise ConfigError(" ".join(map(_explain, error.errors()))) from None


def suggest(key: str, keys: Sequence[str]) -> str:
    same_name = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2].lower()]
    close = same_name or difflib.get_close_matches(key.lower(), keys, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The settings are: {', '.join(keys)}."


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict) and problem["type"] == "value_error":
        return f"{key}.{message}." if key else f"{message}."
    return f"{key} = {problem['input']!r}: {message[0].lower()}{message[1:]}."
