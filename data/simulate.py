"""Write this folder's sample files: one simulated market, in each layout that `volsel ingest` takes.

python data/simulate.py
"""

import zipfile
from pathlib import Path

import exchange_calendars
import numpy as np
import pandas as pd

FIELDS = ["Open", "High", "Low", "Close"]


def days() -> pd.DataFrame:
    """The truth behind the daily files: 40 sessions of two symbols, across the start of summer time.

    Each symbol pays a dividend of 1% on its 21st day, which `ret` includes and the prices do not.
    """
    dates = exchange_calendars.get_calendar("XNYS", start="2021-02-16", end="2021-04-13").sessions
    rng, frames = np.random.default_rng(7), []
    for symbol, first in (("AAA", 1250.0), ("BBB", 40.0)):
        volatility = 0.01 * np.exp(0.35 * rng.normal(size=(len(dates), 1)))
        steps = volatility * rng.normal(size=(len(dates), 79)) / np.sqrt(78)
        steps[:, 0] = 0.003 * rng.normal(size=len(dates)) + np.log(0.99) * (np.arange(len(dates)) == 20)
        path = (first * np.exp(steps.cumsum().reshape(steps.shape))).round(2)
        frame = pd.DataFrame(
            dict(zip(FIELDS, (path[:, 0], path.max(1), path.min(1), path[:, -1]), strict=True))
        )
        within = np.diff(np.log(path))
        frame["Adj Close"] = (frame.Close * np.where(frame.index < 20, 0.99, 1)).round(6)
        frames.append(
            frame.assign(
                Volume=rng.integers(10**6, 2 * 10**6, len(dates)),
                date=dates,
                symbol=symbol,
                rv=(within**2).sum(1).round(12),
                bv=(np.pi / 2 * np.abs(within[:, 1:] * within[:, :-1]).sum(1)).round(12),
                ret=np.log(frame["Adj Close"]).diff().round(9),
            )
        )
    return pd.concat(frames, ignore_index=True)


def bars() -> pd.DataFrame:
    """Five-minute bars from 04:00 to 20:00 in New York, stamped in UTC at their start, with bad ticks
    outside the session. The days are in summer time, then not, and the last is a half day."""
    rng, frames = np.random.default_rng(8), []
    for date, closes in (("2021-11-05", "16:00"), ("2021-11-08", "16:00"), ("2021-11-26", "13:00")):
        local = pd.date_range(f"{date} 04:00", f"{date} 19:55", freq="5min", tz="America/New_York")
        regular = (local.strftime("%H:%M") >= "09:30") & (local.strftime("%H:%M") < closes)
        path = (100 * np.exp(0.001 * rng.normal(size=len(local) + 1).cumsum())).round(2)
        close = np.where(regular | (rng.random(len(local)) > 0.1), path[1:], (1.07 * path[1:]).round(2))
        prices = path[:-1], np.maximum(path[:-1], close), np.minimum(path[:-1], close), close
        frame = pd.DataFrame({"Datetime": local.tz_convert("UTC"), **dict(zip(FIELDS, prices, strict=True))})
        frames.append(frame.assign(Volume=regular * rng.integers(1000, 9000, len(local)), Symbol="AAA"))
    return pd.concat(frames, ignore_index=True)


