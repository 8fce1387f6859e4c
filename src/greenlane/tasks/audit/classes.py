"""The audit by class: precision, recall, F1 and confusions among the accepted rows."""

import numpy as np

from greenlane.checks.checks import Checks
from greenlane.checks.rows import ClassOutputs
from greenlane.record import Span, defined
from greenlane.results.audit import ClassFigures, ClassReport, Confusion
from greenlane.stats import classes as stats
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.calibration.tables import effective_rows_per_mass
from greenlane.stats.classes.logits import chunks
from greenlane.stats.classes.metrics import mean_scores, row_scores
from greenlane.stats.intervals import interval
from greenlane.stats.tally import UNCHECKED

_MOST_CONFUSIONS = 200


def class_report(
    data: ClassOutputs, checks: Checks, accepted: Bools, threshold: float | None, level: float
) -> ClassReport:
    """`accepted` has an entry for each row of `found`."""
    checked = checks.rows.verdict != UNCHECKED
    positions, accepted, weight = (
        checks.rows.positions[checked],
        accepted[checked],
        checks.row_weights(),
    )
    weight = None if weight is None or checks.tally.weight is None else weight[checked]
    predicted, label, size = (
        data.predicted[positions],
        data.label[positions],
        len(data.layout.names),
    )
    mass = stats.class_counts(predicted, label, accepted, classes=size, weight=weight)
    count = stats.class_counts(predicted, label, accepted, classes=size)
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
    pairs = stats.confusions(predicted, label, accepted, weight=weight)
    scores = mean_scores(_row_scores(data.logits, positions, label), label, weight)
    share = float(np.average(accepted, weights=weight))
    return ClassReport(
        threshold=threshold,
        accepted_share=share,
        abstained_share=1 - share,
        unknown=int(np.count_nonzero(label < 0)),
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


def _f1(overlap: float) -> float:
    return 2 * overlap / (1 + overlap)


def _row_scores(logits: Floats, positions: Ints, label: Ints) -> Floats:
    pieces = chunks(len(positions), logits.shape[1])
    return np.hstack([row_scores(stats.softmax(logits[positions[p]]), label[p]) for p in pieces])
