"""The audit by class: precision, recall, F1 and confusions among the accepted rows."""

import numpy as np

from greenlane.checks.checks import Checks
from greenlane.checks.counted import each_batch, own_ranks
from greenlane.checks.rows import ClassOutputs
from greenlane.policy.classes import answer
from greenlane.policy.schema import Classes
from greenlane.record import Span, defined
from greenlane.results.audit import ClassFigures, ClassReport, Confusion
from greenlane.stats import classes as stats
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.calibration.tables import effective_rows_per_mass
from greenlane.stats.classes.logits import chunks
from greenlane.stats.classes.metrics import ClassLosses, mean_scores, row_scores
from greenlane.stats.intervals import interval
from greenlane.stats.tally import UNCHECKED

_MOST_CONFUSIONS = 200


def class_report(
    data: ClassOutputs,
    checks: Checks,
    accepted: Bools,
    threshold: float | None,
    level: float,
    losses: ClassLosses | None = None,
) -> ClassReport:
    """`accepted` has an entry for each of the checks' rows. Counted rows come with `losses`."""
    checked, weight, times = _checked(checks)
    positions, accepted = checks.rows.positions[checked], accepted[checked]
    predicted, label = data.predicted[positions], data.label[positions]
    mass, count = (
        stats.class_counts(predicted, label, accepted, classes=len(data.layout.names), weight=each)
        for each in (weight, times)
    )
    worth = effective_rows_per_mass(checks.tally)

    def rates(hits: Floats, total: Floats) -> list[tuple[float | None, Span | None]]:
        """Return each class's rate with its interval, and last the rate over all classes."""
        hits, total = np.append(hits, hits.sum()), np.append(total, total.sum())
        ends = np.c_[
            hits / np.where(total > 0, total, np.nan), *interval(hits * worth, total * worth, level)
        ]
        return [(None, None) if np.isnan(x) else (x, (low, high)) for x, low, high in ends.tolist()]

    precision, recall = rates(mass.right, mass.answered), rates(mass.right, mass.total)
    with_unknown = rates(mass.right, mass.answered + mass.unknown)
    # F1 rises with the share of hits among hits and misses of both kinds, which is binomial.
    overlap = rates(mass.right, mass.answered + mass.total - mass.right)
    accepted_rows, support = (
        np.append(n, n.sum()) for n in (count.answered + count.unknown, count.total)
    )
    *each, overall = (
        ClassFigures(
            support=round(support[at]),
            accepted=round(accepted_rows[at]),
            precision=precision[at][0],
            precision_interval=precision[at][1],
            precision_with_unknown=with_unknown[at][0],
            recall=recall[at][0],
            recall_interval=recall[at][1],
            f1=None if share is None else _f1(share),
            f1_interval=None if ends is None else (_f1(ends[0]), _f1(ends[1])),
        )
        for at, (share, ends) in enumerate(overlap)
    )
    pairs = stats.confusions(predicted, label, accepted, weight=weight, count=times)
    scores = losses or mean_scores(_row_scores(data.logits, positions, label), label, weight)
    share = float(np.average(accepted, weights=weight))
    return ClassReport(
        threshold=threshold,
        accepted_share=share,
        abstained_share=1 - share,
        unknown=int(np.count_nonzero(label < 0) if times is None else times @ (label < 0)),
        log_loss=defined(scores.log_loss),
        brier=defined(scores.brier),
        overall=overall,
        per_class=dict(zip(data.layout.names, each, strict=True)),
        confusions=tuple(
            Confusion(
                label=data.layout.names[truth] if truth >= 0 else None,
                predicted=data.layout.names[said],
                rows=rows,
            )
            for truth, said, rows in np.c_[pairs.label, pairs.predicted, pairs.rows][
                :_MOST_CONFUSIONS
            ].tolist()
        ),
    )


def losses_in_batches(checks: Checks, classes: Classes | None) -> ClassLosses:
    """Return the losses of the model's own probabilities or of a policy's, from all the rows."""
    rows = checks.rows
    assert rows.index is not None
    assert rows.line is not None
    assert rows.classes is not None
    (checked, weight, times), label = _checked(checks), rows.classes.label[rows.positions]
    place = np.full(int(rows.index.line.max()) + 1, -1)
    place[rows.line[checked]] = np.flatnonzero(checked)
    sums = np.zeros((3, len(label)))
    for at, table in each_batch(rows.index):
        lines = place[rows.index.line[at]]
        if not (kept := lines >= 0).any():
            continue
        lines = lines[kept]
        logits = own_ranks(rows, table if kept.all() else table.take(np.flatnonzero(kept)))[1]
        assert logits is not None
        segment = None if rows.segment is None else rows.segment[lines]
        chances = (
            answer(classes, logits, segment).probabilities
            if classes
            else stats.softmax(logits.values)
        )
        for total, values in zip(sums, row_scores(chances, label[lines]), strict=True):
            np.add.at(total, lines, values)
    return mean_scores(sums[:, checked] / (1 if times is None else times), label[checked], weight)


def _checked(checks: Checks) -> tuple[Bools, Floats | None, Floats | None]:
    """Return which rows have a settled verdict, and their masses and counts unless those are 1."""
    rows, weight = checks.rows, None if checks.tally.weight is None else checks.row_weights()
    checked = (rows.verdict != UNCHECKED) & (True if rows.doubtful is None else ~rows.doubtful)
    if rows.count is None:
        return checked, None if weight is None else weight[checked], None
    mass = rows.count if weight is None else rows.count * weight
    return checked, mass[checked], rows.count[checked]


def _f1(overlap: float) -> float:
    return 2 * overlap / (1 + overlap)


def _row_scores(logits: Floats, positions: Ints, label: Ints) -> Floats:
    pieces = chunks(len(positions), logits.shape[1])
    return np.hstack([row_scores(stats.softmax(logits[positions[p]]), label[p]) for p in pieces])
