"""What `volsel ingest` says of the loans that it read."""

import pandas as pd
import polars as pl

from volsel.ingest.brief import some_names, some_notes
from volsel.ingest.lending_club.columns import AT_ISSUE, ISSUED, STATUS
from volsel.ingest.lending_club.table import QUIRKS, Loans
from volsel.ingest.lending_club.values import STATUSES
from volsel.notebook import Account


def loans_by_year(loans: Loans) -> pd.DataFrame:
    counts = {status: (pl.col(STATUS) == status).sum() for status in STATUSES}
    years = loans.rows.group_by(year=pl.col(ISSUED).dt.year()).agg(loans=pl.len(), **counts)
    return years.sort("year").to_pandas().astype(int).set_index("year")


def describe_loans(loans: Loans) -> Account:
    facts, rows = loans.facts, loans.rows
    filled = [name for name in AT_ISSUE if name in rows.columns and rows[name].count()]
    lines = [facts["source"], f"Layout: {facts['layout']}", f"Known at issue: {', '.join(filled)}"]
    lines += [f"Ignored: {some_names(facts['ignored_columns'])}"] * bool(facts["ignored_columns"])
    total = (
        f"{facts['rows_kept']:,} loans, issued from {facts['first'][:7]} to {facts['last'][:7]}, with their "
        f"outcomes up to {facts['as_of'][:7]}."
    )
    quirks = [(facts["quirks"][key], what, rule) for key, (what, rule) in QUIRKS.items()]
    counted = [f"{count:>12,}  {what}: {rule}" for count, what, rule in quirks if count]
    return [*lines, *some_notes(facts["notes"])], loans_by_year(loans), [total, *counted]
