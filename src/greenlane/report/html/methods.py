"""How the figures were worked out, and what would make them untrue."""

from greenlane.io.roles import Columns
from greenlane.policy.schema import Rule
from greenlane.report.html.sheet import Section, TableBlock, Text
from greenlane.report.html.terms import Nouns
from greenlane.results.audit import AuditFindings, Costs
from greenlane.words import count, money, score, setting


def what_would_change(terms: Nouns) -> Section:
    rows = terms.rows
    changes = [
        (
            "A new supplier or source",
            f"None of its {rows} were checked, so nothing is known about them.",
            "Watch for new names. A policy fitted with `by` sends them to review by itself.",
        ),
        (
            "A changed template or layout",
            f"The scores can stay high while the {terms.errors} rise. Nothing announces it.",
            f"Only spot checks show it. Check a few accepted {rows} at random every week, and "
            "give them to `greenlane monitor`.",
        ),
        (
            "A new type of document",
            "The same score can mean something else there.",
            "The share that skips review often moves. Check a sample of the new type before any "
            "of it is accepted.",
        ),
        (
            "A new model or version",
            "A threshold belongs to the model that it was measured on.",
            "Ask to be told of updates, and record the version with `model_id`. Then check a "
            "fresh sample.",
        ),
    ]
    return Section(
        "What would make this out of date",
        [
            Text(f"These figures hold while new {rows} are like the ones that were checked."),
            TableBlock(
                header=["Change", "Why it matters", "How you would notice"],
                rows=changes,
                left=(0, 1, 2),
                prose=True,
            ),
        ],
    )


def how_computed(
    columns: Columns,
    terms: Nouns,
    level: float,
    *,
    rule: Rule | None,
    audit: AuditFindings | None,
) -> list[tuple[str, str]]:
    """Return each figure's name and its working."""
    rows, errors, sure = terms.rows, terms.errors, setting(level)
    lines = [
        ("Score", _score(columns)),
        (errors.capitalize(), _errors(columns, terms)),
        (
            "Threshold",
            f"The score at which {rows} start to skip review. A {terms.row} exactly on it is "
            "accepted, and one with no score is reviewed.",
        ),
        (
            f"{errors.capitalize()} let through",
            f"The {errors} among the checked {rows} that would be accepted. Their rate is that "
            f"count divided by the number of those {rows}, unless it is marked as weighted: then "
            f"each checked {terms.row} counts for as many as it stands for.",
        ),
        (
            "Ranges and “at most”",
            f"A sample can be lucky or unlucky. Each range is made so that {sure} of samples "
            "would give one that holds the true rate. It applies to one threshold, chosen "
            "before looking."
            + " Rows that share a document or group count for less."
            * bool(columns.cluster),
        ),
    ]
    if rule and rule.has_limit:
        limit = (
            rule.max_error
            if rule.rate_limit and not (rule.min_recall or rule.min_precision)
            else None
        )
        bad = f"whose true rate is over {setting(limit)}" if limit else "that breaks a limit"
        lines.append(
            (
                "Proved",
                "Trying many thresholds and keeping the best would flatter the result, so all are "
                "tested together, by a test that allows for that. The chance that it passes any "
                f"threshold {bad} is at most "
                f"{setting(1 - level)}. “Not proved” may only mean too few checks.",
            )
        )
    if audit:
        lines.append(
            (
                f"{errors.capitalize()} caught",
                f"The {errors} among the {rows} sent to review, divided by all {errors}.",
            )
        )
    return lines + (_prices(audit.costs, terms) if audit and audit.costs else [])


def workings(lines: list[tuple[str, str]]) -> Section:
    table = TableBlock(header=["Figure", "Working"], rows=lines, left=(0, 1), prose=True)
    return Section("How each figure was worked out", [table])


def _score(columns: Columns) -> str:
    if columns.probs or columns.logits:
        return "The probability that the model gives to its likeliest class."
    if columns.score is None:
        return "The model's own number, which says how sure it is."
    return f"The model's own number, from the column “{columns.score}”."


def _errors(columns: Columns, terms: Nouns) -> str:
    if columns.outcome:
        text = f"Rows where “{columns.outcome}” says that the event happened."
    elif columns.correct:
        text = f"Rows that “{columns.correct}” does not count as right."
    else:
        answer = f"“{columns.predicted}”" if columns.predicted else "the likeliest class"
        text = f"Rows where {answer} differs from the true value in “{columns.label}”."
    whole = " One such row counts against its whole record." * (terms.unit == "cluster")
    return f"{text}{whole} A row that nobody checked counts neither way."


def _prices(costs: Costs, terms: Nouns) -> list[tuple[str, str]]:
    skipped, lines = f"The share of {count(costs.rows, terms.row)} that skips review", []
    if costs.seconds is not None:
        lines.append(("Hours saved", f"{skipped}, at {score(costs.seconds)} seconds a review."))
    if costs.review_cost is not None:
        less = f". The {terms.errors} let through are not priced; `error_cost` does that."
        if costs.error_cost is not None:
            less = f", less {money(costs.error_cost)} for each {terms.error} let through."
        each = score(float(f"{costs.review_cost:.4g}"))
        lines.append(("Money saved", f"{skipped}, at {each} a review{less}"))
    return lines
