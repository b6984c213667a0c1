"""Samples, and the sets of features in them. Each looks only backwards."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
