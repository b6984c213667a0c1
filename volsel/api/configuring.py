"""From a verb's arguments to its checked settings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from volsel.api.components import components_of
from volsel.config.files import EMBEDDED, as_settings, configure
from volsel.config.schema import Config
from volsel.data.sources import Frame, Source, as_source
from volsel.registry import TASKS


def configured(arguments: Mapping[str, Any]) -> tuple[Config, Frame | None]:
    """The settings, and the source itself where it is a frame."""
    components, named = components_of(arguments)
    source = None if arguments["source"] is None else as_source(arguments["source"])
    frame, path = (source, None) if isinstance(source, Frame) else (None, source)
    layers = arguments["settings"] or {}, as_settings(named)
    make = partial(
        configure, path, arguments["config"], *layers, from_frame=frame is not None, components=components
    )
    return recognised(make, [] if frame is None else [frame]), frame


def recognised(configure: Callable[..., Config], sources: Sequence[Source] = ()) -> Config:
    """With the task that the data calls for, where the settings name none.

    `configure` takes further overrides. The data is `sources`, or else what the configuration names.
    """
    config = configure()
    if "target" in config.task.model_fields_set or config.source == EMBEDDED or config.data.variance:
        return config
    source = sources[0] if sources else Path(str(config.source))
    names = (name for name in TASKS.built_in if TASKS.find(name).recognises(source, config.data))
    return configure({"task.target": name}) if (name := next(names, None)) else config
