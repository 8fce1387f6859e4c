"""The Policy: a saved calibration and rule, and the ways to use it."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from greenlane.arguments import ONE_COLUMN, vet_arguments
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.files.write import write_atomic
from greenlane.io.lazy import engine_of
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data
from greenlane.policy.apply import Applying, apply_to, open_rows
from greenlane.policy.columns import DECISIONS, SCORE_TYPES
from greenlane.policy.pool import refuse_unseen_rows
from greenlane.policy.reasons import Reason
from greenlane.policy.router import Router
from greenlane.policy.schema import PolicyFile
from greenlane.settings import Share, whole
from greenlane.stats.scales import RANGES, Scale, from_percent
from greenlane.words import listed, on_scale


class Decision(NamedTuple):
    """The answer for one row. `decision` and `reason` are None if the policy has no rule."""

    probability: float | None
    score_type: str
    decision: str | None
    reason: str | None
    predicted: str | None = None  # These three are for classes.
    probabilities: dict[str, float] | None = None
    prediction_set: list[str] | None = None

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        return fields if self.probabilities else dict(list(fields.items())[:4])


class Policy(PolicyFile, frozen=True, kw_only=True):
    """Turns scores into probabilities and decisions. It is immutable, and safe between threads."""

    @cached_property
    def router(self) -> Router:
        return Router(self)

    @cached_property
    def _needs_table(self) -> bool:
        return bool(self.ranking or self.holds)

    @property
    def threshold_on_scale(self) -> float | None:
        """The number to compare the score column with: 98.67 where `threshold` is 0.9867 for a
        column of percents. None unless one threshold on that column serves all rows."""
        if self.threshold is None or self.ranking or self.classes:
            return None
        return round(100 * self.threshold, 13) if self.scale == "percent" else self.threshold

    @vet_arguments()
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as JSON. If that fails, an older file at `path` is left whole."""
        write_atomic(path, self.to_json())

    def to_json(self) -> bytes:
        """Return the saved file's content: indented, with each long list on one line."""
        lines = []
        for name, value in self.to_dict().items():
            text = msgspec.json.encode(value)
            if name in ("segments", "vectors") and value:
                text = b"[\n    %b\n  ]" % b",\n    ".join(map(msgspec.json.encode, value))
            elif name not in ("knots", "ranking", "parts", "classes"):
                text = msgspec.json.format(text).replace(b"\n", b"\n  ")
            lines.append(b'  "%b": %b' % (name.encode(), text))
        return b"{\n%b\n}\n" % b",\n".join(lines)

    @vet_arguments(score=ONE_COLUMN)
    def apply(
        self,
        data: Data,
        *,
        score: str | None = None,
        scale: Scale | None = None,
        model_id: str | None = None,
        prefix: str = "",
        skip_invalid: bool = False,
        spot_check: Share | None = None,
        spot_floor: int | None = None,
        id: str | Sequence[str] | None = None,
        seed: int = 0,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Return `data` with `probability`, `score_type` and, given a rule, `decision`, `reason`.

        `score` names the score column if it is not called what it was at fit. With `skip_invalid`,
        a row whose score is unreadable or outside the scale is reviewed; otherwise it is an error.
        A batch that seems to be on another scale is refused, unless `scale` states the policy's.
        `spot_check` marks that share of the accepted rows for checking, at least `spot_floor` in
        each segment; with an `id` column the same rows are marked on every run.
        """
        self.check_model(model_id)
        how = Applying(
            score=score,
            prefix=prefix,
            skip_invalid=skip_invalid,
            spot_check=spot_check,
            spot_floor=spot_floor,
            id=id,
            seed=seed,
            reading=Reading(sheet=sheet, encoding=encoding),
        )
        router = self.router.given(scale)
        routed = apply_to(router, data, how)
        # A Spark stream has no rows to look at yet.
        if router.scale_check and engine_of(data) and not getattr(data, "isStreaming", False):
            router.scale_check.frame(data, score or self.columns.score or "")
        return routed

    @vet_arguments()
    def to_sql(
        self,
        *,
        table: str | Sequence[str],
        dialect: str,
        prefix: str = "",
        scale: Scale | None = None,
    ) -> str:
        """Return one SELECT that adds the columns of `apply`, in that `dialect` of SQL.

        It reviews every row of a table that seems to be on another scale. Stating the policy's
        `scale` leaves that check out, and with it a second pass over the table.
        """
        from greenlane.policy.sql import to_sql

        return to_sql(self, table=table, dialect=dialect, prefix=prefix, scale=scale)

    @vet_arguments()
    def to_mailwoman(self, *, even_bins: bool = False) -> dict[str, Any]:
        """Return the content of a Mailwoman calibration.json."""
        from greenlane.policy.mailwoman import to_mailwoman

        return to_mailwoman(self, even_bins=even_bins)

    def decide(self, row: Mapping[str, Any], *, cluster_size: int = 1) -> Decision:
        """Return what `apply` would for one row.

        If the policy has clusters, `cluster_size` is the number of rows that this row's cluster
        holds in its segment. One row cannot show that, and a large cluster is not covered.
        """
        if self.unit == "cluster":
            raise InputError("This policy decides whole records. Give `apply` all their rows.")
        if self.pool is not None:
            refuse_unseen_rows(self, "`decide`")
        router = self.router
        if type(cluster_size) is not int:
            cluster_size = whole("cluster_size", cluster_size)
        try:
            score, signed = cells.number(row[self.columns.score or ""])
            place = router.places.get(tuple([cells.name(row[c]) for c in self.columns.by]), -1)
        except (LookupError, ValueError, TypeError):
            return self._decide_as_table(row, cluster_size)
        low, high = RANGES[self.scale]
        if high == 1 and (signed or self.scale == "percent"):
            score, signed = from_percent(score), False
        if (
            signed
            or place < 0
            or not low <= score <= high
            or self._needs_table
            or "model_id" in row
        ):
            return self._decide_as_table(row, cluster_size)
        segment, sign = self.segments[place], router.axis.sign
        if segment.probabilities is None:
            probability = float(router.axis.claim(np.array([score]))[0])
        else:
            probability = router.lookup.one(score, place)
        reason = Reason.NO_THRESHOLD
        if segment.threshold is not None:
            reason = Reason.BELOW if sign * score < sign * segment.threshold else Reason.ACCEPTED
            for gap in segment.gaps:
                stop = math.inf if gap.stop is None else sign * gap.stop
                reason = Reason.GAP if sign * gap.start <= sign * score < stop else reason
        return self._decision(
            probability, segment.probabilities is not None, reason, place, cluster_size
        )

    def _decide_as_table(self, row: Mapping[str, Any], cluster_size: int) -> Decision:
        """Take the long way for side columns, and for any row that is out of the ordinary."""
        if not hasattr(row, "items"):
            raise InputError(
                f"decide() takes a row, like {{{self.columns.score!r}: 0.93}}, not {listed([row])}."
            )
        alone = {
            column: [0] for column in self.columns.cluster if cells.name(row.get(column)) == ""
        }
        table = open_table({name: [value] for name, value in row.items()} | alone)
        table.name, table.where = "The row", lambda _: "The row"
        if open_rows(self, table, Applying()).fields:
            raise InputError("This row has several fields to decide. Use `policy.apply([row])`.")
        routed = self.router.route(table, self.router.read(table))
        key = tuple(cells.names(table, column)[1][0] for column in self.columns.by)
        decision = self._decision(
            float(routed.probability[0]),
            bool(routed.calibrated[0]),
            Reason(routed.reason[0]),
            self.router.places.get(key, -1),
            cluster_size,
        )
        if self.classes is None or routed.answers is None or decision.probability is None:
            return decision
        names, answers = self.classes.names, routed.answers
        chances = dict(zip(names, answers.probabilities[0].tolist(), strict=True))
        members = None if answers.member is None else compress(names, answers.member[0])
        return decision._replace(
            predicted=names[answers.predicted[0]],
            probabilities=chances,
            prediction_set=None if members is None else sorted(members, key=lambda n: -chances[n]),
        )

    def _decision(
        self, probability: float, calibrated: bool, reason: Reason, place: int, cluster_size: int
    ) -> Decision:
        known = None if math.isnan(probability) else probability
        if self.rule is None:
            return Decision(known, SCORE_TYPES[calibrated], None, None)
        if cluster_size > 1 and cluster_size > self.router.largest[place]:
            reason = max(reason, Reason.CLUSTER)
        text = self.router.texts[reason]
        return Decision(known, SCORE_TYPES[calibrated], DECISIONS[reason > 0], text)

    def __repr__(self) -> str:
        cut = "None" if self.threshold is None else on_scale(self.threshold, self.scale)
        cut = "learnt" if self.ranking and self.rule else cut
        return f"<Policy {self.method}, {self.labels:,} labels, threshold {cut}>"
