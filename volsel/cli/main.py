"""The `volsel` command. Heavy imports wait until the options are known to be good."""

import signal as os_signal
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from volsel.choices import METHODS, NEURAL_METHODS, STRATEGIES, SWEEPS, TUNING_FOLDS, TUNING_TRIALS
from volsel.errors import ConfigError, UsageError, VolselError
from volsel.extras import require_extra
from volsel.startup import import_for_good, without_collector

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Forecast financial time series, abstain where they carry no signal, and backtest both."""


Source = Annotated[
    Path | None,
    Argument(
        metavar="SOURCE",
        help="Data that ingest would take, or a TOML file that names it. Default: embedded prices.",
    ),
]
Refit = Annotated[str | None, Option(metavar="SPAN", help="1y (default), 1q, 1mo or never.")]
Methods = Annotated[
    str | None,
    Option(
        metavar="A,B", help=f"Of {', '.join(METHODS)}. Default: the first two, and the target's simple rules."
    ),
]
Coverage = Annotated[float | None, Option(help="The share of rows to select. Default: 0.2.")]
MaxRisk = Annotated[
    float | None, Option(help="Select instead for an error rate of at most this, such as 0.15.")
]
ConfidenceLevel = Annotated[float | None, Option(help="With which --max-risk holds. Default: 0.95.")]
Select = Annotated[str | None, Option(metavar="WAY", help="coverage, risk, or beta for the paper's g > 1/2.")]
Strategies = Annotated[
    str | None, Option(metavar="A,B", help=f"To trade, of {', '.join(STRATEGIES)}. Default: the first.")
]
Idle = Option(help="As for backtest. It changes no fit.")
Until = Annotated[str, Option(metavar="DATE", help="Nothing from this date on is used.")]
Seed = Annotated[int | None, Option(help="Default: 0.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto (default), cpu or cuda.")]
Jobs = Annotated[int | None, Option(help="Fits at once. Default: one for each core, up to 8.")]
Seeds = Annotated[int | None, Option(help="Train with this many seeds, from --seed on. Default: 1.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Train on a Dask cluster, such as tcp://host:8786.")
]
Cache = Annotated[Path | None, Option(metavar="DIR", help="Keep finished fits here, to share between runs.")]
Pairs = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting, such as model.preset=paper.")
]
Data = Annotated[
    Path, Argument(metavar="DATA", help="The history up to today, or a TOML file that names it.")
]
Vouch = Annotated[str, Option(metavar="A,B", help="Symbols whose jump is real, and no change of unit.")]
Reading = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="How to read it, such as data.sheet=NAME."),
]


@app.command()
def backtest(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder. An earlier run in it is replaced.")],
    source: Source = None,
    test_start: Annotated[
        str | None, Option(metavar="DATE", help="First test date. Default: the first 1 January past halfway.")
    ] = None,
    test_end: Annotated[
        str | None, Option(metavar="DATE", help="Last test date. Default: the data's last.")
    ] = None,
    refit: Refit = None,
    methods: Methods = None,
    coverage: Coverage = None,
    max_risk: MaxRisk = None,
    confidence_level: ConfidenceLevel = None,
    select: Select = None,
    strategies: Strategies = None,
    seed: Seed = None,
    seeds: Seeds = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cache: Cache = None,
    settings: Pairs = None,
) -> None:
    """Backtest walk-forward whether tomorrow's variance is higher, which loans are paid, or a task.target."""
    flags: dict[str, Any] = {"test_start": test_start, "test_end": test_end, "refit": refit}
    flags |= {"methods": methods, "seed": seed, "seeds": seeds, "trading.strategies": strategies}
    selection = {
        "coverage": coverage,
        "max_risk": max_risk,
        "confidence_level": confidence_level,
        "select": select,
    }
    with _exit_codes():
        from volsel.config import configure

        machine = {"device": device, "jobs": jobs, "scheduler": scheduler, "cache": cache}
        layers = _parse_settings(settings or []), flags, selection, machine
        configure(source, None, *layers)

        import_for_good("volsel.api")
        from volsel.api import configured, run_backtest
        from volsel.backtest.folder import REPORT
        from volsel.cli.terminal import print_result

        print_result(run_backtest(*configured(source, None, *layers), out, progress=True), out / REPORT)


