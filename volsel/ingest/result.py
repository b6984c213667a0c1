"""`volsel ingest`: a panel to keep, and an account of how it was read. It needs no torch."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from volsel.config import EMBEDDED, configure
from volsel.conventions import DAYS_A_YEAR, FOR_TRADING, PathLike, as_path
from volsel.errors import UsageError
from volsel.ingest.batches import each_symbol
from volsel.ingest.brief import some_names, some_notes
from volsel.ingest.columns import OTHER, plain
from volsel.ingest.files import PARQUET
from volsel.ingest.ingested import CALENDAR, FOLLOWS, IMPLIED_COLUMNS, SOURCE
from volsel.ingest.lending_club.account import describe_loans, loans_by_year
from volsel.ingest.lending_club.columns import AS_OF
from volsel.ingest.lending_club.table import Loans, read_loans
from volsel.ingest.needs import Needs
from volsel.ingest.panel import Panel, read_panel
from volsel.ingest.quirks import DROPPED, DROPPED_BARS, KEPT
from volsel.ingest.recognise import recognised
from volsel.ingest.sources import Frame, Source
from volsel.notebook import Account, as_html
from volsel.writing import replacing

_MOST_LISTED, _AT_EACH_END = 40, 5  # symbols


class IngestResult:
    """`volsel.backtest` takes it as it is. `facts` is what a run's metrics.json holds under `data`."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self.table, self.facts = panel, _table(panel), panel.facts

    @cached_property
    def panel(self) -> pd.DataFrame:
        """`date`, `symbol`, `rv` (daily variance, in squared decimals), `ret`, and then any other columns."""
        return self.table.to_pandas()

    def summary(self) -> pd.DataFrame:
        """Each symbol's dates, and its annualised volatility: by its variance, and by its returns."""
        yearly = {"volatility": pl.col("rv"), "of_returns": pl.col("ret") ** 2}
        volatilities = each_symbol(
            self._panel.rows, **{name: (DAYS_A_YEAR * x.mean()).sqrt() for name, x in yearly.items()}
        )
        symbols = pl.DataFrame(self.facts["symbols"], schema_overrides={"exchange": pl.String})
        return symbols.join(volatilities, on="symbol", maintain_order="left").to_pandas().set_index("symbol")

    def save(self, out: PathLike) -> None:
        """Write the panel as Parquet. An earlier one there is replaced whole, or not at all."""
        with replacing(check_output(out)) as file:
            self.table.write_parquet(file)

    def _repr_html_(self) -> str:
        before, symbols, after = self._account()
        return as_html(symbols, before, after)

    def __repr__(self) -> str:
        before, symbols, after = self._account()
        return "\n".join([*before, "", symbols.reset_index().to_string(index=False), "", *after])

    def _account(self) -> Account:
        facts, symbols = self.facts, self.summary()
        columns = ", ".join(f"{role} = {name!r}" for role, name in facts["columns"].items())
        lines = [facts["source"], f"Layout: {facts['layout']}", f"Columns: {columns}"]
        lines += [f"Further measures: {', '.join(facts['measures'])}"] * bool(facts["measures"])
        if others := [
            name.removeprefix(OTHER) for name in self._panel.rows.columns if name.startswith(OTHER)
        ]:
            lines.append(f"Other columns, kept: {some_names(others)}")
        lines += [f"Ignored: {some_names(facts['ignored_columns'])}"] * bool(facts["ignored_columns"])
        lines += some_notes(facts["notes"])
        lines += ["These returns are demeaned, so no P&L from them is valid."] * facts["returns_demeaned"]
        after = [
            f"{len(symbols):,} symbol{'s' * (len(symbols) > 1)}, {symbols['first'].min()} to "
            f"{symbols['last'].max()}. Of {facts['rows_read']:,} daily rows, {facts['rows_kept']:,} are "
            "kept."
        ]
        symbols = symbols.fillna({"exchange": "unknown"})
        if len(symbols) > _MOST_LISTED:
            after += _overview(symbols)
            # A wrong unit or price shows at either end.
            symbols = symbols.sort_values("volatility").iloc[[*range(_AT_EACH_END), *range(-_AT_EACH_END, 0)]]
        for name in ("volatility", "of_returns"):
            symbols[name] = [format(value, ".1%") if value == value else "-" for value in symbols[name]]
        titles = {"volatility": "volatility a year", "of_returns": "of the returns"}
        symbols = symbols.rename(columns=titles)
        for title, quirks in (("Dropped", DROPPED_BARS | DROPPED), ("Kept, and worth knowing", KEPT)):
            counts = [(facts["quirks"].get(key), what, rule) for key, (what, rule) in quirks.items()]
            found = [f"{count:>12,}  {what}: {rule}" for count, what, rule in counts if count]
            after += [f"{title}:", *found] if found else []
        return lines, symbols, after


