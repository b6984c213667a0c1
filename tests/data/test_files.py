"""Limits, damaged files, and the download."""

import gzip
import hashlib
import os
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import polars as pl
import pooch
import pytest
import xlsxwriter
from typer.testing import CliRunner

import volsel
from tests.simulate import SAMPLES
from volsel import DataError, TryLaterError
from volsel.cli.main import app
from volsel.data import delimited, files, limits, symbols, tables, workbooks

TEXT = (SAMPLES / "long.csv").read_bytes()
ARCHIVE = (SAMPLES / "oxford_man_03.zip").read_bytes()
HASH = hashlib.sha256(ARCHIVE).hexdigest()


@pytest.mark.parametrize(
    ("gigabytes", "message"), [(5, "4 GB for a daily table"), (201, "200 GB for a file")]
)
def test_a_huge_file_is_refused_without_being_read(tmp_path, gigabytes, message):
    (tmp_path / "rv.csv").write_bytes(TEXT * 400)
    os.truncate(tmp_path / "rv.csv", gigabytes * 10**9)
    with pytest.raises(DataError, match=f"limit of {message}"):
        volsel.ingest(tmp_path / "rv.csv")


@pytest.mark.parametrize("name", ["rv.zip", "rv.csv.gz", "wide.xlsx"])
def test_it_is_the_unpacked_size_that_counts(tmp_path, monkeypatch, name):
    with zipfile.ZipFile(tmp_path / "rv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rv.csv", TEXT * 9)
    (tmp_path / "rv.csv.gz").write_bytes(gzip.compress(TEXT * 9))
    (tmp_path / "wide.xlsx").write_bytes((SAMPLES / "wide.xlsx").read_bytes())
    for module, limit in (
        (files, "LARGEST_TABLE"),
        (tables, "LARGEST_TABLE"),
        (workbooks, "LARGEST_WORKBOOK"),
    ):
        monkeypatch.setattr(module, limit, 15_000)
    assert (tmp_path / name).stat().st_size < 15_000
    with pytest.raises(DataError, match=r"larger than the limit .*unpacked"):
        volsel.ingest(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rv.zip", ARCHIVE[:500], "cannot be read"),
        ("rv.zip", ARCHIVE[:300] + b"damage" + ARCHIVE[306:], "cannot be read"),
        ("rv.csv.gz", gzip.compress(TEXT)[:500], "cannot be read"),
        ("rv.xlsx", TEXT, "not a readable workbook"),
        ("rv.xlsx", ARCHIVE, "not a readable workbook"),
        ("rv.csv", ARCHIVE, "a zip archive"),
        ("rv.csv", (SAMPLES / "wide.xlsx").read_bytes(), r"it is a workbook.*\.xlsx"),
        ("rv.csv", gzip.compress(TEXT), r"gzip.*\.gz"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        volsel.ingest(tmp_path / name)


@pytest.mark.parametrize("shape", ["long", "wide"])
@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet", "xlsx", "pandas", "polars"])
@pytest.mark.parametrize("what", ["columns", "symbols", "rows", "cells"])
def test_a_table_reads_at_each_limit_and_is_refused_past_it(tmp_path, monkeypatch, shape, kind, what):
    frame = pd.read_csv(SAMPLES / "long.csv")[["date", "symbol", "rv"]]
    if shape == "wide":
        frame = frame.pivot(index="date", columns="symbol", values="rv").reset_index()
    source = {"pandas": frame, "polars": pl.from_pandas(frame)}.get(kind, tmp_path / f"rv.{kind}")
    if kind not in ("pandas", "polars"):
        {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(kind, frame.to_csv)(source, index=False)
    module, count = {
        "columns": (limits, 3),
        "symbols": (symbols, 2),
        "rows": (tables, 80),
        "cells": (tables, 240),
    }[what]
    monkeypatch.setattr(module, f"MOST_{what.upper()}", count)
    assert len(volsel.ingest(source).panel) == 80
    monkeypatch.setattr(module, f"MOST_{what.upper()}", count - 1)
    with pytest.raises(DataError, match=f"more than the limit of {count - 1} {what}"):
        volsel.ingest(source)


def test_the_limits_lie_above_what_users_bring():
    assert min(limits.MOST_COLUMNS, limits.LONGEST_LINE / 25) > 1 + 5000 * 6
    assert min(limits.MOST_ROWS, limits.MOST_CELLS / 15) > 5000 * 252 * 20 > 20_000_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"date,rv\n" + b"1" * 6_000_000, "line 2: .* limit of 4,000,000 characters"),
        (b"date" + b",A" * 100_000 + b"\n2020-01-02" + b",1" * 100_000, "limit of 50,000 columns"),
        (TEXT + b"\n" * 1001 + TEXT, "after line 81, more than the limit of 1,000 lines hold no data"),
    ],
    ids=["line", "columns", "gap"],
)
def test_a_small_gzip_of_an_endless_table_is_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(delimited, "LONGEST_GAP", 1000)
    (tmp_path / "rv.csv.gz").write_bytes(gzip.compress(text))
    with pytest.raises(DataError, match=message):
        volsel.ingest(tmp_path / "rv.csv.gz")


