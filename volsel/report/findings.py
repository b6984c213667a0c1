"""Plain sentences about a run, computed from its metrics."""

import datetime as dt
from statistics import fmean

from volsel.choices import RULES_OF
from volsel.config import Config
from volsel.evaluate.metrics import is_flattered
from volsel.ingest.as_of import ENDS_EARLY
from volsel.ingest.columns import ESTIMATORS, is_among
from volsel.ingest.quirks import QUIRKS
from volsel.report.figures import Metrics
from volsel.report.loan_findings import loan_cautions, nothing_judged, return_sentences
from volsel.report.profit import profit_sentence, survivors_sentence
from volsel.report.tables import comparisons_of, within
from volsel.report.trading_findings import trading_cautions
from volsel.report.trading_tables import leading
from volsel.tasks.fomc import UNLISTED, misses_meetings
from volsel.tasks.persistence import label_cautions, vouched_features

_SIMPLE_RULES = {name for names in RULES_OF.values() for name in names}
_MANY_ROWS = 0.02
_UNEVEN = 0.45
_TOO_GOOD = 0.01
_STALE = 0.2
_FIRST_UNSEEN = "2016-01-01"


def headline(metrics: Metrics) -> list[str]:
    """The first method's error on its selected days, whether it beats the simple rules, and its profit."""
    name, method = next(iter(metrics["methods"].items()))
    if "loans" in metrics and not method["labelled_rows"]:
        return [nothing_judged(metrics)]
    if not method["labelled_rows"]:
        return ["No test row has a label yet, so there is no risk to report.", *trading_sentences(metrics)]
    one, many, rows = (
        ("loan", "loans", "loans") if "loans" in metrics else ("labelled row", "labelled rows", "rows")
    )
    overall = method["risk_at"]["1.0"]
    if method["risk"] is None:
        error = f"{name} selected no {one}. On all {rows} it was wrong {overall:.1%} of the time."
    else:
        error = (
            f"{name} selected {method['coverage']:.1%} of {method['labelled_rows']:,} {many}, and was "
            f"wrong on {method['risk']:.1%} of those{within(method['intervals']['risk'], '.1%')}, against "
            f"{overall:.1%} on all {rows}."
        )
    if (base := metrics.get("base_risk")) is not None and base < _UNEVEN:
        error += f" Always forecasting the commonest class would have been wrong on {base:.1%} of all {rows}."
    if "loans" in metrics:
        return [error, *_loan_rule_sentences(metrics, name), *return_sentences(metrics, name)]
    return [error, _rule_sentence(metrics, name), *trading_sentences(metrics)]


def trading_sentences(metrics: Metrics) -> list[str]:
    return [*data_sentences(metrics), *map(profit_sentence, leading(metrics))]


def data_sentences(metrics: Metrics) -> list[str]:
    """What bears on every profit. Each is a finding, and a caution too."""
    return list(filter(None, (survivors_sentence(metrics), metrics["data"].get("pnl_withheld"))))


def _aurc_tests(metrics: Metrics, name: str) -> dict[str, Metrics]:
    """By rival, from the best."""
    tests = [test for test in comparisons_of(metrics, name) if test["figure"] == "aurc"]
    return {test["rival"]: test for test in sorted(tests, key=lambda test: -test["difference"])}


def _rule_sentence(metrics: Metrics, name: str) -> str:
    tests, other = _aurc_tests(metrics, name), "other " * (name in _SIMPLE_RULES)
    if not (rules := [rival for rival in tests if rival in _SIMPLE_RULES]):
        return f"The run holds no {other}simple rule, so nothing here shows whether it beats one."
    return _test_sentence(metrics, tests[rules[0]], f"the best {other}simple rule, {rules[0]}")


def _loan_rule_sentences(metrics: Metrics, name: str) -> list[str]:
    """The grade is the bar. The hazard is the start of every other method."""
    if name == "grade":
        return []
    tests = _aurc_tests(metrics, name)
    if "grade" in tests:
        sentences = [_test_sentence(metrics, tests["grade"], "Lending Club’s own grade")]
    else:
        sentences = [
            "The run does not hold grade, so nothing here shows whether it beats Lending Club’s own."
        ]
    if (test := tests.get("hazard")) and verdict(test) == "worse":
        sentences.append(f"The linear hazard model alone has a lower AURC, by {test['difference']:.4f}.")
    return sentences


def _test_sentence(metrics: Metrics, test: Metrics, rule: str) -> str:
    outcome = {
        "better": f"It beats {rule}, by more than chance explains",
        "worse": f"It loses to {rule}, by more than chance explains",
        "owed to tied scores": f"Scores tie, so the AURC cannot tell whether it beats {rule}",
        "within chance": f"It does not differ from {rule}, by more than chance explains",
    }.get(verdict(test), f"There are too few dates to tell whether it beats {rule}")
    own, its = (metrics["methods"][x]["aurc"] for x in (test["method"], test["rival"]))
    return (
        f"{outcome}. Its error rate averaged over all coverages (AURC) is {own:.3f} against {its:.3f}, a "
        f"difference of {test['difference']:+.4f}{within(test['interval'], '+.4f')}."
    )


