"""From scores to probabilities and thresholds, on rows that were held out."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
