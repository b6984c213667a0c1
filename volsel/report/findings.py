"""Plain sentences about a run, computed from its metrics."""

from statistics import fmean

from volsel.config import Config
from volsel.ingest.columns import ESTIMATORS, is_among
from volsel.ingest.quirks import QUIRKS
from volsel.methods.registry import SIMPLE_RULES
from volsel.report.tables import Metrics, comparisons_of, span
from volsel.tasks.fomc import LISTED_UNTIL
from volsel.trading.ledger import A_DAY_LATE, AT_THE_CLOSE

_SUSPECT_SHARPE = 2.0
_MANY_ROWS = 0.02
_UNEVEN = 0.45
_TOO_GOOD = 0.01
_STALE = 0.2
_Z_95 = 1.96


def headline(metrics: Metrics) -> list[str]:
    """How the first method did, beside the best simple rule, and what trading it earned."""
    name, method = next(iter(metrics["methods"].items()))
    if not method["labelled_rows"]:
        return ["No test row has a label yet, so there is no risk to report."]
    overall = method["risk_at"]["1.0"]
    if method["risk"] is None:
        sentences = [f"{name} selected no labelled row. On all rows it was wrong {overall:.1%} of the time."]
    else:
        sentences = [
            f"{name} selected {method['coverage']:.1%} of {method['labelled_rows']:,} labelled rows, and was "
            f"wrong on {method['risk']:.1%} of those{_within(method['intervals']['risk'], '.1%')}, against "
            f"{overall:.1%} on all rows."
        ]
    if (base := metrics.get("base_risk")) is not None and base < _UNEVEN:
        sentences.append(
            f"Always forecasting the commonest class would have been wrong on {base:.1%} of all rows."
        )
    sentences.append(
        f"Its AURC is {method['aurc']:.3f}{_within(method['intervals']['aurc'], '.3f')}. Lower is better."
    )
    sentences += seed_sentences(metrics)[:1] + _rival_sentences(metrics, name)
    if "trading" in method and not metrics["data"]["returns_demeaned"]:
        sentences.append(_trading_sentence(method["trading"], metrics["always_long"]["sharpe"]))
    return sentences


def _within(interval: list[float] | None, spec: str) -> str:
    return f" (95% interval {span(interval, spec)})" if interval else ""


def seed_sentences(metrics: Metrics) -> list[str]:
    """For each method that the seed changes, where the run had several."""
    sentences = []
    for name, method in metrics["methods"].items():
        aurcs = [row["aurc"] for row in method.get("seeds", ())]
        if len(set(aurcs)) > 1:
            sentences.append(
                f"Over {len(aurcs)} seeds, the AURC of {name} runs from {min(aurcs):.4f} to "
                f"{max(aurcs):.4f}, with a mean of {fmean(aurcs):.4f}. Its other figures are those of seed "
                f"{method['seeds'][0]['seed']}."
            )
    return sentences


def verdict(test: Metrics) -> str:
    """Of a paired test on a figure of which less is better."""
    if test["interval"] is None:
        return "too few dates to tell"
    low, high = test["interval"]
    return "better" if high < 0 else "worse" if low > 0 else "within chance"


def _rival_sentences(metrics: Metrics, name: str) -> list[str]:
    """Beside the best simple rule, the best other method, and the networks without their selector."""
    tests = {test["rival"]: test for test in comparisons_of(metrics, name) if test["figure"] == "aurc"}
    ranked = sorted(tests, key=lambda rival: metrics["methods"][rival]["aurc"])
    roles = {"confidence": "the same networks with no selector"} if name == "soft-abstain" else {}
    for role, is_rule in (("the best other method", False), ("the best simple rule", True)):
        rivals = [rival for rival in ranked if (rival in SIMPLE_RULES) == is_rule]
        roles |= {rival: role for rival in rivals[:1] if rival not in roles}
    roles.setdefault("lightgbm", "gradient boosting on the same features")
    return [
        f"Against {rival}, {role}, its AURC differs by {tests[rival]['difference']:+.4f}"
        f"{_within(tests[rival]['interval'], '+.4f')}: {verdict(tests[rival])}."
        for rival, role in roles.items()
        if rival in tests
    ]


def selection_rule(config: Config) -> str:
    if config.select == "beta":
        beta = config.model.beta
        return f"by the paper’s rule with β = {beta:g}, which is a score above {beta / (1 + beta):.3f}"
    if config.select == "risk" and config.max_risk is not None:
        over = "over a year" if config.risk_over == "year" else "in the long run"
        risk, level = 100 * config.max_risk, 100 * config.confidence_level
        return f"for a risk of at most {risk:g}% {over}, with {level:g}% confidence"
    return f"for a coverage of {100 * config.coverage:g}%"


def _threshold_cautions(metrics: Metrics, config: Config) -> list[str]:
    notes = []
    for name, method in metrics["methods"].items():
        folds = method["folds"]
        if silent := [fold for fold in folds if fold.get("abstains_because")]:
            start, reason = metrics["folds"][silent[-1]["fold"]]["start"], silent[-1]["abstains_because"]
            notes.append(
                f"No threshold meets this risk for {name} in {len(silent)} of {len(folds)} folds, so it "
                f"selects nothing there. In the fold from {start}, {reason}"
            )
        if (
            config.select == "coverage"
            and name != "majority"
            and (method["coverage"] or 0) > 2 * config.coverage
        ):
            notes.append(
                f"{name} selected {method['coverage']:.0%} of the rows, far above the target. Its scores are "
                "tied, or higher than on its held-out rows."
            )
        limit = config.max_risk if config.select == "risk" else None
        if limit and (over := [fold for fold in folds if (fold["risk"] or 0) > limit]):
            notes.append(
                f"{name} went over the risk limit in {len(over)} of {len(folds)} folds, with up to "
                f"{max(fold['risk'] for fold in over):.1%}."
            )
    return notes


