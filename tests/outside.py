"""A method, a task and a strategy, as a user's own package would have them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

import volsel


@dataclass(frozen=True)
class Line(volsel.Model):
    weights: np.ndarray

    def predict(self, samples, rows):
        return volsel.Forecast.of(expit(4 * (last_returns(samples, rows) * self.weights).sum(axis=1)))


def last_returns(samples, rows):
    earlier = rows[:, None] - np.minimum(np.arange(40), samples.position[rows, None])
    return 100 * np.nan_to_num(samples.returns[earlier])


class Autoregression(volsel.Method):
    history = 40

    def train(self, samples, key):
        rows = np.flatnonzero(samples.labelled)
        return Line(np.linalg.lstsq(last_returns(samples, rows), samples.label[rows] - 0.5)[0])

    def load(self, parts):
        return Line(**parts)


class Rises(volsel.PanelTask):
    classes = ("falls", "rises")

    def question(self, settings):
        return "Will the price rise tomorrow?"

    def outcomes(self, rows, settings):
        return rows.select(
            label=(pl.col("ret") > 0).shift(-1).over("series"),
            known_at=pl.col("date").shift(-1).over("series"),
        )


def neutral(rows):
    """Each date's positions add up to nothing, and are sized by the last week's scores."""
    side = rows.side * rows.groupby("symbol").score.transform(lambda x: x.rolling(5, min_periods=1).mean())
    return side - side.groupby(rows.date).transform("mean")


NEUTRAL = volsel.Strategy(neutral, across_symbols=True)
