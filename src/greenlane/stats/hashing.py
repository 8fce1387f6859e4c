"""Random numbers as a fixed function of their inputs, so that any later version repeats them."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from greenlane.stats.arrays import Ints

Words = NDArray[np.uint64]

# SplitMix64's constants. Each round of its output function is a shift and a factor.
INCREMENT = 0x9E3779B97F4A7C15
ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
LAST_SHIFT = 31


def digest(text: str) -> int:
    """Return the first 64 bits of the text's SHA-256."""
    return int(digests([text])[0])


def digests(texts: Iterable[str]) -> Words:
    found = b"".join([hashlib.sha256(text.encode(errors="replace")).digest() for text in texts])
    return np.frombuffer(found, ">u8")[::4].astype(np.uint64)


def scramble(values: Ints, salt: int) -> Words:
    """Return the outputs of SplitMix64 at the positions `values`, from the state `salt`."""
    state: Words = values.astype(np.uint64)
    state *= INCREMENT
    state += salt % 2**64
    return _mix(state)


def combine(start: int, *parts: Words) -> Words:
    """Fold the parts into one hash for each row, with a step of SplitMix64 after each."""
    state = np.full(len(parts[0]), start, np.uint64)
    for part in parts:
        state = _mix((state ^ part) + INCREMENT)
    return state


def derive(salt: int, purpose: int) -> int:
    """Return a salt for one purpose, unrelated to those for others."""
    return int(scramble(np.array([purpose]), salt)[0])


def _mix(state: Words) -> Words:
    """Apply SplitMix64's output function in place."""
    for shift, factor in ROUNDS:
        state ^= state >> shift
        state *= factor
    state ^= state >> LAST_SHIFT
    return state
