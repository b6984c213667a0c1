"""How a result shows itself in a notebook."""

from collections.abc import Iterable

import pandas as pd
from markupsafe import escape

Account = tuple[list[str], pd.DataFrame, list[str]]
"""Sentences, a table, and more sentences."""

NO_VALUE = "–"
_MOST_ROWS = 60


def as_html(table: pd.DataFrame, before: Iterable[str] = (), after: Iterable[str] = ()) -> str:
    """A table between sentences. A user's text stays text, and no pair of dollars becomes a formula."""
    html = table.to_html(max_rows=_MOST_ROWS, float_format=_figure, na_rep=NO_VALUE, border=0)
    above, below = ("".join(f"<p>{escape(line)}</p>" for line in lines if line) for lines in (before, after))
    return f'<div class="tex2jax_ignore mathjax_ignore">{above}{html}{below}</div>'


def _figure(value: float) -> str:
    return f"{value:.3f}" if abs(value) >= 0.01 or not value else f"{value:.2g}"
