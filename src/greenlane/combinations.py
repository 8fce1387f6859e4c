"""What cannot be used together, and why. Every other combination of settings works."""

from collections.abc import Mapping
from typing import Any

from greenlane.errors import InputError

_ONE_SCORE = "it needs a probability for every class (`probs` or `logits`)"
_UNDRAWN = "it acts on calibrated classes, and the rows were drawn by the model's own score"
_TOP_ANSWER = "each gives one answer, with one `score` for it"
_SEQUENTIAL = "their sequential test counts the errors among all the rows above a threshold"

REFUSED = {
    ("`set_coverage`", "a single score"): _ONE_SCORE,
    ("`keep_winner`", "a single score"): _ONE_SCORE,
    ("`method=vector`", "a single score"): _ONE_SCORE,
    ("`method=matrix`", "a single score"): _ONE_SCORE,
    ("`method=beta`", "classes"): "it is a curve for one probability",
    ("`base_rate`", "classes"): "the share of right answers does not say how common each class is",
    ("`scale`", "classes"): "`probs` or `logits` says what their scores are",
    ("`match`", "classes"): "a label either names a class or does not",
    ("`threshold`", "`using`"): "it cuts the model's own score, which `using` replaces",
    ("`threshold`", "`review_cost`"): "both set the threshold",
    ("`threshold`", "`review_budget`"): "both set the threshold",
    (
        "`using`",
        "a plan",
    ): "more checks would change the learnt confidence, which no projection shows",
    ("`using`", "a policy"): "learning from its checks would leave none to judge it by",
    ("`nonblank`", "a policy"): "its own house rules are part of what was proved",
    ("`required`", "a policy"): "its own house rules are part of what was proved",
    ("`using`", "worksheets"): "they were drawn by the model's own score, and vouch only for that",
    ("`weight`", "worksheets"): "their tickets say how each row was drawn",
    ("`base_rate`", "worksheets"): "their weights already give the pool's own rate",
    (
        "`promise=overall`",
        "worksheets",
    ): "each segment is proved by itself, and so are all together",
    ("`max_cluster_size`", "worksheets"): "the draw has settled which clusters are covered",
    ("`set_coverage`", "worksheets"): "sets need rows that were drawn with known chances",
    ("`review_budget`", "worksheets of one band"): "they know only the rows in their band",
    ("`review_cost`", "a proof for classes from worksheets"): _UNDRAWN,
    ("`threshold`", "a proof for classes from worksheets"): _UNDRAWN,
    ("`probs`", "several models"): _TOP_ANSWER,
    ("`logits`", "several models"): _TOP_ANSWER,
    ("`labels`", "several models"): "it joins by document and field, and their rows go by item",
    (
        "`time`",
        "several models",
    ): "the rows that teach are drawn at random, and periods are not shown",
    ("`using`", "a comparison"): "it compares the models' own scores",
    ("`min_recall`", "worksheets"): "they are not drawn to show how many errors lie below the top",
    ("`min_precision`", "worksheets"): "their sequential test runs from the safe end only",
    ("`amount`", "worksheets"): _SEQUENTIAL,
    ("`nonblank`", "worksheets"): _SEQUENTIAL,
    ("`required`", "worksheets"): _SEQUENTIAL,
    ("`error_cost` as a column", "worksheets"): _SEQUENTIAL,
    ("`error_cost` as a column", "`max_error` of accepted rows"): (
        "reviewing by a probability learnt from the same labels can raise the rate among the "
        "rest, though not that with `of=all`"
    ),
    ("`error_cost` as a column", "`review_budget`"): "they put the rows in different orders",
    ("`promise=overall`", "a limit for each segment"): "it has one threshold and one rate",
    ("`unit=cluster`", "a limit for each class"): "a record has several answers",
    ("`bands`", "band counts"): "they do not say what happens inside a band",
    ("`method=platt`", "band counts"): "it needs each row's score",
    ("`method=beta`", "band counts"): "it needs each row's score",
    ("`method=temperature`", "band counts"): "it needs each row's score",
}


def refuse_combinations(options: Mapping[str, Any], *features: str) -> None:
    """Raise the first refusal that applies to the `options` that are set and these `features`."""
    given = set(features)
    for name, value in options.items():
        if isinstance(value, str):
            given.add(f"`{name}={value}`")
        if (
            value is not None
            and value is not False
            and not (isinstance(value, list | tuple) and not value)
        ):
            given.add(f"`{name}`")
    for (setting, other), cause in REFUSED.items():
        if setting in given and other in given:
            raise InputError(f"{setting} cannot be used with {other}: {cause}. Leave it out.")
