"""Plain sentences about a run, computed from its metrics."""

from volsel.methods.registry import SIMPLE_RULES
from volsel.report.tables import QUIRKS, Metrics
from volsel.trading.ledger import A_DAY_LATE, AT_THE_CLOSE

_SUSPECT_SHARPE = 2.0
_MANY_ROWS = 0.02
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
            f"wrong on {method['risk']:.1%} of those, against {overall:.1%} on all rows."
        ]
    if rules := [rule for rule in metrics["methods"] if rule in SIMPLE_RULES and rule != name]:
        best = min(rules, key=lambda rule: metrics["methods"][rule]["aurc"])
        sentences.append(
            f"Its AURC is {method['aurc']:.3f}, and lower is better. The best simple rule beside it, {best}, "
            f"has {metrics['methods'][best]['aurc']:.3f}. The difference is not tested against chance."
        )
    if "trading" in method and not metrics["data"]["returns_demeaned"]:
        sentences.append(_trading_sentence(method["trading"]))
    return sentences


def _trading_sentence(trading: Metrics) -> str:
    close, late = trading[AT_THE_CLOSE], trading[A_DAY_LATE]
    if close["sharpe"] is None or late["sharpe"] is None:
        return "It made too few trades for a Sharpe ratio."
    margin = _Z_95 * late["sharpe_error"]
    verdict = "no profit beyond chance" if late["sharpe"] <= margin else "more than chance explains"
    return (
        f"Trading its selected days gave a net Sharpe ratio of {close['sharpe']:.2f}, an upper bound. "
        f"Filled a day late it is {late['sharpe']:.2f} ± {margin:.2f}: {verdict}."
    )


def cautions(metrics: Metrics) -> list[str]:
    """What a reader must know before trusting the figures."""
    data, notes = metrics["data"], []
    if data["proxy"]:
        notes.append(
            "The variance is a proxy, from each day's high and low (Parkinson). It is noisier than a "
            "realized variance, which makes its direction easier to forecast: these risks do not carry over."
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
    if 2 * data["quirks"]["unknown_exchange"] > len(data["symbols"]) > 1:
        notes.append("Most symbols have no known exchange, so they see no other market. Set data.exchange.")
    for name, method in metrics["methods"].items():
        if any((fill["sharpe"] or 0) > _SUSPECT_SHARPE for fill in method.get("trading", {}).values()):
            notes.append(
                f"{name} has a Sharpe ratio above {_SUSPECT_SHARPE:g}. Take that for luck or a fault "
                "until you have checked that each return ends on its row's date."
            )
    return notes
