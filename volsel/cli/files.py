"""The commands that get data ready."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from volsel.cli.options import Pairs
from volsel.cli.shell import parse_settings
from volsel.environment import import_for_good
from volsel.errors import as_argument


def init(
    source: Annotated[
        Path | None, Argument(metavar="FILE", help="Data that backtest would take. Default: embedded prices.")
    ] = None,
    out: Annotated[Path, Option(metavar="CONFIG.toml", help="It must not exist yet.")] = Path("volsel.toml"),
    settings: Pairs = None,
) -> None:
    """Write a commented configuration for your file, to edit and give to backtest or fit."""
    given = parse_settings(settings)
    import_for_good("volsel.api.starter")
    from volsel.api.starter import init

    path = init(source, out=out, settings=given)
    typer.echo(f"Wrote {path}. Read it, and then run:\nvolsel backtest {as_argument(path)} --out run")


def ingest(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Variances, daily or intraday prices, or loans: CSV, Parquet or Excel, or a folder or zip "
            "of them. A TOML file among them gives settings.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE.parquet", help="The panel. An earlier one is replaced.")],
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any setting, such as series.implied=VIX.csv."),
    ] = None,
) -> None:
    """Read files into one checked table of daily variances or of loans, and say what was understood."""
    given = parse_settings(settings)
    import_for_good("volsel.api.ingesting", "volsel.tasks.variance")
    from volsel.api.ingesting import ingest

    typer.echo(f"{ingest(files, out=out, settings=given)!r}\n\nPanel: {out}")


def download(
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="Where to keep it. Default: your cache.")
    ] = None,
    url: Annotated[
        str | None, Option(metavar="ADDRESS", help="A mirror. Default: the Internet Archive.")
    ] = None,
    sha256: Annotated[
        str | None, Option(metavar="HASH", help="Of another edition that a mirror holds.")
    ] = None,
) -> None:
    """Fetch the archived Oxford-Man realized library, check its hash, and print its path."""
    from volsel.data import oxford_man

    url, sha256 = url or oxford_man.ADDRESS, sha256 or oxford_man.SHA256
    typer.echo(oxford_man.download(folder=folder, url=url, sha256=sha256))
