"""How far a model's sampled answers to one question agree."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io.memory import from_memory
from greenlane.io.values import is_null, name
from greenlane.llm.arguments import as_column, as_list
from greenlane.llm.replies import finished_answers


def agreement(
    samples: Iterable[Any],
    *,
    predicted: Iterable[object] | None = None,
    key: Callable[[str], object] | None = None,
) -> pl.DataFrame:
    """Return a row per list of sampled answers: the commonest one, and how far the rest agree.

    `agreement` is the share of samples that give `predicted`, and `margin` is that less the share
    of its best rival. A blank sample counts against every answer. A tie goes to the earliest. Pass
    `predicted` to score given answers, and `key` (such as `str.lower`) to merge spellings. A data
    frame has a row for each question, and a column for each sample. A sample may be a whole
    response, and a response with several choices may stand for the list.

    >>> agreement([["7", "7", "9", "7.0", None]]).row(0)
    ('7', 0.6, 0.4, 5)
    """
    lists = _questions(samples)
    given = None if predicted is None else list(map(_answer, as_column(predicted, "predicted")))
    if given is not None and len(given) != len(lists):
        raise InputError(f"{len(given)} answers for {len(lists)} lists of samples. Give one each.")
    if key is not None and not callable(key):
        raise InputError(f"key must be a function, not {key!r}. Pass one such as str.lower.")
    merge = key or str
    rows = []
    for position, sampled in enumerate(lists):
        answers = _samples(sampled)
        votes = Counter(merge(answer) for answer in answers if answer)
        best = max(filter(None, answers), key=lambda answer: votes[merge(answer)], default="")
        answer = best if given is None else given[position]
        own = votes.pop(merge(answer), 0) if answer else 0
        counts = own, own - max(votes.values(), default=0)
        shares = [count / len(answers) if answers else None for count in counts]
        rows.append((answer or None, *shares, len(answers)))
    schema = {
        "predicted": pl.String,
        "agreement": pl.Float64,
        "margin": pl.Float64,
        "samples": pl.Int64,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def _questions(samples: Any) -> list[Any]:
    if not hasattr(samples, "columns"):
        return as_list(samples, "samples")
    frame = from_memory(samples).frame()
    in_one_cell = frame.width == 1 and frame.dtypes[0].is_nested()
    return frame.to_series().to_list() if in_one_cell else frame.rows()


def _samples(sampled: Any) -> list[str]:
    if is_null(sampled):
        return []
    if (choices := finished_answers(sampled)) is not None:
        return list(map(name, choices))
    if isinstance(sampled, str) or not isinstance(sampled, Iterable):
        raise InputError(
            f"Each question needs a list of samples, but one has only {sampled!r:.60}. Put it in "
            'a list with the others, as in [["a", "a", "b"], ["c", "c", "c"]].'
        )
    return list(map(_answer, as_list(sampled, "samples")))


def _answer(sample: object) -> str:
    choices = finished_answers(sample)
    return name(sample if choices is None else choices[0])
