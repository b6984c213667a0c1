"""Benchmarks on data whose informative rows are known. This package runs them, and plugins supply them."""

from volsel.benchmarks.dataset import Dataset, Split
from volsel.benchmarks.protocol import Benchmark, Mixture, Published, Source

__all__ = ["Benchmark", "Dataset", "Mixture", "Published", "Source", "Split"]
