"""The first screen, for a rule that was proved, refused, or never asked for."""

from dataclasses import replace

from greenlane.policy.schema import Rule, Stage
from greenlane.report.html.sheet import Headline, Tile, Tone
from greenlane.report.html.terms import Nouns
from greenlane.report.text.common import between
from greenlane.report.wording.audit import (
    broken_in,
    limit_lines,
    loss_of,
    step_after_check,
    summary_of,
)
from greenlane.report.wording.rule import accepts, by_hand
from greenlane.report.wording.verdict import turn_round
from greenlane.results.audit import AuditFindings, AuditProof, Costs, Cut, PolicyCheck
from greenlane.results.verdict import Verdict
from greenlane.stats.scales import Axis
from greenlane.words import count, is_weighted, money, percent, setting

_USEFUL = ("strong", "good")


def hours(amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,.{0 if amount >= 100 else 1}f}"


def counts_note(rate: float | None, errors: int, rows: int, what: str = "") -> str:
    """Return the counts that go under a rate."""
    counts = f"{errors:,} of {rows:,}{what}"
    return f"weighted; the checks found {counts}" if is_weighted(rate, errors, rows) else counts


def threshold_tile(stage: Stage, terms: Nouns) -> Tile:
    cuts = [segment.threshold for segment in stage.segments]
    if not by_hand(stage):
        how = accepts(stage, next((cut for cut in cuts if cut is not None), None))
        return Tile("Threshold", "No single one", f"accept {'by cost' if stage.row_cost else how}")
    if len(set(cuts)) == 1:
        weakest = ", in every part" * (terms.unit == "cluster")
        beside = stage.rule_columns or any(segment.gaps for segment in stage.segments)
        note = f"accept this score {terms.side}{weakest}" + ", with exceptions" * bool(beside)
        return Tile("Threshold", terms.score(cuts[0]), note)
    accepting = sum(each is not None for each in cuts)
    return Tile("Threshold", "By segment", f"{accepting:,} of {len(cuts):,} have one; see below")


def _savings(saved: AuditProof | Cut | None, costs: Costs | None, terms: Nouns) -> list[Tile]:
    if saved is None or costs is None:
        return []
    tiles, among = [], f"per {count(costs.rows, terms.row)}"
    if saved.hours_saved is not None:
        tiles.append(Tile("Hours saved", hours(saved.hours_saved), among))
    if (net := saved.money_saved) is not None:
        note = f"{'after' if costs.error_cost else 'before'} the cost of {terms.errors}"
        note = note if tiles else f"{among}, {note}"
        tiles.append(Tile("Money lost" if net < 0 else "Money saved", money(abs(net)), note))
    return tiles


def of_verdict(
    verdict: Verdict,
    rule: Rule,
    threshold: Tile,
    terms: Nouns,
    audit: AuditFindings | None = None,
    saved: AuditProof | Cut | None = None,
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
    loss = loss_of(saved.money_saved, audit) if saved and audit else ""
    status = "Proved" if verdict.proved else "No error limit is promised"
    title = f"{share} of {terms.rows} {'can ' * verdict.proved}skip review"
    return Headline(
        tone="wait" if loss else "good" if verdict.proved else "plain",
        status=status + ", but it loses money" * bool(loss and verdict.proved),
        title="This rule loses money" if loss else title,
        statement=" ".join(filter(None, [loss and f"{title}.", verdict.statement, verdict.effect])),
        tiles=[*tiles, *(_savings(saved, audit.costs if audit else None, terms) or [reviewed])],
        next_step=loss or verdict.next_step,
        small_print=[verdict.assumes] if verdict.assumes else [],
    )


def backwards(top: Headline, axis: Axis) -> Headline:
    """Whatever else came of a score that is read the wrong way round, that is the news."""
    return replace(
        top,
        tone="bad",
        status="Check the score",
        title="The score runs backwards",
        statement=f"The rows that it calls safest go wrong most often. {top.statement}",
        next_step=turn_round(axis),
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
    outcomes: dict[str | None, tuple[Tone, str, str]] = {
        "proved": ("good", "Proved again", f"The {limit} still holds"),
        "undecided": ("wait", "Undecided", f"These checks cannot settle the {limit}"),
        "broken": ("bad", "Broken", f"The {limit} no longer holds"),
        None: (
            "plain",
            "No error limit is promised",
            f"The policy accepts {percent(check.accepted_share)} of these {terms.rows}",
        ),
    }
    tone, status, title = outcomes[check.status]
    statement = (
        f"Of the checked {terms.rows}, the policy accepts {check.accepted:,}, with "
        f"{count(check.errors, terms.error)} among them."
    )
    statement = " ".join([statement, *limit_lines(check)])
    found = counts_note(check.error_rate, check.errors, check.accepted)
    if where := broken_in(check):
        statement += f" The limit is broken in {where}."
    return Headline(
        tone=tone,
        status=status,
        title=title,
        statement=statement,
        tiles=[
            Tile("Accepted", percent(check.accepted_share), f"of these {terms.rows}"),
            Tile(f"{terms.errors.capitalize()} let through", percent(check.error_rate), found),
            Tile("At most", percent(check.error_upper), f"with {setting(level)} confidence"),
        ],
        next_step=step_after_check(check, terms.row),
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
    statement *= audit.ranking != "backwards"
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
