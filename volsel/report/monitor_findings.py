"""Plain sentences about live signals, from the monitor's figures."""

from volsel.report.figures import Metrics

VARIANTS = {
    "on_time": "Signals issued on time",
    "with_late": "With the late signals, which nobody could have traded",
    "a_day_later": "Traded a day later",
    "buy_and_hold": "Buy and hold",
}


def sentences(figures: Metrics) -> list[str]:
    risk, coverage, model = figures["risk"], figures["coverage"], figures["models"][-1]
    if figures["decayed"]:
        said = [
            f"The model has decayed: on {figures['decayed_on']} its errors passed the limit. Stop trading on "
            "it, check the data, and fit again."
        ]
    elif model["risk"]["signals"]:
        said = [f"No alarm. The evidence of decay stands at {figures['evidence']:.0%} of its limit."]
    else:
        said = ["Too early to say: no selected day of the model in use has an outcome yet."]
    several = len(figures["models"]) > 1
    for whose, its in [("the model in use", model["risk"]), *[("all models", risk)] * several]:
        if its["signals"]:
            low, high = its["interval"]
            said.append(
                f"{f'For {whose}, of' if several else 'Of'} {its['signals']:,} selected days with an "
                f"outcome, {its['live']:.1%} were wrong (95% interval {low:.1%} to {high:.1%})."
                + ("" if its["promised"] is None else f" The promise was {its['promised']:.1%}.")
            )
    said.append(
        f"Of {figures['issued']:,} forecasts from {figures['first']} to {figures['last']}, "
        f"{coverage['live']:.1%} were selected. The promise was {coverage['promised']:.1%}."
    )
    return said


def cautions(figures: Metrics) -> list[str]:
    said = [f"{symbol} is not judged in full: {reason}" for symbol, reason in figures["errors"].items()]
    if stale := figures["stale"]:
        more = f" and {len(stale) - 1} more" * (len(stale) > 1)
        said.append(f"The data has no row for the last signal of {stale[0]}{more}.")
    if late := figures["late"]:
        said.append(
            f"Issued late, when the next session was over: {late:,} of the {figures['issued']:,} forecasts. "
            "They count toward risk, and their P&L stands apart."
        )
    return said + list(figures["warnings"])
