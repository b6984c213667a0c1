"""The commands that fit a model and use it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from volsel import api
from volsel.cli.options import (
    ConfidenceLevel,
    Coverage,
    Data,
    Device,
    Idle,
    MaxRisk,
    Pairs,
    Reading,
    Seed,
    Select,
    Strategies,
    Until,
    Vouch,
)
from volsel.cli.shell import exit_codes, finish, parse_settings, settings_of
from volsel.environment import without_collector
from volsel.errors import UsageError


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
    flags = dict(locals())
    with exit_codes():
        given = settings_of(flags, "volsel.api.fitting")
        from volsel.storage.model_folder import MODEL, whole_model

        before = whole_model(out)
        was_damaged = before is None and (out / MODEL).exists()
        model = api.fit(source, until=until, out=out, if_due=if_due, settings=given)
        messages = []
        if if_due and whole_model(out) != before:  # nobody reads the output of a scheduled fit
            messages += model.facts["cautions"]
            if was_damaged:
                messages.append(
                    f"The model in {out} was damaged. Refits now count from {model.facts['until']}."
                )
        finish(f"{model!r}\n\nModel: {out}\n", messages, 0)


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
    with exit_codes():
        given = parse_settings(settings or [])
        with without_collector():
            from volsel.live.job import signal as issue

            result = issue(
                model, data, store=store, as_of=as_of, since=since, skip=skip, vouch=vouch, settings=given
            )
        finish(result.to_json(), result.messages, result.exit_code)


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
    with exit_codes():
        given = parse_settings(settings or [])
        from volsel.live.monitor import PAGE, monitor as watch

        result = watch(data, store=store, as_of=as_of, skip=skip, vouch=vouch, settings=given)
        messages, code = (
            [repr(result)] * bool(result.exit_code or result.figures["warnings"]),
            result.exit_code,
        )
        try:
            result.save(out or store / PAGE)
        except UsageError as error:  # the verdict matters more than its page
            messages, code = [*messages, f"error: {error}"], code or error.exit_code
        finish(result.to_json() + "\n", messages, code)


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
    with exit_codes():
        given = parse_settings(settings or [])
        from volsel.loans.terminal import print_scores

        print_scores(model, applications, as_of, given, out)
