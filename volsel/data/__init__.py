"""Files and frames to a checked panel: readers, calendars, and one set of checks for every verb."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