def workbook_with(path, *strays):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate(TEXT.decode().splitlines()):
            sheet.write_row(number, 0, line.split(","))
        for cell in strays:
            sheet.write(cell, "x")
    return path


def test_a_stray_cell_in_a_workbooks_last_corner_changes_nothing(tmp_path):
    found = volsel.ingest(workbook_with(tmp_path / "rv.xlsx", "XFD1048576"))  # 17,000 million cells
    pd.testing.assert_frame_equal(found.panel, volsel.ingest(SAMPLES / "long.csv").panel)


def test_a_vast_and_empty_worksheet_is_refused_with_its_extent(tmp_path):
    with pytest.raises(DataError, match=r"column XFD and row 1,048,576\. Delete any stray cells"):
        volsel.ingest(workbook_with(tmp_path / "rv.xlsx", "A1048576", "XFD1048576"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SAMPLES)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}/oxford_man_03.zip"
        yield server
        server.shutdown()


def test_the_archive_is_fetched_once_and_then_needs_no_network(server, tmp_path):
    done = CliRunner().invoke(
        app, ["download", "--url", server.url, "--sha256", HASH, "--folder", str(tmp_path)]
    )
    server.shutdown()
    server.server_close()
    path = volsel.download(folder=tmp_path, url=server.url, sha256=HASH)
    assert done.stdout == f"{path}\n"
    assert len(volsel.ingest(path).panel) == 80


def test_a_file_with_another_hash_is_not_kept_and_a_damaged_copy_is_fetched_again(server, tmp_path):
    with pytest.raises(DataError, match="SHA-256 is not f620ad53"):
        volsel.download(folder=tmp_path, url=server.url)
    assert not list(tmp_path.iterdir())
    fetch = partial(volsel.download, folder=tmp_path, url=server.url, sha256=HASH)
    fetch().write_bytes(b"cut")
    assert fetch().read_bytes() == ARCHIVE


def test_with_no_server_or_no_file_it_says_how_to_supply_one(server, tmp_path):
    with pytest.raises(TryLaterError, match=f"HTTP 404.*save it as {tmp_path}"):
        volsel.download(folder=tmp_path, url=f"{server.url}.gone")
    server.shutdown()
    server.server_close()
    with pytest.raises(TryLaterError, match="give any copy to volsel ingest"):
        volsel.download(folder=tmp_path, url=server.url)


@pytest.mark.parametrize("name", ["data\\AAPL.csv", "data/AAPL.CSV.GZ"])
def test_a_symbol_is_named_after_its_file_however_the_archive_spells_it(name, tmp_path):
    text = (SAMPLES / "yahoo.csv").read_bytes()
    with zipfile.ZipFile(tmp_path / "prices.zip", "w") as archive:
        archive.writestr(name, gzip.compress(text) if name.endswith("GZ") else text)
    assert list(volsel.ingest(tmp_path / "prices.zip").summary().index) == ["AAPL"]


def test_a_download_prints_nothing(server, tmp_path, monkeypatch):
    logged = []
    monkeypatch.setattr(pooch.get_logger().handlers[0], "emit", logged.append)
    volsel.download(folder=tmp_path, url=server.url, sha256=HASH)
    assert (logged, pooch.get_logger().disabled) == ([], False)
