"""The daily job: a model of a series, its signals, and the monitor."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
