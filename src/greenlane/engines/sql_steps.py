"""Steps as SQL expressions."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

from greenlane.engines.dialects import SqlDialect
from greenlane.engines.steps import Expr, Function, Kind, Steps
from greenlane.io.lazy import WORKING

_FEW = 12  # Branches in one CASE. Longer lists are packed, or split into a tree.
_DEEPEST = 20  # Nested calls. SQLite's parser overflows at about 30.


def _operator(symbol: str) -> Callable[["Sql", object], "Sql"]:
    return lambda self, other: Sql(f"({self} {symbol} {self.like(other)})", self.dialect)


class Sql:
    """An expression. Any Python value that it meets becomes a quoted literal."""

    def __init__(self, text: str, dialect: SqlDialect) -> None:
        self.text, self.dialect = text, dialect

    def __str__(self) -> str:
        return self.text

    def like(self, value: object) -> "Sql":
        """Return `value` as an expression in the same dialect."""
        match value:
            case Sql():
                return value
            case None:
                text = "NULL"
            case bool():
                text = str(value).upper()
            case int() | float():
                text = str(int(value)) if isinstance(value, int) else self.dialect.double(value)
                text = f"({text})" if text.startswith("-") else text
            case _:
                text = self.dialect.text(str(value))
        return Sql(text, self.dialect)

    __add__, __sub__, __mul__, __truediv__ = map(_operator, "+-*/")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __and__, __or__ = map(_operator, ("AND", "OR"))
    __eq__: Any = _operator("=")
    __ne__: Any = _operator("<>")

    def __invert__(self) -> "Sql":
        return Sql(f"(NOT {self})", self.dialect)

    def is_null(self) -> "Sql":
        return Sql(f"({self} IS NULL)", self.dialect)


class SqlSteps(Steps):
    def __init__(self, dialect: SqlDialect, texts: Collection[str] = ()) -> None:
        super().__init__()
        self.dialect = dialect
        self.texts = texts  # Columns that are known to hold text, and so may have a collation.
        self.inputs: dict[str, str] = {}  # The name under which the steps know each column.
        self.has_windows = False

    def column(self, name: str) -> Expr:
        column = self._sql(self.inputs.setdefault(name, f"{WORKING}in_{len(self.inputs)}"))
        return self.call("as_text", column) if name in self.texts else column

    def lit(self, value: Expr) -> Expr:
        return self._sql("").like(value)

    def holds(self, column: Expr, kind: Kind) -> Expr:
        return kind in self.dialect.templates and self.call(kind, column)

    def call(self, function: Function | Kind, *values: Expr) -> Expr:
        return self._sql(self.dialect.templates[function].format(*map(self.lit, values)))

    def translate(self, text: Expr, characters: Mapping[str, str]) -> Expr:
        for done, (old, new) in enumerate(characters.items(), 1):
            text = self.call("replace", text, old, new)
            text = text if done % _DEEPEST else self.let(text)
        return self.let(text)

    def concat(self, *texts: Expr) -> Expr:
        return self._sql("(" + " || ".join(str(self.lit(text)) for text in texts) + ")")

    def code(self, text: Expr, codes: Mapping[str, int], otherwise: int) -> Expr:
        if len(codes) > _FEW and (packed := self.dialect.packed_codes(codes, str(text))):
            return self._sql(f"COALESCE({packed}, {self.lit(otherwise)})")
        if len(codes) <= _FEW:
            return self.case(*((text == key, codes[key]) for key in codes), otherwise=otherwise)
        # Split with IN and not with <, since the order of texts depends on the encoding.
        keys, size, branches = list(codes), max(-(-len(codes) // _FEW), _FEW), []
        for start in range(0, len(keys), size):
            part = {key: codes[key] for key in keys[start : start + size]}
            among = self._sql(f"({text} IN ({', '.join(map(self.dialect.text, part))}))")
            branches.append((among, self.code(text, part, otherwise)))
        return self.case(*branches, otherwise=otherwise)

    def search(self, edges: Sequence[float], value: Expr) -> Expr:
        return self.let(self._tree(edges, range(len(edges) + 1), value))

    def over(self, how: Literal["min", "max", "count"], value: Expr, *keys: Expr) -> Expr:
        self.has_windows = True
        shared = ", ".join(map(str, keys))
        return self.let(self._sql(f"{how.upper()}({value}) OVER (PARTITION BY {shared})"))

    def _case(self, branches: Sequence[tuple[Expr, Expr]], otherwise: Expr) -> Expr:
        whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
        return self._sql(f"CASE {whens} ELSE {otherwise} END")

    def _pick(self, values: Sequence[float | str], index: Expr, exact: bool) -> Expr:
        floats = [value for value in values if isinstance(value, float)]
        if len(floats) > _FEW and (packed := self.dialect.packed_floats(floats, str(index), exact)):
            return self._sql(packed)
        return self._tree(range(1, len(values)), values, index)

    def _tree(self, edges: Sequence[Expr], values: Sequence[Expr], key: Expr) -> Expr:
        """Return the value before the first edge above `key`, in few and shallow comparisons."""
        if len(values) == 1:
            return self.lit(values[0])
        size = -(-len(values) // _FEW)
        starts = range(0, len(values), size)
        parts = [self._tree(edges[at : at + size], values[at : at + size], key) for at in starts]
        below = [key < edges[start - 1] for start in starts[1:]]
        return self.case(*zip(below, parts, strict=False), otherwise=parts[-1])

    def _reference(self, name: str) -> Expr:
        return self._sql(name)

    def _uses(self, value: Expr) -> Sequence[str]:
        return re.findall(rf"{WORKING}\d+", str(value))

    def _sql(self, text: str) -> Sql:
        return Sql(text, self.dialect)
