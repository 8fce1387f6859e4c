"""The types that can hold a column of text without altering a cell."""

import re
from collections.abc import Iterator

import polars as pl

from greenlane.io.values import title_key

_DIGITS = 15  # As many as a float64, and so a spreadsheet, always keeps.
_SCORE = re.compile(
    r"(.*[_./])?(score|conf|confidence|certainty|prob|proba|probability|logprob|logit)"
    r"|(p|prob|probability|logit)_.+"
)


def is_score_like(title: str) -> bool:
    return bool(_SCORE.fullmatch(title_key(title)))


def typed(text: pl.Series, decimal_comma: bool, dtype: pl.DataType | None = None) -> pl.Series:
    """Return the column in the best type that holds it, or in `dtype` if that is known to.

    >>> [typed(pl.Series(x), False).dtype for x in (["1.1"], ["1.10"], ["1.10", "1.1"], ["007"])]
    [Float64, Decimal(precision=38, scale=2), String, String]
    """
    dtype = dtype or best_type(text, decimal_comma)
    if dtype == text.dtype:
        return text
    if dtype == pl.Boolean:
        return text == "true"
    return (text.str.replace(",", ".", literal=True) if decimal_comma else text).cast(dtype)


def best_type(text: pl.Series, decimal_comma: bool) -> pl.DataType:
    is_filled_text = text.dtype == pl.String and text.count()
    return next(holders(text, decimal_comma)) if is_filled_text else text.dtype


def holders(text: pl.Series, decimal_comma: bool) -> Iterator[pl.DataType]:
    """Yield the types that hold every cell, best first. A score is a float however it is spelt."""
    plain = text
    # Among decimal commas, 1.234 may be thousands.
    if decimal_comma and not text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$").any():
        plain = text.str.replace(",", ".", literal=True)
    elif decimal_comma:
        plain = pl.Series([""])

    def are(pattern: str) -> bool:
        return all(cells.str.contains(f"^({pattern})$").all() for cells in (plain.head(99), plain))

    whole = rf"-?(0|[1-9][0-9]{{0,{_DIGITS - 1}}})"
    if are("true|false"):
        yield pl.Boolean()
    elif are(whole):
        yield from (pl.Int64(), pl.Float64())
        yield from (pl.Decimal(38, places) for places in range(1, _DIGITS))
    elif are(rf"{whole}(\.[0-9]+)?([eE][+-][0-9]{{1,2}})?"):
        is_padded = plain.str.contains(r"\.[0-9]+0$")
        if is_score_like(text.name) or not (is_padded.any() or overlong(plain).any()):
            yield pl.Float64()
        places = len(plain.filter(plain.str.contains(r"\.")).head(1).str.join()[0].split(".")[-1])
        is_short = (plain.str.len_bytes() <= _DIGITS + 1).all()
        if places and is_short and are(rf"{whole}(\.[0-9]{{{places}}})?"):
            yield pl.Decimal(38, places)
    yield pl.String()


def overlong(numbers: pl.Series) -> pl.Series:
    """Return whether each of these texts that is long has digits that a float64 would lose."""
    long = numbers.filter(numbers.str.len_bytes() > _DIGITS)
    shortest = long.cast(pl.Float64, strict=False).cast(pl.String)
    given, kept = (
        text.filter(long != shortest).str.replace_all(r"[eE].*|\D", "").str.strip_chars("0")
        for text in (long, shortest)
    )
    return given != kept
