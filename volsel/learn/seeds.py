"""One rule from a key, such as the seed, a fold's start and a member, to the seed of a random stream."""

from collections.abc import Sequence

import numpy as np


def seed_of(key: Sequence[int]) -> int:
    """32 bits."""
    return int(np.random.SeedSequence(list(key)).generate_state(1)[0])
