"""Which images are copies of each other, but for a shift, an annotation or a little noise."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import connected_components

from volsel.stats.arrays import Indices

THUMBNAIL = 32  # pixels
_ALIKE = 0.92  # a correlation. At 0.9, unrelated ultrasound scans chain up
_ALIKE_IN_DETAIL, _BLUR, _SHIFT = 0.6, 1.5, 3  # that of what a blur removes, at the best shift


def near_duplicates(thumbnails: NDArray[np.uint8]) -> Indices:
    """A group for each image. Any chain of likenesses joins two, whatever their classes."""
    pixels = thumbnails.astype(np.float32)
    alike = _unit(pixels) @ _unit(pixels).T > _ALIKE
    detail, side = pixels - gaussian_filter(pixels, (0, _BLUR, _BLUR)), THUMBNAIL - 2 * _SHIFT
    middle = _unit(detail[:, _SHIFT:-_SHIFT, _SHIFT:-_SHIFT])
    for y, x in itertools.product(range(2 * _SHIFT + 1), repeat=2):
        alike |= middle @ _unit(detail[:, y : y + side, x : x + side]).T > _ALIKE_IN_DETAIL
    return np.asarray(connected_components(alike, directed=False)[1], np.intp)


def _unit(images: NDArray[Any]) -> NDArray[np.float32]:
    """Rows whose products are correlations."""
    rows = images.reshape(len(images), -1)
    rows = rows - rows.mean(1, keepdims=True)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1), np.float32)
