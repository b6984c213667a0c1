"""`volsel ingest`. It needs no torch."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from volsel.api.configuring import recognised
from volsel.config.files import EMBEDDED, configure
from volsel.conventions import PathLike
from volsel.data.needs import Needs
from volsel.data.panel import read_panel
from volsel.data.sources import DataLike, Frame, as_source
from volsel.errors import UsageError
from volsel.reporting.ingested import IngestResult, check_output


def ingest(
    source: DataLike | Sequence[DataLike],
    *,
    out: PathLike | None = None,
    series: Mapping[str, PathLike | Frame] | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> IngestResult:
    """Read variances, daily prices or intraday prices into one checked panel, or loans into one table.

    Parameters
    ----------
    source : path, DataFrame or list of them
        Files, folders, zip archives, or pandas or polars frames. One may be a TOML configuration.
    out : path, optional
        The Parquet file to write.
    series : dict, optional
        Side series by name, as files or frames: `{"implied": "VIX.csv"}`.
    config : path, optional
        A TOML configuration, for a `source` that is given apart.
    settings : dict, optional
        Any key of the configuration, as `--set` takes it: `{"data.exchange": "XNYS"}`.

    Returns
    -------
    IngestResult
        The panel, and an account of how it was read.

    Examples
    --------
    >>> import volsel
    >>> data = volsel.ingest("rv.csv", out="panel.parquet")
    >>> data.panel.columns[:4].tolist()
    ['date', 'symbol', 'rv', 'ret']
    """
    sources = [as_source(one) for one in (source if isinstance(source, list | tuple) else [source])]
    files = [one for one in sources if isinstance(one, Path) and one.suffix.lower() == ".toml"]
    sources = [one for one in sources if not any(one is file for file in files)]
    if len(files) + (config is not None) > 1 or not (sources or files):
        raise UsageError("give one or more data files, and at most one TOML configuration.")
    side = {name: as_source(one) for name, one in (series or {}).items()}
    declared = {
        f"series.{name}.file": str(one) if isinstance(one, Path) else "" for name, one in side.items()
    }
    file = files[0] if files else config
    checked = recognised(
        partial(configure, None, file, settings or {}, declared, from_frame=bool(sources)), sources
    )
    if checked.source == EMBEDDED or "task.label" in (task := checked.find_task()).reads:
        raise UsageError(
            "ingest makes a panel of variances from files. Give this source to volsel backtest as it is."
        )
    sources = sources or [Path(str(checked.source))]
    if out is not None:
        named = (checked.data.returns_file, *(one.file for one in checked.series.values()))
        beside = [Path(file) for file in named if file]
        _check_not_read(check_output(out), [one for one in (*sources, *beside) if isinstance(one, Path)])
    needs = Needs(None, checked.series, side, exact_unit=True)
    result = task.ingest(sources, checked) or IngestResult(read_panel(sources, checked.data, needs))
    if out is not None:
        result.save(out)
    return result


def _check_not_read(out: Path, sources: Sequence[Path]) -> None:
    for source in filter(Path.exists, sources):
        if out.exists() and out.samefile(source):
            raise UsageError(f"{out} is one of the files to read. Choose another --out.")
        if out.parent.exists() and out.parent.samefile(source):
            raise UsageError(
                f"{out} would be read with the rest of {source} next time. Choose another --out."
            )
