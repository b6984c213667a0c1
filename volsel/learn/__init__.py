"""Tensors in, scores out: the networks, Algorithm 1 and its rivals. It needs only torch and numpy."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