def run_sentence(first: str, test: Metrics) -> str:
    """Of a paired test between two runs."""
    if "difference" not in test:
        why = "their questions or labels differ" if test["rows"] else "they share no labelled row"
        return f"{first} cannot be tested against {test['run']}: {why}."
    return (
        f"On the {test['rows']:,} labelled rows that they share, the AURC of {first} less that of "
        f"{test['run']} is {test['difference']:+.4f}{within(test['interval'], '+.4f')}: {verdict(test)}."
    )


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
    if test.get("owed_to_ties") and low * high > 0:
        return "owed to tied scores"
    return "better" if high < 0 else "worse" if low > 0 else "within chance"


def rival_sentences(metrics: Metrics, name: str) -> list[str]:
    """Beside the networks without their selector, the best method that is no simple rule, and LightGBM."""
    tests = _aurc_tests(metrics, name)
    roles = {"confidence": "the same networks with no selector"} if name == "soft-abstain" else {}
    for rival in [rival for rival in tests if rival not in _SIMPLE_RULES][:1]:
        roles.setdefault(rival, "the best other method")
    roles.setdefault("hazard", "the linear model that the networks correct")
    roles.setdefault("lightgbm", "gradient boosting on the same features")
    return [
        f"Against {rival}, {role}, its AURC differs by {tests[rival]['difference']:+.4f}"
        f"{within(tests[rival]['interval'], '+.4f')}: {verdict(tests[rival])}."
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
        if is_flattered(method):
            notes.append(
                f"The scores of {name} tie, which flatters its AURC of {method['aurc']:.3f}. With tied rows "
                f"entering one at a time it is {method['aurc_row_by_row']:.3f}. Compare by that, or by AUGRC."
            )
        limit = config.max_risk if config.select == "risk" else None
        if limit and (over := [fold for fold in folds if (fold["risk"] or 0) > limit]):
            notes.append(
                f"{name} went over the risk limit in {len(over)} of {len(folds)} folds, with up to "
                f"{max(fold['risk'] for fold in over):.1%}."
            )
    return notes


def cautions(metrics: Metrics, config: Config) -> list[str]:
    """What a reader must know before trusting the figures."""
    notes = _threshold_cautions(metrics, config)
    if config.on_loans:
        return loan_cautions(metrics, config) + notes
    if survivors := survivors_sentence(metrics):
        notes.append(survivors)
    if vouched := vouched_features(config.task):
        notes.append(f"You vouched that {', '.join(vouched)} was known on each date, so it was not checked.")
    notes += _leak_cautions(metrics)
    if config.task.target == "label":
        notes += label_cautions(metrics.get("label_persistence", _stored_persistence(metrics)), config.task)
    notes += [note for note in metrics["data"].get("notes", ()) if ENDS_EARLY in note]
    if until := metrics["data"].get("scored_until"):
        notes.append(
            f"Rows after {until} are not scored: only their quickest labels are known yet, and those "
            "would mislead."
        )
    return notes if config.task.target == "label" else notes + _variance_cautions(metrics, config)


def _leak_cautions(metrics: Metrics) -> list[str]:
    """No test of single features finds every leak, so the results are judged too."""
    names = [name for name, its in metrics["methods"].items() if (its["risk_at"]["0.2"] or 0) < _TOO_GOOD]
    if (metrics.get("base_risk") or 0) < 10 * _TOO_GOOD or not (metrics["data"].get("features") and names):
        return []
    return [
        f"{names[0]} is wrong on under {_TOO_GOOD:.0%} of its best fifth of the rows. In a market, take "
        "that for a leak until you have checked your features: an entry and an exit price give a label "
        "away together."
    ]


def _stored_persistence(metrics: Metrics) -> float:
    """Up to 0.9, only the method of that name shows it. Between even classes, this is Cohen's kappa."""
    base, method = metrics.get("base_risk"), metrics["methods"].get("persistence")
    return float(1 - method["risk_at"]["1.0"] / base) if base and method else 0.0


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
    for quirk in ("non_positive", "missing_variance", "unit_jumps", "wild_ranges", "ties", "missing_returns"):
        if (share := data["quirks"].get(quirk, 0) / data["rows_read"]) > _MANY_ROWS:
            notes.append(
                f"{QUIRKS[quirk][0]} make up {share:.0%} of the rows, enough to distort the figures."
            )
    if misses_meetings(config, dt.date.fromisoformat(metrics["folds"][-1]["end"])):
        notes.append(UNLISTED)
    has_index = any(row["symbol"].startswith((".", "^")) for row in data["symbols"])
    if has_index and metrics["folds"][0]["start"] < _FIRST_UNSEEN and {*config.methods} - _SIMPLE_RULES:
        notes.append(
            f"volsel’s defaults were chosen on stock indices before {_FIRST_UNSEEN}, so earlier dates "
            "flatter them a little. Test from then on, or read the figures by year."
        )
    if 2 * data["quirks"]["unknown_exchange"] > len(data["symbols"]) > 1:
        notes.append(
            "Most symbols have no known exchange, so they see each other a day late. Name each one’s own in "
            "data.exchanges, as in --set data.exchanges.N225=XTKS. Never give one exchange to symbols that "
            "close at different hours: the early ones would see the future."
        )
    return notes + trading_cautions(metrics)