@app.command()
def fit(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="Data that ingest would take, or a TOML file that names it.")
    ],
    until: Until,
    out: Annotated[
        Path, Option(metavar="MODEL_DIR", help="An earlier model in it is replaced, and kept in previous/.")
    ],
    if_due: Annotated[
        bool,
        Option("--if-due", help="Refit only if that has fallen due by --until, and as of the day it did."),
    ] = False,
    methods: Annotated[
        str | None, Option(metavar="A,B", help="The first one is fitted. Default: soft-abstain.")
    ] = None,
    coverage: Coverage = None,
    max_risk: MaxRisk = None,
    confidence_level: ConfidenceLevel = None,
    select: Select = None,
    strategies: Strategies = None,
    seed: Seed = None,
    device: Device = None,
    refit: Annotated[
        str | None, Option(metavar="SPAN", help="When the next fit is due: 1y (default), 1q, 1mo or never.")
    ] = None,
    test_start: Annotated[str | None, Idle] = None,
    test_end: Annotated[str | None, Idle] = None,
    seeds: Annotated[int | None, Idle] = None,
    jobs: Annotated[int | None, Idle] = None,
    settings: Pairs = None,
) -> None:
    """Fit and save the model that a backtest's fold from --until would have, for signal or for score."""
    flags: dict[str, Any] = {"methods": methods, "seed": seed, "device": device, "refit": refit, "jobs": jobs}
    flags |= {
        "test_start": test_start,
        "test_end": test_end,
        "seeds": seeds,
        "trading.strategies": strategies,
    }
    flags |= {
        "coverage": coverage,
        "max_risk": max_risk,
        "confidence_level": confidence_level,
        "select": select,
    }
    with _exit_codes():
        from volsel.config import configure, read_date

        layers, date = (_parse_settings(settings or []), flags), read_date("until", until)
        configure(source, None, *layers)

        import_for_good("volsel.api")
        from volsel.api import configured
        from volsel.backtest.model_folder import MODEL, read_model
        from volsel.model import run_fit

        before = read_model(out).text if if_due and (out / MODEL).exists() else None
        model = run_fit(*configured(source, None, *layers), date, out, if_due=if_due)
        is_unattended = if_due and read_model(out).text != before
        _finish(f"{model!r}\n\nModel: {out}\n", model.facts["cautions"] * is_unattended, 0)


@app.command()
def score(
    model: Annotated[Path, Argument(metavar="MODEL_DIR", help="A folder that fit wrote.")],
    applications: Annotated[Path, Argument(metavar="FILE", help="With the columns known at issue.")],
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Default: standard output.")] = None,
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="The date of an application with no issue_d. Default: today.")
    ] = None,
    settings: Reading = None,
) -> None:
    """Score new loan applications with a saved model, and say which to fund."""
    with _exit_codes():
        given = _parse_settings(settings or [])
        from volsel.cli.terminal import print_scores
        from volsel.loan_model import FittedModel
        from volsel.model import load_model

        if not isinstance(fitted := load_model(model), FittedModel):
            raise ConfigError(
                f"{model} holds a model of a series, and score is for loans. Use volsel signal."
            )
        print_scores(fitted.score_table(applications, as_of, given), out)


@app.command()
def signal(
    model: Annotated[Path, Argument(metavar="MODEL_DIR", help="A folder that fit wrote.")],
    data: Data,
    store: Annotated[Path, Option(metavar="DIR", help="Where issued signals are kept. It only grows.")],
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Default: each exchange's last finished session.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Also fill in the days from this one on, marked as late.")
    ] = None,
    skip: Annotated[str, Option(metavar="A,B", help="Symbols that get no line, such as delisted ones.")] = "",
    vouch: Vouch = "",
    settings: Reading = None,
) -> None:
    """Issue the day's signals as JSON Lines. Exits 75 where any is stale, and 65 where any has bad data."""
    with _exit_codes():
        given = _parse_settings(settings or [])
        with without_collector():
            from volsel.live.job import signal as issue

            result = issue(
                model, data, store=store, as_of=as_of, since=since, skip=skip, vouch=vouch, settings=given
            )
        _finish(result.to_json(), result.messages, result.exit_code)


@app.command()
def monitor(
    data: Data,
    store: Annotated[Path, Option(metavar="DIR", help="A folder that signal wrote.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="The page. Default: monitor.html in the store.")
    ] = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Leave out later signals and outcomes.")] = None,
    skip: Annotated[str, Option(metavar="A,B", help="Symbols whose data may be absent or old.")] = "",
    vouch: Vouch = "",
    settings: Reading = None,
) -> None:
    """Set issued signals against what happened, as JSON and a page. Exits 78 where the model has decayed."""
    with _exit_codes():
        given = _parse_settings(settings or [])
        from volsel.live.monitor import PAGE
        from volsel.live.monitor import monitor as watch

        result = watch(data, store=store, as_of=as_of, skip=skip, vouch=vouch, settings=given)
        messages, code = (
            [repr(result)] * bool(result.exit_code or result.figures["warnings"]),
            result.exit_code,
        )
        try:
            result.save(out or store / PAGE)
        except UsageError as error:  # the verdict matters more than its page
            messages, code = [*messages, f"error: {error}"], code or error.exit_code
        _finish(result.to_json() + "\n", messages, code)


@app.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that backtest wrote.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Default: a lone run's report.html, or else comparison.html."),
    ] = None,
    csv: Annotated[Path | None, Option(metavar="DIR", help="Also write a lone run's tables here.")] = None,
) -> None:
    """Draw a stored run's report again, or compare several runs. It needs no data, and trains nothing."""
    with _exit_codes():
        if csv and len(runs) > 1:
            raise UsageError(
                "--csv writes the tables of one run. Give each run a call and a folder of its own."
            )
        from volsel.cli.terminal import print_comparison, print_result
        from volsel.comparison import Comparison, write_report

        drawn, page = write_report(runs, out)
        if isinstance(drawn, Comparison):
            print_comparison(drawn, page)
        else:
            print_result(drawn, page)
            if csv:
                typer.echo(f"Tables: {len(drawn.to_csv(csv))} files in {csv}")


