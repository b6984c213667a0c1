"""Loan files as they are downloaded, resaved and damaged."""

import datetime as dt
import gzip
import io
import zipfile

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import volsel
from data.simulate_loans import as_downloaded, loans
from tests.conftest import real_data
from tests.simulate import SAMPLES, panel
from volsel import ConfigError, DataError, UsageError
from volsel.loans.lending_club import table as table_module
from volsel.loans.lending_club.columns import AT_ISSUE, feature_columns

ROWS = loans(60, "2014-01", "2015-12", as_of="2019-03")
PLAIN = ROWS.drop("true_risk")
MONTHS = ["issue_d", "last_pymnt_d", "last_credit_pull_d", "earliest_cr_line"]


def read(source, **settings):
    return volsel.ingest(source, settings=settings).table


@pytest.fixture(scope="module")
def clean():
    return read(PLAIN)


def saved(tmp_path, content, name="loans.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def respelt(pattern):
    return PLAIN.with_columns(pl.col(MONTHS).str.to_date("%b-%Y").dt.strftime(pattern))


def as_a_spreadsheet_writes(month):
    date = dt.datetime.strptime(month, "%b-%Y")
    return f"{date.year - 2000}-{date:%b}" if date.year > 2000 else f"{date:%b-%y}"


def test_the_values_are_those_written(clean):
    given, row = PLAIN.row(0, named=True), clean.filter(id="1").row(0, named=True)
    assert (row["term"], f"{row['int_rate']}%") == (int(given["term"].split()[0]), given["int_rate"])
    assert [f"{row[name]:%b-%Y}" for name in ("issue_d", "earliest_cr_line")] == [
        given["issue_d"],
        given["earliest_cr_line"],
    ]
    assert set(clean["emp_length"]) == {0, 1, 4, 10, None}
    assert set(clean["outcomes_as_of"]) == {dt.date(2019, 3, 1)}
    assert {"desc", "emp_title", "zip_code", "last_fico_range_high"}.isdisjoint(clean.columns)


def kaggle():
    rows = PLAIN.with_columns(pl.col("int_rate", "revol_util").str.strip_suffix("%"))
    total = "Total amount funded in policy code 1: 6417608175" + "," * (rows.width - 1) + "\n"
    return rows.head(30).write_csv() + total + rows.slice(30).write_csv(include_header=False) + total


def grouped(mark):
    point = "," if mark == "." else "."
    return PLAIN.with_columns(
        pl.col("loan_amnt", "annual_inc").map_elements(lambda x: f"{x:,.0f}".replace(",", mark), pl.String),
        pl.col("int_rate", "revol_util").str.replace(".", point, literal=True),
    )


SPELLINGS = {
    "download": lambda: as_downloaded(ROWS),
    "kaggle": kaggle,
    "windows": lambda: b"\xef\xbb\xbf" + as_downloaded(ROWS).replace("\n", "\r\n").encode(),
    "cp1252": lambda: PLAIN.write_csv().encode("cp1252"),
    "utf-16": lambda: PLAIN.write_csv(separator="\t").encode("utf-16"),
    "decimal commas": lambda: PLAIN.with_columns(
        pl.col("int_rate", "revol_util").str.replace(".", ",", literal=True)
    ).write_csv(separator=";", decimal_comma=True),
    "resaved": lambda: (
        PLAIN.with_columns(pl.col(MONTHS).map_elements(as_a_spreadsheet_writes, pl.String)).write_csv()
        + ("," * (PLAIN.width - 1) + "\n") * 3
    ),
    "two-digit years": lambda: respelt("%b-%y").write_csv(),
    "month first": lambda: respelt("%-m/%-d/%Y").write_csv(),
    "day first": lambda: respelt("%d/%m/%Y").write_csv(),
    "year and month": lambda: respelt("%Y-%m").write_csv(),
    "thousands points": lambda: grouped(".").write_csv(separator=";", decimal_comma=True),
    "thousands commas": lambda: grouped(",").with_columns(loan_amnt="$" + pl.col("loan_amnt")).write_csv(),
    "other units": lambda: PLAIN.with_columns(
        dti=pl.format("{}%", "dti"), revol_util=pl.col("revol_util").str.strip_suffix("%").cast(float) / 100
    ).write_csv(),
    "marks for missing": lambda: pd.read_csv(io.StringIO(kaggle())).to_csv(na_rep="NA"),
    "a row of sums": lambda: PLAIN.write_csv() + "Total,900,900" + "," * (PLAIN.width - 3) + "\n",
    "accents in a footer": lambda: f"A\ftitle\n{PLAIN.write_csv()}Total é\n".encode("cp1252"),
    "upper case": lambda: PLAIN.write_csv().upper(),
    "appended": lambda: PLAIN.head(40).write_csv() + "\n" + PLAIN.slice(20).write_csv(),
    "shuffled": lambda: PLAIN.sample(fraction=1, shuffle=True, seed=0).write_csv(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_clean_table(name, clean, tmp_path):
    assert_frame_equal(read(saved(tmp_path, SPELLINGS[name]())), clean)


def test_each_container_gives_the_clean_table(clean, tmp_path):
    text = kaggle().encode()
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("accepted.csv.gz", gzip.compress(text))
        archive.writestr("accepted.csv/Accepted.csv", text)
        archive.writestr("rejected.csv", "Amount Requested,Application Date\n1000,2015-01-02\n")
    # A workbook holds dates as dates, and percentages as fractions.
    PLAIN.with_columns(
        pl.col(MONTHS).str.to_date("%b-%Y"),
        pl.col("int_rate", "revol_util").str.strip_suffix("%").cast(pl.Float64) / 100,
    ).write_excel(tmp_path / "loans.xlsx")
    PLAIN.write_parquet(tmp_path / "loans.parquet")
    volsel.ingest(PLAIN, out=tmp_path / "ingested.parquet")
    saved(tmp_path, gzip.compress(text), "loans.csv.gz")
    for path in tmp_path.iterdir():
        assert_frame_equal(read(path), clean)
    assert len(volsel.ingest(tmp_path / "archive.zip").facts["notes"]) == 2
    assert_frame_equal(read(pd.read_csv(tmp_path / "loans.csv.gz")), clean)


def test_loans_with_no_id_are_named_by_their_row(tmp_path):
    table = read(saved(tmp_path, as_downloaded(ROWS.with_columns(id=None))))
    assert table.filter(id="row 3")["total_pymnt"].item() == ROWS["total_pymnt"][0]
    assert table.filter(id="row 65")["total_pymnt"].item() == ROWS["total_pymnt"][-1]  # below the divider


def with_cell(name, value):
    return PLAIN.with_columns(PLAIN[name].cast(pl.String).scatter(4, value)).write_csv()


ONE_LINE_EACH = PLAIN.with_columns(desc=pl.lit("private words"), emp_title=pl.lit("private")).write_csv()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell("loan_status", "Sold"), "row 6: loan_status 'Sold' is no status"),
        (with_cell("loan_status", ""), "row 6: loan_status '' is empty"),
        (with_cell("issue_d", "Q4"), "row 6: issue_d 'Q4' is no month"),
        (with_cell("term", "soon"), "row 6: term 'soon' is no term"),
        (with_cell("annual_inc", "a lot"), "row 6: annual_inc 'a lot' is not a number"),
        (with_cell("annual_inc", "inf"), "row 6: annual_inc 'inf' is not finite"),
        (with_cell("int_rate", "1065"), "row 6: int_rate '1065' is no interest rate"),
        (with_cell("purpose", "private words " * 9), "row 6: purpose '…' is too long"),
        (with_cell("id", "1"), "'1' has two rows that differ: row 2 and row 6"),
        (ONE_LINE_EACH[:-30], r"row 61: \d+ fields, where the header has 27"),
        (
            ONE_LINE_EACH.replace("private words", '"private', 1).replace("words", 'words"', 1),
            "row 2: a quote",
        ),
        (with_cell("emp_length", "private clinic"), "row 6: emp_length '…' is no length"),
        (with_cell("loan_amnt", "10.000"), "row 6: loan_amnt '10.000' is far less than one installment"),
        (ONE_LINE_EACH.partition("\n")[2], "no header"),
        (ONE_LINE_EACH.replace(",720\n", ',"720\n', 1), "a quote opens"),
        (
            ONE_LINE_EACH + ONE_LINE_EACH.replace("total_pymnt,recoveries", "recoveries,total_pymnt"),
            "row 62.*second header",
        ),
        (ONE_LINE_EACH + "61" + "," * 26, "row 62: term '' is empty"),
        (PLAIN.drop("loan_status").write_csv(), "no loan_status column.*volsel score"),
        (PLAIN.head(0).write_csv(), "holds no loan"),
        (respelt("2025-%m-15").write_csv(), "15th of December"),
    ],
    ids=range(20),
)
def test_a_bad_file_is_refused_with_its_cause_and_no_free_text(content, message, tmp_path):
    with pytest.raises(DataError, match=message) as refusal:
        read(saved(tmp_path, content))
    assert "private" not in str(refusal.value)


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(table_module, "MOST_ROWS", 50)
    with pytest.raises(DataError, match="limit of 50 rows"):
        read(PLAIN)


