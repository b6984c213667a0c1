"""The `volsel` command. Heavy imports wait until the options are known to be good."""

import signal
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from volsel.config import configure
from volsel.errors import UsageError, VolselError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Forecast financial time series, abstain where they carry no signal, and backtest both."""


@app.command()
def backtest(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder. An earlier run in it is replaced.")],
    source: Annotated[
        Path | None,
        Argument(
            metavar="SOURCE",
            help="A CSV or Parquet table, or a TOML file that names one. Default: embedded prices.",
        ),
    ] = None,
    test_start: Annotated[
        str | None, Option(metavar="DATE", help="First test date. Default: the first 1 January past halfway.")
    ] = None,
    test_end: Annotated[
        str | None, Option(metavar="DATE", help="Last test date. Default: the data's last.")
    ] = None,
    refit: Annotated[str | None, Option(metavar="SPAN", help="1y (default), 1q, 1mo or never.")] = None,
    methods: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Of soft-abstain, confidence, har, har-leverage, mean-reversion. Default: all.",
        ),
    ] = None,
    coverage: Annotated[float | None, Option(help="The share of rows to select. Default: 0.2.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="auto (default), cpu or cuda.")] = None,
    jobs: Annotated[int | None, Option(help="Fits at once. Default: one for each core, up to 8.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any setting, such as model.preset=paper."),
    ] = None,
) -> None:
    """Backtest walk-forward whether the next trading day's variance is higher than today's."""
    flags = {"test_start": test_start, "test_end": test_end, "refit": refit, "methods": methods}
    numbers = {"coverage": coverage, "seed": seed, "device": device, "jobs": jobs}
    # Exiting by an exception stops the workers too, and lets the run folder tidy up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        config = configure(source, None, _parse_settings(settings or []), flags | numbers)

        from volsel.api import run_backtest
        from volsel.cli.terminal import print_result

        print_result(run_backtest(config, None, out, progress=True), out)
    except VolselError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(error.exit_code) from None


def _parse_settings(pairs: list[str]) -> dict[str, Any]:
    """A value is TOML where it parses as that, and text otherwise."""
    settings = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {pair!r}.")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value
    return settings
