"""Send the rows that raised an alarm to review, in a new policy."""

from collections.abc import Sequence

from msgspec.structs import replace

from greenlane.policy.schema import Certificate, Hold, Stage
from greenlane.record import Reasons, reason
from greenlane.tasks.policy import Policy

_AS_FITTED = "The shares and the evidence shown are from the fit, before any hold."


def with_holds(policy: Policy, holds: Sequence[Hold]) -> Policy:
    stage, certificate, notes = policy.stage, policy.certificate, policy.notes
    if not (added := [hold for hold in holds if hold not in stage.holds]):
        return policy
    if certificate is not None:
        notes += (_AS_FITTED,) * (reason("refit") not in certificate.reasons["next_step"])
        certificate = _after_holds(stage, certificate, added)
    return replace(
        policy.with_stage(holds=(*stage.holds, *added)), certificate=certificate, notes=notes
    )


def _after_holds(stage: Stage, certificate: Certificate, added: Sequence[Hold]) -> Certificate:
    if not all(hold.columns for hold in added):
        reasons: Reasons = {"statement": (reason("all_held"),), "next_step": (reason("refit"),)}
        evidence = replace(certificate.evidence, accepted_share=0.0, rejected_share=0.0)
        return replace(certificate, proved=False, reasons=reasons, evidence=evidence)
    # A promise for each segment survives the loss of whole segments. Any other was about a mix.
    whole = not stage.pooled and all(set(x.columns) <= set(stage.segment_columns) for x in added)
    reasons = certificate.reasons | {"next_step": (reason("refit"), reason("watch_the_rest"))}
    if certificate.proved and not whole:
        reasons |= {"statement": (reason("some_held"),), "assumes": ()}
    return replace(certificate, proved=certificate.proved and whole, reasons=reasons)