@app.command()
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
    with _exit_codes():
        given = _parse_settings(settings or [])
        from volsel.ingest.result import ingest

        typer.echo(f"{ingest(files, out=out, settings=given)!r}\n\nPanel: {out}")


@app.command()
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
    with _exit_codes():
        from volsel.ingest import oxford_man

        typer.echo(
            oxford_man.download(
                folder=folder, url=url or oxford_man.ADDRESS, sha256=sha256 or oxford_man.SHA256
            )
        )


@app.command()
def tune(
    until: Until,
    out: Annotated[
        Path, Option(metavar="CONFIG.toml", help="The best settings. The trials are kept beside it.")
    ],
    source: Source = None,
    trials: Annotated[int, Option(help="In all, with those of earlier calls.")] = TUNING_TRIALS,
    folds: Annotated[int, Option(help="Inner folds: the last ones before --until.")] = TUNING_FOLDS,
    refit: Refit = None,
    methods: Methods = None,
    seed: Seed = None,
    seeds: Seeds = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cache: Cache = None,
    settings: Pairs = None,
) -> None:
    """Search the first method's settings on the data before a date. Run it again to resume."""
    flags: dict[str, Any] = {"refit": refit, "methods": methods, "seed": seed, "seeds": seeds}
    flags |= {"device": device, "jobs": jobs, "scheduler": scheduler, "cache": cache}
    with _exit_codes():
        from volsel.config import configure, read_date

        require_extra("optuna", "tune")
        held = _parse_settings(settings or [])
        configure(source, None, held, flags)
        read_date("until", until)

        import_for_good("volsel.api")
        from volsel import api
        from volsel.cli.terminal import print_tuning

        search: dict[str, Any] = {"until": until, "out": out, "trials": trials, "folds": folds}
        print_tuning(api.tune(source, settings=held, progress=True, **search, **flags), out)


@app.command()
def benchmark(
    name: Annotated[
        str | None,
        Argument(metavar="NAME", help="Or an earlier run's config.toml. With none, they are listed."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. An earlier benchmark in it is replaced.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="Its files. Default: download them.")] = None,
    methods: Annotated[
        str | None,
        Option(metavar="A,B", help=f"Of {', '.join(NEURAL_METHODS)}, and its own. Default: every one."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="WHAT", help=f"Also vary {', '.join(SWEEPS)} or all, or none. With values: eta=0,1,2."
        ),
    ] = None,
    seed: Seed = None,
    seeds: Annotated[int | None, Option(help="Repeat it with this many, from --seed on. Default: 3.")] = None,
    device: Device = None,
    jobs: Jobs = None,
    settings: Pairs = None,
) -> None:
    """See whether each method selects the informative rows, on the paper's benchmarks or a plugin's."""
    flags = {"data": data, "methods": methods, "sweep": sweep, "seed": seed, "seeds": seeds}
    with _exit_codes():
        if name is None:
            if out or settings or any(x is not None for x in flags.values()):
                raise UsageError("name the benchmark to run. volsel benchmark alone lists them.")
            from volsel.cli.benchmarks import print_benchmarks

            return print_benchmarks()
        from volsel.benchmarks.layers import configure

        config = configure(name, _parse_settings(settings or []), flags | {"device": device, "jobs": jobs})
        if out is None:
            raise UsageError("--out must name the folder for the results.")

        import_for_good("volsel.benchmarks.run")
        from volsel.backtest.folder import REPORT
        from volsel.benchmarks.run import run_benchmark
        from volsel.cli.benchmarks import print_benchmark

        print_benchmark(run_benchmark(config, out, progress=True).metrics, out / REPORT)


def _finish(output: str, messages: list[str], code: int) -> None:
    """A scheduler mails whatever comes on standard error, so a good run leaves it empty."""
    typer.echo(output, nl=False)
    for message in messages:
        typer.echo(message, err=True)
    raise typer.Exit(code)


@contextmanager
def _exit_codes() -> Iterator[None]:
    # Exiting by an exception stops the workers too, and lets the run folder tidy up.
    os_signal.signal(os_signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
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