def test_the_date_of_a_file_survives_a_mistyped_year_and_can_be_stated(tmp_path):
    mistyped = saved(tmp_path, with_cell("last_credit_pull_d", "Mar-2091"))
    assert set(read(mistyped)["outcomes_as_of"]) == {dt.date(2019, 3, 1)}
    undated = PLAIN.drop("last_pymnt_d", "last_credit_pull_d")
    assert set(read(undated)["outcomes_as_of"]) == {dt.date(2015, 12, 1)}
    assert set(read(undated, **{"loans.as_of": "2019-03-20"})["outcomes_as_of"]) == {dt.date(2019, 3, 1)}
    with pytest.raises(DataError, match="issued later"):
        read(undated, **{"loans.as_of": "2015-01-01"})


def test_a_mistyped_issue_or_a_pasted_download_makes_no_young_loan_look_old(tmp_path):
    assert read(saved(tmp_path, with_cell("issue_d", "Dec-2028")))["outcomes_as_of"].max() == dt.date(
        2019, 3, 1
    )
    older = loans(400, "2013-01", "2013-12", as_of="2014-07", seed=1)
    table = read(pl.concat([older.filter(pl.col("loan_status") != "Current"), older.head(250), ROWS]))
    assert table.filter(pl.col("issue_d").dt.year() == 2013)["outcomes_as_of"].max() <= dt.date(2014, 8, 1)
    with pytest.raises(DataError, match="running loans last paid in Jul 2014"):
        read(older, **{"loans.as_of": "2026-01"})


