"""A classifier's arithmetic as an engine's own expressions. `classes.py` is the reference.

Each class has a working column, so a query grows in step with the classes. Only the pair terms of
a `matrix` map grow with their square.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from greenlane.engines.class_reading import ClassNumbers, class_numbers
from greenlane.engines.reading import name_in
from greenlane.engines.steps import Expr, Steps
from greenlane.errors import InputError
from greenlane.io.table import Table
from greenlane.policy.formulas import interpolate
from greenlane.policy.schema import Classes
from greenlane.stats.classes.logits import SMALLEST_PROBABILITY, WIDEST_GAP
from greenlane.stats.classes.maps import LEAST_NOISE, ClassMap
from greenlane.stats.scales import NEGLIGIBLE

MOST_PAIRED = 200  # Classes with pair terms. `auto` tries none beyond this.
_LOWEST_LOG = -600.0  # PostgreSQL raises an error on underflow, here or in a later product.


def read_classes(
    steps: Steps, classes: Classes, score: str | None, table: Table | None
) -> ClassNumbers:
    """Read the policy's own columns, or the one named `score` in their place."""
    if classes.by_name:
        raise InputError(
            "The policy reads cells that name their classes, which SQL and lazy frames cannot. "
            "Fit it on a column for each class, or on one array, or apply it to a file."
        )
    columns = [name_in(table, name) for name in ([score] if score else classes.columns)]
    plain = len(classes.columns) == 1 and len(classes.names) == 2
    if len(columns) == 1 and not (plain or steps.holds(steps.column(columns[0]), "array")):
        raise InputError(
            f"Column {columns[0]!r} must hold an array with a number for each of the "
            f"{len(classes.names):,} classes. Convert it, as `vector_to_array` does for a vector "
            "in Spark, or `str.json_decode` for text in Polars."
        )
    count, sums_to_one = len(classes.names), classes.sums_to_one
    return class_numbers(steps, columns, classes.kind, count, sums_to_one=sums_to_one)


def logit_gaps(steps: Steps, classes: Classes, row: ClassNumbers) -> list[Expr]:
    """Return each logit minus the row's largest."""
    floor, widest = NEGLIGIBLE if classes.wide else SMALLEST_PROBABILITY, WIDEST_GAP
    if classes.wide and classes.map:
        widest *= max(1.0, classes.map.temperature, *classes.map.segment_temperature)

    def logit(x: Expr) -> Expr:
        return steps.call("ln", steps.greatest([x, floor])) if classes.kind == "probs" else x

    top = steps.let(logit(row.top))
    return [steps.let(steps.greatest([logit(x) - top, -widest])) for x in row.values]


def first_at(steps: Steps, values: Sequence[Expr], top: Expr) -> Expr:
    """Return the position of the first of `values` that reaches `top`."""
    last = len(values) - 1
    places = [steps.case((x >= top, at), otherwise=last) for at, x in enumerate(values[:-1])]
    return steps.let(steps.least(places))


def odds_against(steps: Steps, gaps: Sequence[Expr], winner: Expr) -> Expr:
    """Return the model's own odds against its top class."""
    rest = [steps.case((winner == at, 0.0), otherwise=_exp(steps, x)) for at, x in enumerate(gaps)]
    return steps.let(steps.total(rest))


def own_score(steps: Steps, odds: Expr) -> Expr:
    """Return the probability of the top class, as `own_scores` does. It never rises with `odds`."""
    top = steps.let(steps.lit(1.0) / (odds + 1.0))
    short = steps.call("divide", steps.call("floor", top * 1e4 + 0.5), 1e4)
    near = steps.call("abs", top - short) < (steps.lit(1.0) - top) * 1e-7 + 1e-15
    return steps.let(steps.case((near, short), otherwise=top))


@dataclass(frozen=True, slots=True)
class Mixture:
    """Weights that are scaled to sum to 1, with a share of noise spread evenly over them."""

    weights: Sequence[Expr]
    scale: Expr
    even: Expr

    @classmethod
    def of(cls, steps: Steps, weights: Sequence[Expr], noise: Expr) -> "Mixture":
        weights = [steps.let(weight) for weight in weights]
        scale = steps.let((steps.lit(1.0) - noise) / steps.total(weights))
        return cls(weights, scale, noise / float(len(weights)))

    def probability(self, weight: Expr) -> Expr:
        return weight * self.scale + self.even

    @property
    def probabilities(self) -> list[Expr]:
        return [self.probability(weight) for weight in self.weights]


