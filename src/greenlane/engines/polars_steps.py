"""Steps as Polars expressions, all of which its streaming engine can run except `over`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import polars as pl

from greenlane.engines.steps import Expr, Function, Kind, Steps

_FUNCTIONS: dict[Function, Callable[..., pl.Expr]] = {
    "abs": pl.Expr.abs,
    "asinh": pl.Expr.arcsinh,
    "exp": pl.Expr.exp,
    "floor": pl.Expr.floor,
    "ln": pl.Expr.log,
    "rint": lambda x: x.round(mode="half_to_even"),
    "as_single": lambda x: x.cast(pl.Float32).cast(pl.Float64),
    "is_nan": pl.Expr.is_nan,
    "as_text": lambda x: x.cast(pl.String),
    "epoch": lambda x: x.dt.epoch("us") // 1_000_000,
    "as_double": lambda x: x.cast(pl.Float64, strict=False),
    "parse": lambda x: x.cast(pl.Float64, strict=False),
    # Polars would multiply by the reciprocal of a constant, so the divisor is made to vary.
    "divide": lambda x, by: x / (x * 0.0 + by),
    "lower": lambda x: x.str.to_lowercase(),
    "trim": lambda x, characters: x.str.strip_chars(characters),
    "replace": lambda x, old, new: x.str.replace_all(old, new, literal=True),
}


class PolarsSteps(Steps):
    def __init__(self, schema: pl.Schema) -> None:
        super().__init__()
        self._schema = schema

    def column(self, name: str) -> Expr:
        # By position, since Polars takes a name such as "*" or "^a$" for a pattern.
        return pl.nth(self._schema.names().index(name))

    def lit(self, value: Expr) -> Expr:
        if isinstance(value, pl.Expr):
            return value
        if isinstance(value, int) and not isinstance(value, bool):
            return pl.lit(int(value), pl.Int32)
        return pl.lit(value, pl.Float64 if isinstance(value, float) else None)

    def holds(self, column: Expr, kind: Kind) -> Expr:
        dtype = pl.LazyFrame(schema=self._schema).select(column).collect_schema().dtypes()[0]
        if kind == "single":
            return dtype == pl.Float32
        return dtype.is_float() or dtype.is_integer()

    def call(self, function: Function, *values: Expr) -> Expr:
        return _FUNCTIONS[function](*values)

    def translate(self, text: Expr, characters: Mapping[str, str]) -> Expr:
        return self.let(text.str.replace_many(list(characters), list(characters.values())))

    def concat(self, *texts: Expr) -> Expr:
        return pl.concat_str(map(self.lit, texts))

    def code(self, text: Expr, codes: Mapping[str, int], otherwise: int) -> Expr:
        if not codes:
            return self.lit(otherwise)
        return text.replace_strict(codes, default=otherwise, return_dtype=pl.Int32)

    def search(self, edges: Sequence[float], value: Expr) -> Expr:
        # A bisection by hand: `search_sorted` would make the engine hold the whole column.
        steps = len(edges).bit_length()
        padded = [*edges, *[float("inf")] * ((1 << steps) - len(edges))]
        count = self.lit(0)
        for step in (1 << power for power in reversed(range(steps))):
            reached = value >= self.pick(padded, count + (step - 1))
            count = self.let(count + reached.cast(pl.Int32) * step)
        return count

    def over(self, how: Literal["min", "max", "count"], value: Expr, *keys: Expr) -> Expr:
        return self.let(getattr(value, how)().over(*keys))

    def _case(self, branches: Sequence[tuple[Expr, Expr]], otherwise: Expr) -> Expr:
        for condition, value in reversed(branches):
            otherwise = pl.when(condition).then(value).otherwise(otherwise)
        return otherwise

    def _pick(self, values: Sequence[float | str], index: Expr, exact: bool) -> Expr:
        return pl.lit(list(values)).list.get(index)

    def _reference(self, name: str) -> Expr:
        return pl.col(name)

    def _uses(self, value: Expr) -> Sequence[str]:
        names: list[str] = value.meta.root_names()
        return names