def test_every_file_of_a_folder_is_read_and_each_loan_once_even_with_no_id(tmp_path):
    unnamed = PLAIN.with_columns(id=None)
    unnamed.head(20).write_csv(tmp_path / "loans.csv")
    for name, rows in (
        ("a.zip", unnamed.head(40)),
        ("b.zip", unnamed.slice(40).rename({"revol_util": "util"})),
    ):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("loans.csv", rows.write_csv())
    facts = volsel.ingest(tmp_path).facts
    assert (facts["rows_kept"], facts["quirks"]["repeated"]) == (60, 20)
    assert "lacks 'revol_util'" in facts["notes"][0]
    assert read([read(unnamed.head(30)), read(unnamed.slice(30))]).height == 60


def test_a_rate_with_a_percent_sign_is_never_a_share(tmp_path):
    assert read(saved(tmp_path, with_cell("int_rate", "0.9%"))).filter(id="5")["int_rate"].item() == 0.9


def test_a_capped_rate_with_no_loan_like_it_is_unknown_and_the_best_grade_keeps_its_own():
    table = read(PLAIN.head(2).with_columns(sub_grade=pl.Series(["A1", "E3"]), int_rate=6.0))
    assert dict(table.select("sub_grade", "int_rate").rows()) == {"A1": 6.0, "E3": None}


