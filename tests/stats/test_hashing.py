import numpy as np

from greenlane.stats.hashing import combine, scramble


def splitmix64(state):
    """Return the generator's next output, in Python's integers."""
    z = (state + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def test_scramble_gives_the_outputs_of_splitmix64():
    for salt in (0, 1234567, 2**64 - 1):
        expected = [splitmix64(salt + step * 0x9E3779B97F4A7C15) for step in range(5)]
        assert scramble(np.arange(1, 6), salt).tolist() == expected


def test_combine_takes_one_step_per_part_and_leaves_the_parts_alone():
    first, second, start = [0, 7, 2**64 - 1], [5, 2**63, 1], 2**63 + 9
    parts = np.array([first, second], np.uint64)
    expected = [splitmix64(splitmix64(start ^ a) ^ b) for a, b in zip(first, second, strict=True)]
    assert combine(start, *parts).tolist() == expected
    assert parts.tolist() == [first, second]
