"""The first screen, for a rule that was proved, refused, or never asked for."""

from collections.abc import Collection

from greenlane.policy.schema import Rule
from greenlane.report.html.sheet import Headline, Tile, Tone
from greenlane.report.html.terms import Nouns
from greenlane.report.text.common import between
from greenlane.report.wording.audit import limit_lines, summary_of
from greenlane.results.audit import AuditFindings, AuditProof, Costs, Cut, PolicyCheck
from greenlane.results.verdict import Verdict
from greenlane.words import count, is_weighted, money, percent, setting

_USEFUL = ("strong", "good")


def hours(amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,.{0 if amount >= 100 else 1}f}"


def counts_note(rate: float | None, errors: int, rows: int, what: str = "") -> str:
    """Return the counts that go under a rate."""
    counts = f"{errors:,} of {rows:,}{what}"
    return f"weighted; the checks found {counts}" if is_weighted(rate, errors, rows) else counts


def threshold_tile(thresholds: Collection[float | None], learnt: bool, terms: Nouns) -> Tile:
    """`thresholds` has one for each segment, or one for all rows."""
    cuts = sorted({each for each in thresholds if each is not None})
    if learnt or not cuts:
        return Tile("Threshold", "Learnt", "from the score and other columns together")
    if len(set(thresholds)) == 1:
        weakest = ", in every part" * (terms.unit == "cluster")
        return Tile("Threshold", terms.score(cuts[0]), f"accept this score {terms.side}{weakest}")
    accepting = sum(each is not None for each in thresholds)
    return Tile("Threshold", "By segment", f"{accepting:,} of {len(thresholds):,} have one")


def savings(saved: AuditProof | Cut | None, costs: Costs | None, terms: Nouns) -> list[Tile]:
    if saved is None or costs is None:
        return []
    tiles, among = [], f"per {count(costs.rows, terms.row)}"
    if saved.hours_saved is not None:
        tiles.append(Tile("Hours saved", hours(saved.hours_saved), among))
    if saved.money_saved is not None:
        note = f"{'after' if costs.error_cost else 'before'} the cost of {terms.errors}"
        note = note if tiles else f"{among}, {note}"
        tiles.append(Tile("Money saved", money(saved.money_saved), note))
    return tiles


def of_verdict(
    verdict: Verdict, rule: Rule, threshold: Tile, saved: list[Tile], terms: Nouns
) -> Headline:
    seen = verdict.evidence
    if not seen.decided_share:
        return _refusal(verdict, rule, terms)
    share = percent(seen.decided_share)
    found = counts_note(seen.error_rate, seen.errors, seen.accepted, " accepted")
    reviewed = Tile("Still reviewed", percent(1 - seen.decided_share), f"of all {terms.rows}")
    tiles = [
        threshold,
        Tile(f"{terms.errors.capitalize()} let through", percent(seen.error_rate), found),
    ]
    tiles *= seen.accepted_share > 0
    if seen.rejected_share:
        note = f"{percent(seen.precision)} of those checked are {terms.errors}"
        tiles.append(Tile("Rejected", percent(seen.rejected_share), note))
    return Headline(
        tone="good" if verdict.proved else "plain",
        status="Proved" if verdict.proved else "No error limit is promised",
        title=f"{share} of {terms.rows} {'can ' * verdict.proved}skip review",
        statement=" ".join(filter(None, [verdict.statement, verdict.effect])),
        tiles=[*tiles, *(saved or [reviewed])],
        next_step=verdict.next_step,
        small_print=[verdict.assumes] if verdict.assumes else [],
    )


def _refusal(verdict: Verdict, rule: Rule, terms: Nouns) -> Headline:
    tiles = [Tile("Checked so far", f"{verdict.evidence.labels:,}", terms.rows)]
    if rule.max_error and not rule.segment_limits:
        tiles.insert(
            0, Tile("Your limit", setting(rule.max_error), f"{terms.errors} among {rule.of}")
        )
    if verdict.labels_needed:
        tiles.append(Tile("Checks needed", f"{verdict.labels_needed:,}", "in all, an estimate"))
    if verdict.provable_limit:
        tiles.append(Tile("Provable today", setting(verdict.provable_limit), "a looser limit"))
    return Headline(
        tone="wait",
        status="Not proved yet" if rule.has_limit else "Nothing is accepted",
        title=f"Keep reviewing every {terms.row} for now",
        statement=verdict.statement,
        tiles=tiles,
        next_step=verdict.next_step,
    )