class ClassMapping:
    """`ClassMap.probabilities` in the segments that are `calibrated`, and a softmax in the others.

    `place` is each row's position in `calibrated`.
    """

    def __init__(self, steps: Steps, calibrated: Sequence[bool], place: Expr) -> None:
        self.steps, self.calibrated, self.place = steps, calibrated, place
        self.applies: Expr = any(calibrated)
        if self.applies and not all(calibrated):
            self.applies = steps.let(steps.pick(list(map(int, calibrated)), place) == 1)

    def mixture(self, fitted: ClassMap | None, gaps: Sequence[Expr]) -> Mixture:
        steps = self.steps
        if fitted is None or self.applies is False:
            return Mixture.of(steps, [_exp(steps, gap) for gap in gaps], 0.0)
        own = self._by_segment(fitted.segment_temperature, fitted.temperature)
        temperature = self._or_raw(own, 1.0)
        # A gap is kept off 0, where the quotient could underflow.
        weights = [_exp(steps, steps.least([gap, -1e-100]) / temperature) for gap in gaps]
        tempered = Mixture.of(steps, weights, self._or_raw(fitted.noise, 0.0))
        if fitted.keeps_winner:
            return tempered
        weights = (self._affine if fitted.slope else self._curved)(fitted, tempered.probabilities)
        return Mixture.of(steps, weights, self._or_raw(LEAST_NOISE, 0.0))

    def _affine(self, fitted: ClassMap, chances: Sequence[Expr]) -> list[Expr]:
        if fitted.cross and len(chances) > MOST_PAIRED:
            raise InputError(
                f"The policy has a term for each pair of {len(chances):,} classes, and SQL and "
                f"lazy frames take those of {MOST_PAIRED}. Fit with `method=vector`, or apply it "
                "to a file."
            )
        steps, logits = self.steps, []
        logs = [steps.let(steps.call("ln", p)) for p in chances]
        for at, own in enumerate(logs):
            terms = [own * fitted.slope[at], fitted.intercept[at]]
            terms += [x * row[at] for x, row in zip(logs, fitted.cross, strict=False) if row[at]]
            if fitted.segment_intercept:
                terms.append(self._by_segment([row[at] for row in fitted.segment_intercept], 0.0))
            logits.append(steps.let(steps.case((self.applies, steps.total(terms)), otherwise=own)))
        top = steps.let(steps.greatest(logits))
        return [_exp(steps, z - top) for z in logits]

    def _curved(self, fitted: ClassMap, chances: Sequence[Expr]) -> list[Expr]:
        steps, one, weights = self.steps, self.steps.lit(1.0), []
        for p, curve in zip(chances, fitted.curves, strict=True):
            log_odds = steps.call("ln", p / steps.greatest([one - p, 1e-100]))
            mapped = _along(steps, fitted.knots, curve, log_odds)
            weight = one / (steps.call("exp", mapped * -1.0) + 1.0)
            weights.append(steps.case((self.applies, weight), otherwise=p))
        return weights

    def _by_segment(self, values: Sequence[float], pooled: float) -> Expr:
        every = [*values, *[pooled] * len(self.calibrated)][: len(self.calibrated)]
        return every[0] if len(set(every)) == 1 else self.steps.pick(every, self.place)

    def _or_raw(self, value: Expr, raw: float) -> Expr:
        if self.applies is True and isinstance(value, float):
            return value
        return self.steps.let(self.steps.case((self.applies, value), otherwise=raw))


def _along(steps: Steps, knots: Sequence[float], curve: Sequence[float], x: Expr) -> Expr:
    """Interpolate. Knots that are evenly spaced, as `fit` makes them, need no search."""
    step, last = knots[1] - knots[0], len(knots) - 1.0
    if any(knot != knots[0] + at * step for at, knot in enumerate(knots)):
        return interpolate(steps, knots, [curve], steps.let(x))
    position = steps.let(steps.least([steps.greatest([(x - knots[0]) / step, 0.0]), last]))
    left = steps.least([steps.call("floor", position), last - 1.0])
    piece = steps.call("as_integer", left)
    low, high = (steps.pick(ends, piece, exact=False) for ends in (curve[:-1], curve[1:]))
    return low * (left + 1.0 - position) + high * (position - left)


def _exp(steps: Steps, x: Expr) -> Expr:
    return steps.call("exp", steps.greatest([x, _LOWEST_LOG]))
