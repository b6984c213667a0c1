"""A file of loans is recognised by its columns, and then the defaults are those of loans."""

from collections.abc import Callable, Sequence
from pathlib import Path

from volsel.config import EMBEDDED, Config
from volsel.ingest.lending_club.sheets import holds_loans
from volsel.ingest.sources import Source


def recognised(configure: Callable[..., Config], sources: Sequence[Source] = ()) -> Config:
    """`configure` takes further overrides. The data is `sources`, or else what the configuration names."""
    config = configure()
    if "target" in config.task.model_fields_set or config.source == EMBEDDED or config.data.variance:
        return config
    if any(holds_loans(source, config.data) for source in sources[:1] or [Path(str(config.source))]):
        return configure({"task.target": "loans"})
    return config
