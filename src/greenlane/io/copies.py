"""Tell from hashes of their rows whether files repeat one another."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import pdtrc

from greenlane.io.roles import Columns, fitting
from greenlane.io.table import Table
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by

HEAD_ROWS = 60  # The first rows identify a file, even if more have been appended to it.
_DISTINCTIVE = 12  # So many different scores, or changes of score, are not alike by chance.


def identifying(table: Table, columns: Columns, ids: Sequence[str]) -> list[str]:
    """Return the columns that tell rows apart, besides the score. An id may name a document."""
    names = (*ids, *fitting(table, "part"), table.find("item"), *columns.by, *columns.cluster)
    return list(dict.fromkeys(filter(None, names)))


def row_hashes(table: Table, names: Sequence[str | None], *more: np.ndarray | pl.Series) -> Ints:
    found = [table.column(name) for name in names if name]
    plain = [x for x in found if not (x.dtype.is_nested() or x.dtype == pl.Object)]
    return hashes(*plain, *more)


def hashes(*columns: np.ndarray | pl.Series) -> Ints:
    frame = pl.DataFrame({str(place): x for place, x in enumerate(columns)})
    return frame.hash_rows().to_numpy().view(np.int64)


def rounded_hashes(score: Floats) -> Ints:
    """Hash scores without their last digits, which a spreadsheet may have dropped."""
    digits, exponent = np.frexp(score)
    return hashes(digits.round(6) + 0.0, exponent)


def differ_beyond_rounding(score: Floats, first: Ints) -> Bools:
    """Return the rows whose score is not that of their `first`, even if a copy was rounded."""
    score = np.nan_to_num(score, nan=1e30)
    return np.asarray(np.abs(score - score[first]) > 6e-4 * np.maximum(np.abs(score), 1))


def first_alike(*keys: np.ndarray) -> Ints:
    """Return, for each row, the position of the first row with the same keys."""
    frame = pl.DataFrame(list(keys))
    first = frame.with_row_index().select(pl.col("index").min().over(frame.columns))
    return first.to_series().to_numpy().astype(np.intp)


def pairs_alike(first: Ints) -> float:
    sizes = np.bincount(first).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def chance_matches(score: Ints, cells: Ints, file: Ints) -> Floats:
    """Return how many rows of earlier files each should match in `cells` and `score` by chance.

    A line number matches in every file, and its row's score then does as often as any two do.
    """
    tie = pairs_alike(first_alike(score)) / max(len(score) * (len(score) - 1) / 2, 1)
    return tie * earlier_alike(cells, file)[1]


def beyond_chance(matches: Floats | float, expected: Floats | float) -> Bools:
    """Return whether the matches are over twice those expected, with a Poisson p < 0.001."""
    return np.asarray((matches > 2 * expected) & (pdtrc(matches - 1, expected) < 1e-3))


def earlier_alike(key: Ints, file: Ints) -> tuple[Ints, Floats]:
    """Return how many rows before each have its key: in its own file, and in earlier files."""
    counted = pl.DataFrame({"key": key, "file": file}).select(
        own=pl.int_range(pl.len()).over("key", "file"), all=pl.int_range(pl.len()).over("key")
    )
    return counted["own"].to_numpy(), (counted["all"] - counted["own"]).to_numpy() * 1.0


def across_files(key: Ints, file: Ints, chances: Floats | None) -> Ints:
    """Return the position of the row that each repeats in an earlier file, or else its own.

    A file repeats another if it begins with the same distinctive keys, holds the same ones in any
    order, or shares more keys with the earlier files than chance would. Each row is expected to
    match at least `chances` others. With None, files must have the very same keys in the same
    order, however plain they are.
    """
    everyone, files = np.arange(len(key)), int(file[-1]) + 1
    place, (nth, earlier) = everyone - np.searchsorted(file, file), earlier_alike(key, file)
    placed = hashes(key, place)

    def same_files(terms: Ints, distinctive: Floats) -> Ints:
        """Match the rows of files whose `terms` have equal sums, unless they vary too little."""
        signature = np.zeros(files, np.int64)
        np.add.at(signature, file, terms)
        signature = np.where(distinctive >= _DISTINCTIVE, signature, np.arange(files))
        return first_alike(signature[file], key, nth)

    if chances is None:
        return same_files(placed, np.full(files, np.inf))
    head = place < HEAD_ROWS
    changes = sum_by(file, head & (np.diff(key, prepend=0) != 0), files)
    first = np.minimum(
        same_files(placed * head, changes), same_files(key, sum_by(file, nth == 0, files))
    )
    # The chance that two rows share a key by accident is estimated from pairs within a file.
    sizes, within = np.bincount(file).astype(float), sum_by(file, nth * 1.0, files)
    pairs = np.maximum(sizes * (sizes - 1) / 2, 1)
    chance = np.maximum(within / pairs, (within.sum() + 1) / pairs.sum())
    expected = np.maximum(chance * sizes * (np.cumsum(sizes) - sizes), sum_by(file, chances, files))
    overlaps = beyond_chance(sum_by(file, earlier, files), expected)
    first = np.where(overlaps[file] & (first == everyone), first_alike(key, nth), first)
    return np.asarray(first[first])
