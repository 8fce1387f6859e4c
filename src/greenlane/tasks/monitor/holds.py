"""Send the rows that raised an alarm to review, in a new policy."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from greenlane.io.keys import segment_name
from greenlane.policy.policy import Policy
from greenlane.policy.schema import Hold, Verdict
from greenlane.policy.storage import load, seal
from greenlane.words import listed

REFIT = "Find the cause, check rows from after it is mended, and fit again."
_AS_FITTED = "The shares and the evidence shown are from the fit, before any hold."


def as_policy(policy: Policy | str | os.PathLike[str]) -> Policy:
    return policy if isinstance(policy, Policy) else load(policy)


def describe(hold: Hold) -> str:
    """Name the rows that are held."""
    if not hold.columns:
        return "every row"
    return f"{segment_name(hold.columns)} {listed(map(segment_name, hold.keys), 5)}"


def with_holds(policy: Policy | str | os.PathLike[str], holds: Sequence[Hold]) -> Policy:
    policy = as_policy(policy)
    added = [hold for hold in holds if hold not in policy.holds]
    if not added:
        return policy
    notes = policy.notes if _AS_FITTED in policy.notes else (*policy.notes, _AS_FITTED)
    verdict = policy.verdict and _verdict(policy, policy.verdict, added)
    holds = (*policy.holds, *added)
    return seal(replace(policy, holds=holds, verdict=verdict, notes=notes))


def _verdict(policy: Policy, verdict: Verdict, added: Sequence[Hold]) -> Verdict:
    if not all(hold.columns for hold in added):
        return replace(
            verdict,
            proved=False,
            statement="Every row goes to review: checks showed that the error limit was broken.",
            assumes=None,
            next_step=REFIT,
            evidence=replace(verdict.evidence, accepted_share=0.0),
        )
    # A promise for each segment survives the loss of whole segments. Any other was about a mix.
    each = policy.rule is not None and policy.rule.promise == "each"
    whole = each and all(set(hold.columns) <= set(policy.segment_columns) for hold in added)
    statement = verdict.statement
    if verdict.proved and not whole:
        statement = (
            "Some rows are held for review after an alarm. The limit was proved with those rows "
            "included, so for the others it is watched but no longer proved."
        )
    return replace(
        verdict,
        proved=verdict.proved and whole,
        statement=statement,
        assumes=verdict.assumes if whole else None,
        next_step=f"{REFIT} Meanwhile, keep checking the rows that are still accepted.",
    )