def of_check(check: PolicyCheck, level: float, terms: Nouns) -> Headline:
    """Return the first screen for a saved policy that was tried on new rows."""
    limit = "promise" if check.limits else f"{setting(check.max_error or 0)} limit"
    watch = f"Keep checking accepted {terms.rows} at random, and give them to `greenlane monitor`."
    outcomes: dict[str | None, tuple[Tone, str, str, str]] = {
        "proved": ("good", "Proved again", f"The {limit} still holds", watch),
        "undecided": ("wait", "Undecided", f"These checks cannot settle the {limit}", watch),
        "broken": (
            "bad",
            "Broken",
            f"The {limit} no longer holds",
            f"Go back to reviewing these {terms.rows}, and run `greenlane fit` on fresh checks.",
        ),
        None: (
            "plain",
            "No error limit is promised",
            f"The policy accepts {percent(check.accepted_share)} of these {terms.rows}",
            "To test it against a limit, add `max_error=2%`.",
        ),
    }
    tone, status, title, step = outcomes[check.status]
    statement = (
        f"Of the checked {terms.rows}, the policy accepts {check.accepted:,}, with "
        f"{count(check.errors, terms.error)} among them."
    )
    statement = " ".join([statement, *limit_lines(check)])
    found = counts_note(check.error_rate, check.errors, check.accepted)
    if broken := [name for name, each in check.segments.items() if each.status == "broken"]:
        more = f" and {len(broken) - 5:,} more" * (len(broken) > 5)
        statement += f" The limit is broken in {', '.join(broken[:5])}{more}."
    return Headline(
        tone=tone,
        status=status,
        title=title,
        statement=statement,
        tiles=[
            Tile("Skip review", percent(check.accepted_share), f"of these {terms.rows}"),
            Tile(f"{terms.errors.capitalize()} let through", percent(check.error_rate), found),
            Tile("At most", percent(check.error_upper), f"with {setting(level)} confidence"),
        ],
        next_step=step,
        small_print=["The scores in this report are the policy's probabilities."],
    )


def of_score(audit: AuditFindings, terms: Nouns) -> Headline:
    """Return the first screen for an audit that was given no limit."""
    step = (
        f"Decide what share of {terms.errors} you can live with among accepted {terms.rows}, and "
        "run the audit again with that limit, as in `max_error=2%`. It will then say what can "
        "skip review."
    )
    tone: Tone = "plain"
    statement = f"Does it point to the {terms.errors}? {summary_of(audit).ranking}"
    if audit.ranking in (*_USEFUL, "weak"):
        statement = f"Does it mean what it says? {summary_of(audit).calibration}"
        title = f"The score {'points' if audit.ranking in _USEFUL else 'points weakly'} to the "
        title += terms.errors
        if audit.calibration not in ("plausible", "unknown"):
            title += ", but do not take it at face value"
    elif audit.ranking == "unknown":
        tone, title = "wait", "These checks cannot tell what the score is worth"
        if 0 < audit.errors < audit.rows:
            step = f"Check more {terms.rows}, picked at random. `greenlane sample` draws them."
    else:
        tone, title = "bad", f"The score does not point to the {terms.errors}"
        step = "Do not let this score decide what is reviewed. Ask for a better one."
        if audit.ranking == "backwards":
            step = "Check that the right columns were used, and which way the score runs."
    low, high = audit.accuracy_interval
    likely = "weighted; " * is_weighted(1 - audit.accuracy, audit.errors, audit.rows)
    likely += f"likely {between((1 - high, 1 - low))}"
    tiles = [
        Tile("Checked", f"{audit.rows:,}", terms.rows),
        Tile(terms.wrong, percent(1 - audit.accuracy), likely),
    ]
    if (caught := audit.caught[1].errors_caught) is not None:
        note = "by reviewing the riskiest quarter"
        tiles.append(Tile(f"{terms.errors.capitalize()} caught", percent(caught), note))
    return Headline(
        tone=tone,
        status="No error limit was set",
        title=title,
        statement=statement,
        tiles=tiles,
        next_step=step,
    )
