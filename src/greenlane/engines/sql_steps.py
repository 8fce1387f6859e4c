"""Steps as SQL expressions."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from greenlane.engines.dialects import SqlDialect
from greenlane.engines.steps import Bitwise, Expr, Function, Kind, Steps, Window
from greenlane.io.lazy import WORKING

_FEW = 12  # Branches in one CASE. Longer lists are packed, or split into a tree.
_DEEPEST = 20  # Nested calls. SQLite's parser overflows at about 30.
_WIDEST = 50  # Terms of one sum or call. SQLite takes 127 arguments, and a long sum is a deep tree.
_RANK_DIGITS = 18

ROW_HASH = f"{WORKING}in_row"


def working_names(value: Expr) -> list[str]:
    """Return the inputs and the named results that an expression reads."""
    return re.findall(rf"{WORKING}(?:\d+|in_\w+)", str(value))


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
                text = (
                    str(int(value)) if isinstance(value, int) else self.dialect.double(float(value))
                )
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
    """`kinds` has what is known of the columns: a `Kind`, or "text", which may have a collation."""

    def __init__(self, dialect: SqlDialect, kinds: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.dialect, self.kinds = dialect, kinds or {}
        self.inputs: dict[str, str] = {}  # The name under which the steps know each column.
        self.has_windows = self.hashes_rows = False
        self._kind_of: dict[str, str | None] = {}

    def column(self, name: str) -> Expr:
        alias = self.inputs.setdefault(name, f"{WORKING}in_{len(self.inputs)}")
        self._kind_of[alias] = kind = self.kinds.get(name)
        return self.call("as_text", self._sql(alias)) if kind == "text" else self._sql(alias)

    def lit(self, value: Expr) -> Expr:
        return self._sql("").like(value)

    def holds(self, column: Expr, kind: Kind) -> Expr:
        if (known := self._kind_of.get(str(column))) or kind == "array":
            return known == kind or (known, kind) == ("single", "number")
        return kind in self.dialect.templates and self.call(kind, column)

    def call(self, function: Function | Kind, *values: Expr) -> Expr:
        return self._filled(function, *values)

    def bitwise(self, operation: Bitwise, word: Expr, other: Expr) -> Expr:
        if self.dialect.templates[operation].count("{0}") > 1:
            word = self.let(word)
        mask = [2 ** (64 - other) - 1] if operation == "shift" else []
        return self._filled(operation, word, other, *mask)

    def word(self, value: int) -> Expr:
        return self.lit(self.dialect.word(value))

    def row_hash(self) -> Expr:
        self.hashes_rows = True
        return self._sql(ROW_HASH)

    def total(self, values: Sequence[Expr]) -> Expr:
        return self._nested("({0})", " + ", values)

    def least(self, values: Sequence[Expr]) -> Expr:
        return self._nested(self.dialect.templates["least"], ", ", values)

    def greatest(self, values: Sequence[Expr]) -> Expr:
        return self._nested(self.dialect.templates["greatest"], ", ", values)

    def reaching(self, values: Sequence[Expr], mass: Expr) -> Expr:
        return self._filled("reaching", self._array(values), mass)

    def in_order(self, names: Sequence[str], ranks: Sequence[Expr]) -> Expr:
        # Every engine can sort an array of text. So each name follows a number of a fixed width.
        start, step = 10 ** (_RANK_DIGITS - 1), len(names)
        texts = [
            self.concat(self.call("as_text", rank * step + (start + at)), name)
            for at, (name, rank) in enumerate(zip(names, ranks, strict=True))
        ]
        return self._filled("sorted", self._array(texts), _RANK_DIGITS + 1)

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

    def over(self, how: Window, value: Expr, *keys: Expr) -> Expr:
        self.has_windows = True
        shared = ", ".join(map(str, keys))
        argument, order = (
            ("", f" ORDER BY {value}") if how in ("dense_rank", "row_number") else (value, "")
        )
        return self.let(self._sql(f"{how.upper()}({argument}) OVER (PARTITION BY {shared}{order})"))

    def _filled(self, template: str, *values: Expr) -> Expr:
        return self._sql(self.dialect.templates[template].format(*map(self.lit, values)))

    def _array(self, values: Sequence[Expr]) -> Expr:
        return self._sql(self.dialect.array([str(self.lit(value)) for value in values]))

    def _nested(self, template: str, separator: str, values: Sequence[Expr]) -> Expr:
        if len(values) == 1:
            return self.lit(values[0])
        if len(values) > _WIDEST:
            parts = (values[at : at + _WIDEST] for at in range(0, len(values), _WIDEST))
            values = [self._nested(template, separator, part) for part in parts]
            return self._nested(template, separator, values)
        return self._sql(template.format(separator.join(str(self.lit(x)) for x in values)))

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
        return working_names(value)

    def _sql(self, text: str) -> Sql:
        return Sql(text, self.dialect)
