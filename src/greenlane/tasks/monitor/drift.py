"""Compare unchecked rows with those that a policy was fitted on."""

from dataclasses import dataclass

import numpy as np

from greenlane import words
from greenlane.io.keys import read_clusters, read_segments, segment_name
from greenlane.io.roles import Roles, several
from greenlane.io.table import Table
from greenlane.policy.router import Router
from greenlane.results.monitor import Drift, Shift
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.records import Records
from greenlane.stats.shift import shifts
from greenlane.stats.tally import dense_codes
from greenlane.tasks.policy import Policy
from greenlane.words import listed, percent

_NAMED = 5
_CANNOT_SEE = (
    "Unchecked rows cannot show errors: a changed template can lower accuracy and leave the "
    "scores where they were. Only checks of accepted rows see that."
)


@dataclass(frozen=True, kw_only=True)
class _Traffic:
    """The rows, or for whole records their weakest parts."""

    table: Table
    rank: Floats
    accepted: Bools
    cluster: Ints | None

    def worth(self, group: Ints) -> Floats:
        """Return the independent rows that one row is worth in each group, at worst."""
        if self.cluster is None:
            return np.ones(int(group.max()) + 1)
        clusters = int(self.cluster.max()) + 2
        pair = group.astype(np.int64) * clusters + self.cluster + 1
        pair = dense_codes(pair, int(pair.max()) + 1)[1]
        mates = np.where(self.cluster < 0, 1.0, np.bincount(pair)[pair])
        return np.bincount(group) / np.maximum(sum_by(group, mates), 1)


def decide(router: Router, table: Table, roles: Roles) -> tuple[Floats, Bools]:
    """Return each row's score, and whether it skips review."""
    router = router.for_checks(table, roles.get("scale"))
    scores = router.read(table, next(iter(several(roles.get("score"))), None))
    routed = router.route(table, scores, skip_invalid=bool(roles.get("skip_invalid")))
    return scores.values, routed.decided


def compare(policy: Policy, table: Table, roles: Roles) -> Drift:
    """Holds are lifted for the comparison, since they are not a change in the rows."""
    unheld = policy.with_stage(holds=()) if policy.stage.holds else policy
    scores, accepted = decide(unheld.router, table, roles)
    rank = policy.stage.axis.flip(scores)
    cluster = None
    if policy.stage.columns.cluster and all(map(table.find, policy.stage.columns.cluster)):
        cluster = read_clusters(table, policy.stage.columns.cluster)
    if policy.stage.unit == "cluster" and cluster is not None:
        weakest = Records.of(cluster).weakest(rank)
        table, rank, accepted, cluster = table.take(weakest), rank[weakest], accepted[weakest], None
    traffic = _Traffic(table=table, rank=rank, accepted=accepted, cluster=cluster)
    worth = float(traffic.worth(np.zeros(len(rank), np.intp))[0])
    warnings = [*_scores(policy, traffic, worth), *_load(policy, traffic, worth)]
    if policy.stage.segment_columns:
        warnings += _segments(policy, traffic)
    return Drift(
        rows=len(rank),
        review_share=1 - float(accepted.mean()),
        warnings=tuple(warnings),
        cannot_see=_CANNOT_SEE,
    )


def compare_latest(policy: Policy, table: Table, latest: Ints, roles: Roles) -> Drift:
    """Judge by the `latest` rows, which earlier ones must neither hide nor accuse."""
    drift = compare(policy, table.take(latest), roles)
    if drift.warnings or len(latest) == table.height:
        return drift
    whole = compare(policy, table, roles)
    return drift if whole.warnings else whole


def _scores(policy: Policy, traffic: _Traffic, worth: float) -> list[Shift]:
    rank = np.sort(traffic.rank[~np.isnan(traffic.rank)])
    if not policy.stage.profile or not len(rank):
        return []
    cuts, before = np.array(policy.stage.profile).T
    after = 1 - np.searchsorted(rank, policy.stage.axis.flip(cuts)) / len(rank)
    moved = shifts(before, policy.stage.labels * worth, after, len(rank) * worth) > 0
    if not moved.any():
        return []
    place = int((np.abs(after - before) * moved).argmax())
    was, now = float(before[place]), float(after[place])
    message = (
        f"Scores have {'risen' if (now - was) * policy.stage.axis.sign > 0 else 'fallen'}: "
        f"{percent(now)} are {words.on_scale(float(cuts[place]), policy.stage.scale)} or "
        f"{policy.stage.axis.side}, against {percent(was)} at fit."
    )
    return [Shift(kind="scores", segment=None, before=was, after=now, message=message)]


def _load(policy: Policy, traffic: _Traffic, worth: float) -> list[Shift]:
    if policy.certificate is None or not all(hold.columns for hold in policy.stage.holds):
        return []
    before = 1 - policy.certificate.evidence.decided_share
    after, rows = 1 - float(traffic.accepted.mean()), len(traffic.rank)
    moved = shifts(np.array([before]), policy.stage.labels * worth, np.array([after]), rows * worth)
    return [_load_shift(None, before, after)] if moved[0] else []


def _load_shift(segment: str | None, before: float, after: float) -> Shift:
    where = "" if segment is None else f" of {segment!r}"
    message = f"The review load{where} is {percent(after)}, against {percent(before)} at fit."
    return Shift(kind="review_load", segment=segment, before=before, after=after, message=message)


def _segments(policy: Policy, traffic: _Traffic) -> list[Shift]:
    codes, keys = read_segments(traffic.table, policy.stage.segment_columns)
    rows = np.bincount(codes)
    known = {segment.key: segment for segment in policy.stage.segments}
    before, labels = np.zeros((2, len(keys)))
    for place, key in enumerate(keys):
        if key in known and (seen := known[key].evidence):
            before[place], labels[place] = 1 - seen.decided_share, known[key].labels
    after, worth = 1 - sum_by(codes, traffic.accepted) / rows, traffic.worth(codes)
    sizes = shifts(before, labels * worth, after, rows * worth)
    found = [
        _load_shift(segment_name(keys[place]), float(before[place]), float(after[place]))
        for place in np.argsort(-sizes)[:_NAMED].tolist()
        if sizes[place]
    ]
    if new := [place for place in np.argsort(-rows).tolist() if keys[place] not in known]:
        share = float(rows[new].sum() / rows.sum())
        names = listed((segment_name(keys[place]) for place in new), _NAMED)
        message = (
            f"{percent(share)} are in {words.count(len(new), 'new segment')}, and go to review: "
            f"{names}."
        )
        found.append(
            Shift(kind="new_segments", segment=None, before=0.0, after=share, message=message)
        )
    return found
