"""Imputation, scaling and the lists of categories, as fitted on one fold's loans."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volsel.loans.samples import LoanSamples

_LIMIT = 4.0  # standard deviations
_FEWEST = 20  # loans that must have a value, a gap or a word, for it to count


@dataclass(frozen=True)
class Encoder:
    """Standardised numbers, with the mean for a missing one; then flags for gaps, and for words.

    A column that these loans lack is left out, and a word that they lack sets no flag.
    """

    numbers: tuple[str, ...]
    mean: NDArray[np.float32]
    spread: NDArray[np.float32]
    gaps: tuple[str, ...]
    words: tuple[tuple[str, str], ...]

    @classmethod
    def fit(cls, loans: LoanSamples) -> "Encoder":
        moments, gaps, words = {}, dict[bytes, str](), list[tuple[str, str]]()
        for name, column in zip(loans.feature_names, loans.features.T, strict=True):
            values = column[~(missing := np.isnan(column))].astype(np.float64)
            if name in loans.categories:
                counts = zip(loans.categories[name], np.bincount(values.astype(int)), strict=False)
                words += [(name, word) for word, count in counts if _FEWEST <= count <= len(loans) - _FEWEST]
            elif len(values) >= _FEWEST:
                # Or a few mistyped values would shrink all the others to nothing.
                values = values.clip(*np.quantile(values, [0.002, 0.998], method="nearest"))
                if np.ptp(values):
                    moments[name] = values.mean(), values.std()
                if missing.sum() >= _FEWEST:  # columns that came in together share one flag
                    gaps.setdefault(np.packbits(missing).tobytes(), name)
        mean, spread = np.array(list(moments.values()), np.float32).reshape(-1, 2).T
        return cls(tuple(moments), mean, spread, tuple(gaps.values()), tuple(words))

    @property
    def names(self) -> tuple[str, ...]:
        flags = [f"{name} is missing" for name in self.gaps] + [" = ".join(pair) for pair in self.words]
        return (*self.numbers, *flags)

    @property
    def reads(self) -> list[str]:
        """The features that it needs."""
        return list(dict.fromkeys([*self.numbers, *self.gaps, *(name for name, _ in self.words)]))

    def encode(self, loans: LoanSamples) -> NDArray[np.float32]:
        """With one more column at the end, which is left for the hazard's forecast."""
        columns = dict(zip(loans.feature_names, loans.features.T, strict=True))
        empty = np.full(len(loans), np.nan, np.float32)
        encoded = np.zeros((len(loans), len(self.names) + 1), "f")
        places = iter(encoded.T)
        for name, mean, spread in zip(self.numbers, self.mean, self.spread, strict=True):
            next(places)[:] = np.nan_to_num((columns.get(name, empty) - mean) / spread).clip(-_LIMIT, _LIMIT)
        for name in self.gaps:
            next(places)[:] = np.isnan(columns.get(name, empty))
        for name, word in self.words:
            known = loans.categories.get(name, ())
            next(places)[:] = word in known and columns[name] == known.index(word)
        return encoded