def _overview(symbols: pd.DataFrame) -> list[str]:
    rows, exchanges = symbols["rows"], symbols["exchange"].value_counts()
    return [
        f"Above are the {_AT_EACH_END} least and most volatile. In Python, summary() lists them all.",
        f"The median symbol has a volatility of {symbols['volatility'].median():.1%} a year, and "
        f"{rows.median():,.0f} rows. The fewest are {rows.min():,}, and the most {rows.max():,}.",
        f"Exchanges: {some_names([f'{code} ({count:,})' for code, count in exchanges.items()])}",
    ]


DataLike = PathLike | Frame | IngestResult
"""What a user may give as data."""


class _IngestedLoans(IngestResult):
    """`panel` has Lending Club's own names and units, and `summary` the loans of each year by status."""

    def __init__(self, loans: Loans) -> None:
        self._loans, self.table, self.facts = loans, loans.rows, loans.facts

    def summary(self) -> pd.DataFrame:
        return loans_by_year(self._loans)

    def _account(self) -> Account:
        return describe_loans(self._loans)


def ingest(
    source: DataLike | Sequence[DataLike],
    *,
    out: PathLike | None = None,
    series: Mapping[str, PathLike | Frame] | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> IngestResult:
    """Read variances, daily prices or intraday prices into one checked panel, or loans into one table.

    `source` is a file, a folder, a zip archive or a frame, or a list of them. `series` holds side series by
    name, such as `{"implied": "VIX.csv"}`, as files or frames. With `out`, the panel is written as Parquet.
    `config` is a TOML file, and `settings` holds any of its keys, as `--set` does.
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
    if checked.source == EMBEDDED or checked.task.target == "label":
        raise UsageError(
            "ingest makes a panel of variances from files. Give this source to volsel backtest as it is."
        )
    sources = sources or [Path(str(checked.source))]
    if out is not None:
        beside = [
            Path(file)
            for file in (checked.data.returns_file, *(x.file for x in checked.series.values()))
            if file
        ]
        _check_not_read(check_output(out), [one for one in (*sources, *beside) if isinstance(one, Path)])
    result: IngestResult
    if checked.on_loans:
        result = _IngestedLoans(read_loans(sources, checked.data, checked.loans.as_of))
    else:
        result = IngestResult(
            read_panel(sources, checked.data, Needs(None, checked.series, side, exact_unit=True))
        )
    if out is not None:
        result.save(out)
    return result


def as_source(source: object) -> Source:
    if isinstance(source, IngestResult):
        return source.table
    if isinstance(source, Frame):
        return source
    if isinstance(source, pd.Series):
        return source.to_frame(source.name or "value")
    if isinstance(source, str | os.PathLike):
        return as_path(source)
    raise UsageError(f"a source must be a path, or a pandas or polars frame, not {type(source).__name__}.")


def check_output(out: PathLike) -> Path:
    """Only a panel that ingest wrote may be replaced."""
    path = as_path(out)
    if path.suffix.lower() not in PARQUET:
        raise UsageError(f"--out must end in .parquet, and {path} does not.")
    if os.path.lexists(path):
        try:
            with path.open("rb") as file:
                is_panel = bool({SOURCE, AS_OF}.intersection(pl.read_parquet_schema(file)))
        except (OSError, pl.exceptions.PolarsError):
            is_panel = False
        if not is_panel and not (path.is_file() and path.stat().st_size == 0):
            raise UsageError(
                f"{path} is no panel that ingest wrote, and it would be overwritten. Choose another --out."
            )
    return path


def _check_not_read(out: Path, sources: Sequence[Path]) -> None:
    for source in filter(Path.exists, sources):
        if out.exists() and out.samefile(source):
            raise UsageError(f"{out} is one of the files to read. Choose another --out.")
        if out.parent.exists() and out.parent.samefile(source):
            raise UsageError(
                f"{out} would be read with the rest of {source} next time. Choose another --out."
            )


def _table(panel: Panel) -> pl.DataFrame:
    rows = panel.rows
    own = {name: rows[name] for name in ("date", "symbol", "rv", "ret") if rows[name].count()}
    about = {
        **{name: rows[name] for name in FOR_TRADING if name in rows.columns},
        SOURCE: rows[SOURCE],
        FOLLOWS: rows["consecutive"],
        CALENDAR: rows["symbol"].replace_strict(panel.exchanges, return_dtype=pl.String),
    }
    implied = {name: name for name in IMPLIED_COLUMNS if name in rows.columns}
    others = {name: name.removeprefix(OTHER) for name in rows.columns if name.startswith(OTHER)}
    # Under a name that ingest gives a meaning, another column would be read back with that meaning.
    taken = {plain(name) for name in (*own, *about, "ret", *IMPLIED_COLUMNS, *FOR_TRADING)}
    for column, name in {**panel.measures, **implied, **others}.items():
        own[f"{name}_original" if plain(name) in taken and column not in implied else name] = rows[column]
        taken |= {plain(name)} if column in panel.measures else set()
    return pl.DataFrame(own | about)
