"""fit: what the score really means, and what may skip review."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

import msgspec
import numpy as np

from greenlane.arguments import vet_arguments
from greenlane.certify.limit import limits_of
from greenlane.certify.proof import Proof, prove
from greenlane.certify.rule import make_rule
from greenlane.certify.thresholds import widest_share
from greenlane.checks.checks import Checks
from greenlane.checks.reading import read_rows
from greenlane.checks.screening import hidden_clusters
from greenlane.checks.weighting import weigh, with_hidden_errors, without_filled_rows
from greenlane.errors import InputError
from greenlane.io.table import Data
from greenlane.options import FitOptions, ScorerOptions
from greenlane.policy.schema import Provenance, Rule, SourceFile
from greenlane.report.text.page import printable
from greenlane.scoring.calibration import Calibration, calibrate
from greenlane.scoring.classes import ClassFit
from greenlane.scoring.scorer import Scorer, Split
from greenlane.scoring.side_columns import compared, learn, side_columns
from greenlane.scoring.teaching_pool import TeachingPool
from greenlane.settings import ranks
from greenlane.stats.arrays import Bools
from greenlane.stats.calibration.tables import Method
from greenlane.stats.scales import Axis
from greenlane.tasks.fit.stage import make_stage
from greenlane.tasks.policy import Policy


@vet_arguments()
def fit(data: Data, **options: Unpack[FitOptions]) -> Policy:
    """Calibrate a score on checked rows and, given a rule, decide what may skip review.

    Args:
        data: A path, a pandas, Polars or Arrow table, or a dict of arrays. Worksheets from
            `sample` are recognised.

    Returns:
        A policy. If nothing can be accepted, it reviews everything and says why.
    """
    return fit_with_proof(data, options)[0]


def fit_with_proof(data: Data, options: FitOptions) -> tuple[Policy, Proof]:
    checks, rule = read_for_fit(data, options)
    policy, proof = fit_checks(checks, rule, options)
    return msgspec.structs.replace(policy, fitted_on=provenance(checks)), proof


def read_for_fit(data: Data, options: FitOptions) -> tuple[Checks, Rule]:
    def cuts(axis: Axis) -> list[float]:
        return ranks("threshold", options["threshold"], axis)

    rows = read_rows(data, options, cuts=cuts, traced=True)
    rule, all_checked = make_rule(options, rows), options["all_checked"]
    pooled = rule.promise == "overall"
    return weigh(rows, cuts=cuts(rows.axis), all_checked=all_checked, pooled=pooled), rule


def fit_checks(
    checks: Checks,
    rule: Rule,
    options: FitOptions,
    *,
    taught: Bools | None = None,
    describe: bool = True,
) -> tuple[Policy, Proof]:
    """Try each scorer, keep the one that accepts most, and choose its thresholds.

    `taught` marks the rows of a classifier's table whose labels already shaped its scores.
    Without `describe`, a classifier's held-out figures are left out, as they take more fits.
    """
    base_rate = cast("float | None", options["base_rate"])
    if rule.min_recall:
        checks = with_hidden_errors(checks, [checks.rows.axis.flip(rule.threshold or 0)])
    checks, limited = without_filled_rows(checks).with_base_rate(base_rate), rule.has_limit
    rows, side = checks.rows, side_columns(checks.rows, rule)
    pool, learning = None, checks
    if rows.index and (side or rows.classes) and taught is None:
        pool = TeachingPool.draw(checks, rows.index, options["seed"])
        learning, side = pool.checks, side_columns(pool.checks.rows, rule)
    scorers, classes = [Scorer(checks=learning)], None
    split = Split(learning.rows.parts, options["seed"]) if side or rows.classes else None
    if split and (outputs := learning.rows.classes):
        whole = checks if pool else None
        classes = ClassFit(
            checks=learning, outputs=outputs, rule=rule, how=options, split=split, whole=whole
        )
        taught = None if taught is None else taught[rows.parts.positions]
        scorers = classes.scorers(taught, final_answers=bool(side or rows.records))
    if split and side and (learnt := learn(scorers[0], side, split, for_proof=limited)):
        scorers.append(learnt)
    scorers = [pool.extend(each, rule) for each in scorers] if pool else scorers
    limits = limits_of(rule, len(scorers))
    proofs = [prove(x.checks, rule, limits, x.vouching if limited else None) for x in scorers]
    shares = [widest_share(each) if len(proofs) > 1 else 0.0 for each in proofs]
    best = max(
        (at for at, each in enumerate(scorers) if each.merit >= 0),
        key=lambda at: (shares[at], scorers[at].merit),
    )
    scorer, proof = scorers[best], proofs[best]
    figures = compared(side, scorers, shares if limited else None, scorer) if side else None
    if classes is None:
        calibration = _calibrate(learning, scorer, rule, options, cast("Method", options["method"]))
    else:
        scorer, calibration = _calibrate_classes(classes, scorer, options, pool, describe=describe)
        if rule.decides and not rule.has_threshold:  # The sets have settled what is accepted.
            proof = prove(scorer.checks, rule, (), scorer.vouching)
    stage, certificate = make_stage(checks, scorer, proof, calibration)
    if (
        certificate
        and certificate.proved
        and not stage.pool
        and (doubt := hidden_clusters(rows.parts))
    ):
        raise InputError(doubt[1])
    policy = Policy(
        rule=rule if rule.decides else None,
        certificate=certificate,
        notes=(*checks.notes, *calibration.notes),
        chain=(stage,),
    )
    model_id = rows.models[0] if len(rows.models) == 1 else options["model_id"]
    return policy.with_stage(model_id=model_id, base_rate=base_rate, side_columns=figures), proof


def _calibrate(
    own: Checks, scorer: Scorer, rule: Rule, how: ScorerOptions, method: Method
) -> Calibration:
    if rule.review_cost and method == "none" and not own.rows.axis.makes_claim:
        raise InputError("A rule by cost needs a probability; `method=none` leaves a raw score.")
    return calibrate(
        scorer.checks,
        method,
        min_labels=how["min_labels"],
        own=own.rows if scorer.ranking else None,
        rng=np.random.default_rng(how["seed"]),
        pool=scorer.on_pool.checks if scorer.on_pool else None,
    )


def _calibrate_classes(
    fit: ClassFit, scorer: Scorer, how: ScorerOptions, pool: TeachingPool | None, *, describe: bool
) -> tuple[Scorer, Calibration]:
    """The top answer needs its own curve only if its probability is not that of being right."""
    finished, held_out = fit.finish(scorer.on_pool or scorer, describe=describe)
    if pool is None:
        scorer = finished
    elif scorer.on_pool and finished.checks is scorer.on_pool.checks:
        scorer = replace(scorer, classes=finished.classes)
    else:  # The sets decide, so the rows are counted again by those.
        scorer = pool.extend(finished, fit.rule)
    classes, raw = scorer.classes, how["method"] == "none"
    assert classes is not None
    differs = fit.has_strangers or scorer.ranking or fit.checks.rows.records
    top = _calibrate(fit.checks, scorer, fit.rule, how, "auto" if differs and not raw else "none")
    return scorer, replace(
        top,
        method=classes.map.method if classes.map else "none",
        held_out=held_out,
        notes=fit.notes(classes, top.labels),
        reliable=[each or raw for each in classes.calibrated],
    )


def provenance(checks: Checks) -> Provenance:
    tally, files = checks.everything, []
    for path in filter(Path.is_file, checks.rows.table.paths):  # A pipe can be read only once.
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            files.append(SourceFile(name=printable(path.name), bytes=file.tell(), sha256=digest))
    checked, errors, unchecked = (
        round(x.sum()) for x in (tally.rows, tally.errors, tally.unchecked)
    )
    return Provenance(files=tuple(files), rows=checked + unchecked, checked=checked, errors=errors)
