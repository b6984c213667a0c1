"""Several trials at once: all their folds and seeds go to the workers together."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any

from volsel.config.merge import build_config
from volsel.config.schema import Config
from volsel.errors import TrainingError
from volsel.metrics.figures import risk_coverage
from volsel.walkforward.fit import FitKey, Outcome, Outcomes
from volsel.walkforward.forecasts import tabulate_forecasts
from volsel.walkforward.prepare import make_methods
from volsel.walkforward.runner import Runner


def run_trials(
    runner: Runner, config: Config, device: str, wave: Sequence[dict[str, Any]]
) -> Iterator[tuple[dict[str, Any], float | None]]:
    """Each trial's settings, in order, with its mean AURC over the seeds: None where training failed."""
    (name,) = config.methods
    # A trial with no settings is the configuration as given. Its failure is the user's to see.
    waiting = {
        f"{name} with {settings} ({n})" if settings else name: settings for n, settings in enumerate(wave)
    }
    methods = {
        title: make_methods(build_config(config.model_dump(), settings), device)[name]
        for title, settings in waiting.items()
    }
    done: dict[str, Outcomes] = {title: {} for title in waiting}
    with closing(runner.as_they_finish(methods)) as finished:
        for outcomes in finished:
            for fit, outcome in outcomes.items():
                if isinstance(outcome, TrainingError) and fit.method == name:
                    raise outcome
                done[fit.method][replace(fit, method=name)] = outcome
            for title in list(waiting):
                if len(done[title]) < len(runner.folds) * len(runner.seeds):
                    break
                yield waiting.pop(title), _aurc(done[title], runner, config)


def _aurc(outcomes: Outcomes, runner: Runner, config: Config) -> float | None:
    fits: dict[FitKey, Outcome] = {fit: x for fit, x in outcomes.items() if isinstance(x, Outcome)}
    if len(fits) < len(outcomes):
        return None
    curves = [
        risk_coverage(tabulate_forecasts(fits, seed, runner.samples, config)[0]) for seed in runner.seeds
    ]
    return fmean(curve.aurc for curve in curves if curve) if all(curves) else None