def write_variances(folder: Path, truth: pd.DataFrame) -> None:
    truth[["date", "symbol", "rv", "ret"]].to_csv(folder / "long.csv", index=False)
    wide = truth.pivot(index="date", columns="symbol")
    wide["rv"].to_csv(folder / "wide_variance.csv")
    wide["ret"].to_csv(folder / "wide_log_returns.csv")
    with pd.ExcelWriter(folder / "wide.xlsx", engine="xlsxwriter") as book:
        (100 * np.sqrt(252 * wide["rv"])).to_excel(book, sheet_name="Volatility", startrow=2)
        book.sheets["Volatility"].write(0, 0, "Simulated volatility, percent a year")
        wide["ret"].to_excel(book, sheet_name="Log returns")

    indices = truth.assign(
        Symbol=truth.symbol.map({"AAA": ".SPX", "BBB": ".DJI"}), close_price=truth["Adj Close"]
    )
    london = indices.assign(
        rv5=truth.rv,
        rk_twoscale=(1.1 * truth.rv).round(12),
        open_to_close=np.log(truth.Close / truth.Open).round(6),
    )
    london.index = pd.DatetimeIndex(truth.date).tz_localize("Europe/London").rename(None)
    text = london[["Symbol", "open_to_close", "rk_twoscale", "close_price", "rv5", "bv"]].to_csv()
    (folder / "oxford_man_03.csv").write_text(text)
    with zipfile.ZipFile(folder / "oxford_man_03.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("indices.csv"), text, zipfile.ZIP_DEFLATED)
    fields = {"rv": "rv5", "r": "open_to_close", "bv5": "bv", "closeprice": "close_price"}
    columns = {
        (f"Simulated {code}", f"Field {field}", f"{code}.{field}"): rows.set_index("date")[name]
        for code, (_, rows) in zip(("SPX2", "DJI2"), london.groupby("symbol"), strict=True)
        for field, name in fields.items()
    }
    table = pd.DataFrame(columns).reindex(pd.bdate_range(truth.date.min(), truth.date.max()))
    table.columns.names = "", "", "DateID"
    (folder / "oxford_man_02.csv").write_bytes(
        table.to_csv(date_format="%Y%m%d", lineterminator="\r").encode()
    )


def write_prices(folder: Path, truth: pd.DataFrame) -> None:
    raw = truth.rename(columns={"date": "Date", "symbol": "Ticker"}).set_index("Date")
    adjusted = raw.assign(**{name: (raw[name] * raw["Adj Close"] / raw.Close).round(6) for name in FIELDS})
    many = adjusted.pivot(columns="Ticker", values=["Close", "High", "Low", "Open", "Volume"])
    many.rename_axis(columns=["Price", "Ticker"]).to_csv(folder / "yfinance_tickers.csv")
    one = raw[raw.Ticker == "AAA"]
    flat = adjusted[adjusted.Ticker == "AAA"][[*FIELDS, "Volume"]].tz_localize("America/New_York")
    flat.assign(Dividends=12.5 * (np.arange(len(flat)) == 20), **{"Stock Splits": 0.0}).to_csv(
        folder / "yfinance_flat.csv"
    )
    one[[*FIELDS, "Adj Close", "Volume"]].to_csv(folder / "yahoo.csv")
    polish = ["Otwarcie", "Najwyzszy", "Najnizszy", "Zamkniecie", "Wolumen"]
    one[[*FIELDS, "Volume"]].to_csv(
        folder / "stooq.csv", header=polish, index_label="Data", lineterminator="\r\n"
    )
    newest = one[::-1]
    investing = (
        newest[["Close", "Open", "High", "Low"]].map("{:,.2f}".format).rename(columns={"Close": "Price"})
    )
    investing = investing.assign(
        **{
            "Vol.": (newest.Volume / 1e6).map("{:.2f}M".format),
            "Change %": one.Close.pct_change().fillna(0).map("{:.2%}".format),
        }
    )
    investing.to_csv(folder / "investing_com.csv", date_format="%m/%d/%Y", quoting=1, encoding="utf-8-sig")
    nasdaq = (
        newest[FIELDS]
        .map(" ${:.2f}".format)
        .assign(Volume=newest.Volume)
        .rename(columns={"Close": "Close/Last"})
    )
    nasdaq[["Close/Last", "Volume", "Open", "High", "Low"]].to_csv(
        folder / "nasdaq_com.csv", date_format="%m/%d/%Y"
    )


def write_series(folder: Path, dates: pd.DatetimeIndex) -> None:
    """Each value tells its own date: it rises by a step in each session."""
    steps = pd.Series(np.arange(len(dates)), dates)
    index = pd.DataFrame({name.upper(): 20 + steps / 10 + 0.5 * (name == "High") for name in FIELDS})
    index.to_csv(folder / "implied_cboe.csv", index_label="DATE", date_format="%m/%d/%Y", float_format="%.6f")
    rate = (steps / 100).reindex(pd.bdate_range(dates[0], dates[-1])).rename("DTB3")
    rate.to_csv(folder / "rate_fred.csv", index_label="DATE", na_rep=".")
    (50.0 + steps).rename("Close").to_csv(folder / "instrument.csv", index_label="Date")


if __name__ == "__main__":
    here, daily = Path(__file__).parent, days()
    write_variances(here, daily)
    write_prices(here, daily)
    write_series(here, pd.DatetimeIndex(daily.date.unique()))
    bars().to_csv(here / "bars_5m.csv", index=False)