def test_a_variance_with_a_term_and_a_rate_beside_it_is_no_loan():
    assert "rv" in read(panel().assign(term=3, grade="A", int_rate=5.0)).columns


def test_ingest_does_not_overwrite_a_parquet_file_of_loans(tmp_path):
    PLAIN.write_parquet(tmp_path / "mine.parquet")
    with pytest.raises(UsageError, match="overwritten"):
        volsel.ingest(PLAIN, out=tmp_path / "mine.parquet")


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("Last FICO range high", "only after"),
        ("total_pymnt_inv", "only after"),
        ("zip_code", "addresses"),
        ("desc", "free text"),
        ("anual_inc", "closest is 'annual_inc'"),
    ],
)
def test_only_columns_known_at_issue_can_be_asked_for(name, why):
    with pytest.raises(ConfigError, match=why):
        volsel.backtest(PLAIN, settings={"loans.features": ["dti", name]})


def test_the_sample_file_is_what_its_script_writes():
    assert (SAMPLES / "loans.csv").read_text(encoding="utf-8") == as_downloaded(loans(1500))


def test_every_real_column_is_allowed_or_refused_by_its_role():
    roles = pl.read_csv(real_data("lending_club") / "column_roles.csv")
    assert set(roles.filter(role="origination")["column"]) == {*AT_ISSUE, "issue_d", "addr_state"}
    for name, role in roles.filter(pl.col("role") != "origination").rows():
        with pytest.raises(ConfigError, match="only after" if role[0] in "ao" else "reach no model"):
            feature_columns([name])


@pytest.mark.parametrize(
    ("name", "span", "statuses"),
    [
        ("loans_2007_2011.parquet", "2007-06 2011-12 2017-11", [36104, 6431, 0, 0]),
        ("loans_2014_resolved.parquet", "2014-01 2014-12 2015-07", [32658, 5941, 0, 0]),
        ("loans_2007_2018_resolved_sample.parquet", "2007-07 2018-12 2018-11", [7960, 2040, 0, 0]),
        ("accepted_2007_2018_sample.csv", "2007-11 2018-12 2019-03", [980, 243, 26, 751]),
        ("accepted_2015_excel_resaved.csv", "2015-12 2015-12 2019-03", [509, 100, 5, 85]),
        ("LoanStats3a_layout_reconstructed.csv", "2007-08 2011-12 2017-10", [418, 82, 0, 0]),
    ],
)
def test_each_real_file_is_read(name, span, statuses):
    facts = volsel.ingest(real_data("lending_club") / name).facts
    assert " ".join(facts[key][:7] for key in ("first", "last", "as_of")) == span
    assert list(facts["statuses"].values()) == statuses


def test_the_real_download_agrees_with_the_same_loans_in_parquet():
    folder = real_data("lending_club")
    few = read(folder / "LoanStats3a_layout_reconstructed.csv").drop("outcomes_as_of")
    same = pl.read_parquet(folder / "loans_2007_2011.parquet").filter(
        pl.col("id").cast(pl.String).is_in(few["id"].to_list())
    )
    assert_frame_equal(few, read(same).select(few.columns))


def test_a_setting_names_the_columns_of_loans_with_no_header(tmp_path):
    header, _, rows = ONE_LINE_EACH.partition("\n")
    whole = volsel.ingest(saved(tmp_path, ONE_LINE_EACH)).table
    assert volsel.ingest(saved(tmp_path, rows), settings={"data.header": header}).table.equals(whole)
