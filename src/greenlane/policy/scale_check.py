"""Notice a batch of scores that is on another scale than the policy's.

One score seldom shows its scale: 0.4 is a fraction, a percent and a logit. A batch does, by lying
where another scale puts its scores and this policy's rows seldom were. The test needs only the
count and the extremes of the scores in a few regions, so it is written once for arrays, batches of
a file, lazy frames and SQL.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from greenlane.engines import reading
from greenlane.engines.steps import Expr, Steps
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.class_scores import Logits
from greenlane.io.files.streams import FileStream
from greenlane.io.scores import Scores
from greenlane.io.table import Table
from greenlane.policy.class_formulas import read_classes
from greenlane.policy.schema import Stage
from greenlane.record import Span
from greenlane.stats.arrays import Floats
from greenlane.stats.scales import NO_SCORE, RANGES

GLIMPSE = 10_000  # Rows that, if they look right, spare the others from being looked at.
_FEWEST = 3
_RARE = 0.08  # A share of the policy's rows that its profile cannot tell from none.
_CHANCE = 1e-5  # Of taking independent rows like those at fit for another scale.
_HUGE = 1e6  # Beyond this a score is junk, and on no scale.
_SURE_LOGIT = 20.0
_READS = {
    "probability": "probabilities from 0 to 1",
    "percent": "percents from 0 to 100",
    "logit": "logits",
    "logprob": "log-probabilities",
    "raw": "raw scores",
    "distance": "distances",
}

Regions = Sequence[Sequence[Expr]]  # For each, the count, least and greatest of the scores in it.


@dataclass(frozen=True, slots=True)
class _Lookalike:
    """Another scale, whose scores are valid on this one. All lie in `span`, and most in `core`."""

    name: str
    span: Span
    core: Span
    share: float  # Of the batch, that must be in `span`. The rest may be stray cells.
    fewest: int


class ScaleCheck:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.unit = stage, 100.0 if stage.scale == "percent" else 1.0
        self.lookalikes = self._lookalikes()

    def _lookalikes(self) -> list[_Lookalike]:
        stage, spans = self.stage, {}
        if stage.labelled_range is None or stage.classes:
            return []
        if stage.scale not in ("probability", "logprob"):
            spans["fractions"] = (0.0, 1.0), (0.0, 1.0)
        if stage.scale in ("logit", "raw", "distance"):
            low, high = stage.labelled_range
            # A record's other parts may score far above the weakest, on which it was fitted.
            far = math.inf if stage.unit == "cluster" else max(high + (high - low) / 4, 1.0)
            far = min(far, _SURE_LOGIT) if stage.scale == "logit" else far
            spans["percents"] = (0.0, 100.0), (far if far < 100 else 0.0, 100.0)
            # Low logits are common, but do not crowd just under 0 as log-probabilities do.
            deepest = -_HUGE if stage.scale != "logit" and low >= 0 else -math.log(2)
            spans["log-probabilities"] = (-_HUGE, 0.0), (deepest, 0.0)
        # The rows of one cluster are alike, so it takes more of them to show anything.
        found, size = [], min(max(each.largest_cluster or 1 for each in stage.segments), 5)
        for name, (span, core) in spans.items():
            # The chance for each row in the core. There are under 4^k ways for k to be most.
            chance = self._share(core) * (1 if span == core else 4)
            if chance < 1:
                fewest = _FEWEST if chance < _RARE else math.ceil(math.log(_CHANCE, chance))
                share = 1 - (1 - self._share(span)) / 20
                found.append(_Lookalike(name, span, core, share, fewest * (size if chance else 1)))
        return found

    def _share(self, span: Span) -> float:
        """Return an upper bound on the share of the rows at fit that lay in `span`."""
        stage, axis = self.stage, self.stage.axis
        low, high = sorted(axis.flip(end / self.unit) for end in span)
        cuts = [(axis.flip(score), share) for score, share in stage.profile]
        seen = [*map(axis.flip, stage.labelled_range or ()), *(rank for rank, _ in cuts)]
        if high < min(seen) or low > max(seen):
            return 0.0
        from_low = min((share for rank, share in cuts if rank <= low), default=1.0)
        return from_low - max((share for rank, share in cuts if rank > high), default=0.0)

    def _masks(self, x: Expr) -> list[Expr]:
        """Return the regions. A zero is in none, as it tells no scale from another."""
        low, high = (end * self.unit for end in RANGES[self.stage.scale])
        outside = ((x < low - 0.01) | (x > high + 0.01)) & (x > -_HUGE) & (x < _HUGE)
        spans = [span for each in self.lookalikes for span in (each.span, each.core)]
        inside = [(x > low) & (x <= high) & (x != 0.0) for low, high in spans]
        regions = [(x < 0.0) | (x > 0.0), outside]
        if self.stage.axis.is_probability:
            regions = [region & (x != NO_SCORE) for region in regions]
        return [*regions, *inside]

    def _signs(self, regions: Regions) -> dict[str, Expr]:
        """Return, by the name of each other scale, whether the batch seems to be on it."""
        if self.stage.classes:
            return {"another kind": self._class_sign(regions)}
        (rows, _, _), (outside, low, high), *rest = regions
        many = (outside * 4 > rows + 4) | (outside * 20 > rows + 400)
        # One value among valid scores, such as -1, is a mark for "no score".
        signs = {"another scale": many & ((low < high) | (outside == rows))}
        for each, span, core in zip(self.lookalikes, rest[::2], rest[1::2], strict=True):
            most = (core[0] >= each.fewest) & (core[0] * 2 > rows)
            signs[each.name] = most & (span[0] >= rows * each.share)
        return signs

    def _regions(self, values: Floats) -> Floats:
        return _summary(values, self._masks(values))

    def _looks(self, regions: Floats) -> str | None:
        signs = self._signs(regions.tolist())
        return next((name for name, holds in signs.items() if holds), None)

    def scores(self, table: Table, scores: Scores) -> None:
        """Refuse a table if its `scores`, or those of one of its files, are on another scale."""
        if not (self.lookalikes or len(scores.fault.rows)):
            return
        files = [slice(*ends) for ends in pairwise((*table.starts, table.height))]
        samples = (x[:: len(x) // GLIMPSE + 1] for x in (scores.values[rows] for rows in files))
        if len(scores.fault.rows) or any(
            self._looks(self._regions(x * self.unit)) for x in samples
        ):
            bare = _bare(table, scores.fault.column)
            found = [self._regions(bare[rows]) for rows in files]
            self._refuse(
                found, scores.fault.column, table.name, lambda n: table.where(files[n].start)
            )

    def stream(self, stream: FileStream, column: str) -> None:
        """Refuse large files. A sorted one may begin like another scale, so then all are read."""

        def regions(file: FileStream, enough: float) -> Floats:
            total = self._regions(np.empty(0))
            for table in file:
                total = _total([total, self._regions(_bare(table, column))])
                if total[0, 0] >= enough:
                    break
            return total

        files = stream.each_file()
        if any(self._looks(regions(file, GLIMPSE)) for file in files):
            found = [regions(file, math.inf) for file in files]
            self._refuse(found, column, stream.name, lambda n: files[n].where(0))

    def frame(self, frame: Any, score: str | None) -> None:
        """Refuse a lazy frame. All of it is run only if its first rows look wrong."""
        from greenlane.engines import frames

        steps, names = frames.steps_for(frame), frames.outline(frame)
        column = score or self.stage.columns.score or ""
        if frames.is_stream(frame) or not (self.stage.classes or names.find(column)):
            return
        values = self.expressions(steps, score, names)
        for part in (frame.limit(GLIMPSE), frame):
            if not self._looks(regions := frames.summarise(part, steps, values)):
                return
        if self.stage.classes:
            raise self._class_question(frames.FRAME)
        self._refuse([regions], column, frames.FRAME, str)

    def expressions(self, steps: Steps, score: str | None, table: Table | None) -> list[Expr]:
        """Return for each region the score, or null if it lies elsewhere or has a % sign."""
        if classes := self.stage.classes:
            row = read_classes(steps, classes, score, table)
            first, second = row.values[:2]
            if classes.kind == "probs":
                return [second, steps.case((row.invalid, second))]
            masks = _logit_masks(first, second, row.least, row.total)
            return [steps.case((row.usable & mask, second)) for mask in masks]
        cell = reading.number(
            steps, reading.name_in(table, score or self.stage.columns.score or "")
        )
        bare = steps.let(steps.case((cell.signed, None), otherwise=cell.value))
        return [steps.case((mask, bare)) for mask in self._masks(bare)]

    def any_sign(self, regions: Regions) -> Expr:
        return reduce(operator.or_, self._signs(regions).values())

    def _refuse(
        self, files: Sequence[Floats], column: str, table: str, start: Callable[[int], str]
    ) -> None:
        """Judge the files together, and then each. `start` names the first row of one."""
        if looks := self._looks(total := _total(files)):
            raise self._question(total, looks, f"Column {column!r} of {table}")
        # Sorted rows that were cut into files are let off, if together they are as at fit.
        ranges = sorted(each[0, 1:].tolist() for each in files if each[0, 0])
        in_order = all(first[1] <= second[0] for first, second in pairwise(ranges))
        cores = zip(self.lookalikes, total[3::2, 0], strict=True)
        usual = [x.name for x, rows in cores if rows <= 2 * self._share(x.core) * total[0, 0]]
        for number, each in enumerate(files):
            # Among many small files, one would look odd by chance.
            looks = self._looks(each) if each[0, 0] >= min(len(files), 30) else None
            if looks and not (in_order and looks in usual):
                raise self._question(each, looks, f"From {start(number)} on, column {column!r}")

    def _question(self, regions: Floats, looks: str, subject: str) -> InputError:
        scale, (_, low, high) = self.stage.scale, regions[0]
        if looks == "another scale" and scale == "probability" and 0 <= low <= high <= 100:
            looks = "percents"
        remedy = {
            ("percent", "fractions"): "Multiply them by 100.",
            ("probability", "percents"): "Divide them by 100, or write them with a % sign.",
        }.get((scale, looks), "Give the scores as they were at fit, or fit again on these.")
        return InputError(
            f"{subject} runs from {low:.6g} to {high:.6g}, which looks like "
            f"{looks}, but the policy's scale is {scale}. {remedy} "
            f"If they really are {_READS[scale]}, add `scale={scale}`."
        )

    def classes(self, table: Table, logits: Logits) -> None:
        """Refuse probabilities or percents in place of logits, and the other way round."""
        assert self.stage.classes is not None
        if self.stage.classes.kind == "probs":
            regions = np.array([[table.height, 0, 0], [len(logits.fault.rows), 0, 0]])
        else:
            step = table.height // GLIMPSE + 1
            z = logits.values[::step][logits.usable[::step]]
            regions = _summary(z[:, 1], _logit_masks(z[:, 0], z[:, 1], z.min(1), z.sum(1)))
        if self._looks(regions):
            raise self._class_question(table.name)

    def _class_sign(self, regions: Regions) -> Expr:
        """For `probs` the regions are all rows and those at fault. See also `_logit_masks`."""
        known = self.stage.classes
        assert known is not None
        (rows, low, high), *rest = regions
        counts = [count for count, _, _ in rest]
        sign = (counts[-1] * 2 > rows) & (counts[-1] > 1)
        if known.kind == "probs" or len(known.names) > 2:
            return sign
        # With 0 for the first class throughout, there is one logit, for the second.
        paired, sure, _ = counts
        sign, lone = sign & (paired > 0), (paired == 0) & (low >= 0.0)
        if (share := self._share((0.5, 0.74))) < 1:
            fewest = math.floor(math.log(_CHANCE, share)) if share > 0 else 0
            sign |= lone & (high <= 1.0) & (rows > fewest)
        if self._share((1 - 1e-9, 1.0)) < 0.25:
            sign |= lone & (high <= 100.0) & (sure * 2 > rows) & (sure > 2)
        return sign

    def _class_question(self, table: str) -> InputError:
        reads, looks = "logits", "probabilities or percents"
        if (scale := _scale_read(self.stage)) != "logit":
            reads, looks = "probabilities from 0 to 1", "something else"
        return InputError(
            f"The policy reads {reads} for its classes, but most rows of {table} hold "
            f"{looks}. Give them as they were at fit, or fit again on these. If they really "
            f"are {reads}, add `scale={scale}`."
        )


def _logit_masks(first: Expr, second: Expr, least: Expr, total: Expr) -> list[Expr]:
    """Return the regions for rows of logits: all rows, those whose first is not 0, those whose
    second is huge, and those that add up as probabilities or percents do."""
    whole = ((total > 0.975) & (total < 1.025)) | ((total > 97.5) & (total < 102.5))
    return [least <= second, first != 0.0, second > _SURE_LOGIT, whole & (least >= 0.0)]


def _summary(values: Floats, masks: Sequence[Expr]) -> Floats:
    parts = (values[mask] for mask in masks)
    return np.array([(len(x), x.min(initial=np.inf), x.max(initial=-np.inf)) for x in parts])


def _bare(table: Table, column: str) -> Floats:
    """Return the numbers as they are written, with NaN for those that a % sign settles."""
    found = cells.numbers(table, column)
    if found.percent is None:
        return found.values
    values = found.values.copy()
    values[found.percent] = np.nan
    return values


def _total(parts: Sequence[Floats]) -> Floats:
    rows, low, high = np.transpose(parts, (2, 0, 1))
    return np.column_stack([rows.sum(axis=0), low.min(axis=0), high.max(axis=0)])


def is_stated(stage: Stage, scale: str | None) -> bool:
    """Return whether the user has said that a batch is on the policy's scale."""
    if scale not in (None, own := _scale_read(stage)):
        raise InputError(
            f"`scale={scale}` is not the policy's, which reads {_READS[own]}. "
            "Convert the scores, or fit again on that scale."
        )
    return scale is not None


def _scale_read(stage: Stage) -> str:
    """Return the scale of the cells that the policy reads."""
    return "logit" if stage.classes and stage.classes.kind == "logits" else stage.scale