def _trading_sentence(trading: Metrics, always_long: float | None) -> str:
    close, late = trading[AT_THE_CLOSE], trading[A_DAY_LATE]
    if close["sharpe"] is None or late["sharpe"] is None:
        return "It made too few trades for a Sharpe ratio."
    margin = _Z_95 * late["sharpe_error"]
    outcome = "no profit beyond chance" if late["sharpe"] <= margin else "more than chance explains"
    if late["sharpe"] > margin and always_long is not None and late["sharpe"] <= always_long + margin:
        outcome = f"above zero, but not clearly above the {always_long:.2f} of always being long"
    return (
        f"Trading the underlying on its selected days gave a net Sharpe ratio of {close['sharpe']:.2f}, an "
        f"upper bound. Filled a day late it is {late['sharpe']:.2f} ± {margin:.2f}: {outcome}."
    )


def cautions(metrics: Metrics, config: Config) -> list[str]:
    """What a reader must know before trusting the figures."""
    notes = _threshold_cautions(metrics, config)
    if config.task.vouch:
        notes.append(
            f"You vouched that {', '.join(config.task.vouch)} was known on each date, so it was not checked."
        )
    notes += _leak_cautions(metrics, config)
    if until := metrics["data"].get("scored_until"):
        notes.append(
            f"Rows after {until} are not scored: only their quickest labels are known yet, and those "
            "would mislead."
        )
    return notes if config.task.target == "label" else notes + _variance_cautions(metrics, config)


def _leak_cautions(metrics: Metrics, config: Config) -> list[str]:
    """No test of single features finds every leak, so the results are judged too."""
    base, methods, notes = metrics.get("base_risk") or 0, metrics["methods"], []
    if base < 10 * _TOO_GOOD:
        return []
    if metrics["data"].get("features") and (
        names := [x for x in methods if methods[x]["risk_at"]["0.2"] < _TOO_GOOD]
    ):
        notes.append(
            f"{names[0]} is wrong on under {_TOO_GOOD:.0%} of its best fifth of the rows. In a market, take "
            "that for a leak until you have checked your features: an entry and an exit price give a label "
            "away together."
        )
    if (
        config.task.target == "label"
        and "persistence" in methods
        and methods["persistence"]["risk_at"]["1.0"] < base / 2
    ):
        notes.append(
            "Each id’s last known label forecasts its next one well. Check that labels were really known as "
            "early as task.horizon or task.known_at says: if they overlap for longer, these figures see "
            "the future."
        )
    return notes


def _variance_cautions(metrics: Metrics, config: Config) -> list[str]:
    data, notes = metrics["data"], []
    if data["proxy"] and config.task.target != "above-implied":
        notes.append(
            "The variance is a proxy, from each day's high and low. It is noisier than a "
            "realized variance, which makes its direction easier to forecast: these risks do not carry over."
        )
    if (
        is_among(data["columns"]["variance"], ESTIMATORS[1:])
        and data["quirks"].get("stale_opens", 0) > _STALE * data["rows_read"]
    ):
        notes.append(
            "Many opens repeat the previous close, so this estimator mixes days that have a true open with "
            "days that have none. Parkinson’s, the default, uses no open."
        )
    if not data.get("is_variance", True):
        notes.append(
            "Nothing shows whether the data holds variances or volatilities. The labels are the same "
            "either way, but `level` is in the data’s own unit, and is not scored. Set data.variance_unit."
        )
    if "always_long" not in metrics:
        notes.append("The test period has no returns, so there is no P&L.")
    elif data["returns_demeaned"]:
        notes.append(
            "These returns are demeaned: each symbol's mean over the whole sample was taken out. "
            "Nobody could have earned them, so the P&L is not valid."
        )
    for quirk in ("non_positive", "missing_variance", "ties", "missing_returns"):
        if (share := data["quirks"][quirk] / data["rows_read"]) > _MANY_ROWS:
            notes.append(
                f"{QUIRKS[quirk][0]} make up {share:.0%} of the rows, enough to distort the figures."
            )
    if config.features.calendar and metrics["folds"][-1]["end"] > str(LISTED_UNTIL):
        notes.append(
            f"The Federal Reserve’s meetings are listed up to {LISTED_UNTIL}. Later ones pass for usual days."
        )
    if 2 * data["quirks"]["unknown_exchange"] > len(data["symbols"]) > 1:
        notes.append(
            "Most symbols have no known exchange, so they see each other a day late. Set data.exchange."
        )
    for name, method in metrics["methods"].items():
        if any((fill["sharpe"] or 0) > _SUSPECT_SHARPE for fill in method.get("trading", {}).values()):
            notes.append(
                f"{name} has a Sharpe ratio above {_SUSPECT_SHARPE:g}. Take that for luck or a fault "
                "until you have checked that each return ends on its row's date."
            )
    return notes
