"""What `volsel ingest` says of the loans that it read."""

import pandas as pd
import polars as pl

from volsel.data.brief import some_names, some_notes
from volsel.loans.lending_club.columns import AT_ISSUE, ISSUED, STATUS
from volsel.loans.lending_club.table import QUIRKS, LoanFacts, Loans
from volsel.loans.lending_club.values import STATUSES
from volsel.reporting.ingested import IngestResult
from volsel.reporting.notebook import Account


class IngestedLoans(IngestResult):
    """`panel` has Lending Club's own names and units, and `summary` the loans of each year by status."""

    facts: LoanFacts

    def __init__(self, loans: Loans) -> None:
        self.table, self.facts = loans.rows, loans.facts

    def summary(self) -> pd.DataFrame:
        counts = {status: (pl.col(STATUS) == status).sum() for status in STATUSES}
        years = self.table.group_by(year=pl.col(ISSUED).dt.year()).agg(loans=pl.len(), **counts)
        return years.sort("year").to_pandas().astype(int).set_index("year")

    def _account(self) -> Account:
        facts, rows = self.facts, self.table
        filled = [name for name in AT_ISSUE if name in rows.columns and rows[name].count()]
        lines = [facts["source"], f"Layout: {facts['layout']}", f"Known at issue: {', '.join(filled)}"]
        lines += [f"Ignored: {some_names(facts['ignored_columns'])}"] * bool(facts["ignored_columns"])
        total = (
            f"{facts['rows_kept']:,} loans, issued from {facts['first'][:7]} to {facts['last'][:7]}, "
            f"with their outcomes up to {facts['as_of'][:7]}."
        )
        quirks = [(facts["quirks"][key], what, rule) for key, (what, rule) in QUIRKS.items()]
        counted = [f"{count:>12,}  {what}: {rule}" for count, what, rule in quirks if count]
        return [*lines, *some_notes(facts["notes"])], self.summary(), [total, *counted]
