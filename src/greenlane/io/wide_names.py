"""Tell from a table's column names whether each row is a document with several scored fields."""

import re
from collections.abc import Collection

from greenlane.errors import InputError
from greenlane.io.roles import CONVENTIONAL, fitting
from greenlane.io.table import Table

TRUTH = ("correct", "outcome", "label")
ADDED = "probability|score_type|decision|reason|spot_check|spot_weight"
FROM_APPLY = f"{ADDED}|probability_.+|prediction_set"
_SCORE_LIKE = r"(?i)(.*[ _])?(score|conf|confidence|certainty|prob|probability|logprob)"
_SURE = CONVENTIONAL["score"][0].replace("score ", "", 1) + " confidence_pct confidence_percent"
_AFFIXES = {  # In tiers, of which the first that a field has is used.
    "score": (_SURE, "score", "prob proba logprob logit distance", "probability"),
    "correct": CONVENTIONAL["correct"],
    "outcome": ("outcome",),
    "label": (CONVENTIONAL["label"][0] + " true gt correct_value corrected verified_value",),
    "predicted": (CONVENTIONAL["predicted"][0] + " value", "text"),
}


def words_of(title: str) -> str:
    """Return a title as lower-case words joined by underscores.

    >>> words_of("Due Date (Confidence %)"), words_of("dueDate.conf")
    ('due_date_confidence', 'due_date_conf')
    """
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", title)).strip("_").lower()


def named_for(titles: dict[str, list[str]], field: str, role: str) -> list[str]:
    """Return the columns that have `role` for `field`, given the columns by their `words_of`."""
    tiers = (
        [
            c
            for x in tier.split()
            for key in (f"{field}_{x}", f"{x}_{field}")
            for c in titles.get(key, ())
        ]
        for tier in _AFFIXES[role]
    )
    return next(filter(None, tiers), [])


def revealing_columns(table: Table) -> set[str]:
    """Return the columns that, by their names, hold a score or give it away."""
    names = table.columns
    found = {*fitting(table, "score"), *(n for n in names if re.fullmatch(_SCORE_LIKE, n))}
    for marker in (name for name in names if name.endswith("score_type")):
        added = re.escape(marker.removesuffix("score_type")) + f"({FROM_APPLY})"
        found |= {name for name in names if re.fullmatch(added, name)}
    return found


def titles_of(table: Table) -> dict[str, list[str]]:
    titles: dict[str, list[str]] = {}
    for column in table.columns:
        titles.setdefault(words_of(column), []).append(column)
    return titles


def field_columns(
    table: Table, known: Collection[str] = (), *, strict: bool = False
) -> dict[str, dict[str, str]]:
    """Return each field's columns by role, or as `decision`, `page` and the like.

    A field has a score and, unless it is `known`, a value or a truth. It takes two to make a
    document. With `strict`, a doubt about which column has a role is an error.
    """
    titles, spelled = titles_of(table), {words_of(name): name for name in known}
    affix = "|".join(sorted(" ".join(_AFFIXES["score"]).split(), key=len, reverse=True))
    scored = (re.fullmatch(f"(.+?)_(?:{affix})|(?:{affix})_(.+)", title) for title in titles)
    fields: dict[str, dict[str, str]] = {}
    stems = dict.fromkeys(match[1] or match[2] for match in scored if match)
    for stem in stems:
        own = {role: named_for(titles, stem, role) for role in _AFFIXES}
        own["predicted"] = own["predicted"] or titles.get(stem, [])
        # `credit_score` is a value, not the score of `credit`, if it has a confidence itself.
        own["score"] = [column for column in own["score"] if words_of(column) not in stems]
        if own["score"] and (stem in spelled or sum(map(bool, own.values())) > 1):
            for role, (first, second, *_) in ((r, x) for r, x in own.items() if strict and x[1:]):
                raise InputError(
                    f"{table.name} has {first!r} and {second!r}, which could both be the {role} "
                    f"of the field {stem!r}. Rename or drop one."
                )
            fields[stem] = {role: columns[0] for role, columns in own.items() if columns}
    used = {column for own in fields.values() for column in own.values()}
    longest = "|".join(sorted(fields, key=len, reverse=True))
    for title, (column, *_) in titles.items() if fields else ():
        if added := re.fullmatch(f"(.*?)({longest})_({ADDED})", title):  # With a prefix, perhaps.
            fields[added[2]].setdefault(added[1] + added[3], column)
        elif column not in used and (other := re.fullmatch(f"({longest})_(.+)", title)):
            shared = all(f"{stem}_{other[2]}" in titles for stem in fields)
            if shared and other[2] not in (*_AFFIXES, "field", "document", "item"):
                fields[other[1]].setdefault(other[2], column)
    enough = len(fields) > 1 or fields.keys() & spelled.keys()
    return {spelled.get(stem, stem): own for stem, own in fields.items() if enough}
