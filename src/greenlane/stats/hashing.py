"""Random numbers as a fixed function of their inputs, so that any later version repeats them."""

import numpy as np
from numpy.typing import NDArray

from greenlane.stats.arrays import Ints

Words = NDArray[np.uint64]


def scramble(values: Ints, salt: int) -> Words:
    """Return the outputs of SplitMix64 at the positions `values`, from the state `salt`."""
    word: Words = values.astype(np.uint64)
    word *= np.uint64(0x9E3779B97F4A7C15)
    word += np.uint64(salt % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word ^= word >> np.uint64(shift)
        word *= np.uint64(factor)
    word ^= word >> np.uint64(31)
    return word


def derive(salt: int, purpose: int) -> int:
    """Return a salt for one purpose, unrelated to those for others."""
    return int(scramble(np.array([purpose]), salt)[0])
