"""What differs between the SQL of SQLite, DuckDB, PostgreSQL and Spark."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import count
from typing import ClassVar

from greenlane.errors import InputError

# Each engine's own cast accepts more, such as "1_0" or "0.9d", and PostgreSQL's raises an error.
_NUMBER = "^[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9][0-9]?)?|[iI]nf(inity)?)$"


class SqlDialect:
    """Literals and templates. The methods that pack long lists keep a query small and quick."""

    templates: ClassVar[Mapping[str, str]] = {
        "abs": "ABS({0})",
        "asinh": "ASINH({0})",
        "exp": "EXP({0})",
        "floor": "FLOOR({0})",
        "ln": "LN({0})",
        # Compare case-sensitively, whatever collation the column or the session has.
        "as_text": '(CAST({0} AS TEXT) COLLATE "C")',
        "is_nan": "ISNAN({0})",
        "as_double": "TRY_CAST({0} AS DOUBLE)",
        "as_single": "CAST(CAST({0} AS FLOAT) AS DOUBLE)",
        "divide": "({0} / {1})",
        "lower": "LOWER({0})",
        "trim": "TRIM({0}, {1})",
        "replace": "REPLACE({0}, {1}, {2})",
    }
    fence = ""  # Keeps the planner from copying a step's expression into each place that uses it.

    def name(self, name: str) -> str:
        return '"' + _without_nul(name).replace('"', '""') + '"'

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def double(self, value: float) -> str:
        # Without an exponent, the literal would have the type DECIMAL.
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def packed_floats(self, values: Sequence[float], index: str, exact: bool) -> str | None:
        return None

    def packed_codes(self, codes: Mapping[str, int], text: str) -> str | None:
        return None


class Sqlite(SqlDialect):
    templates: ClassVar[Mapping[str, str]] = {
        **SqlDialect.templates,
        "floor": "(CAST({0} AS INTEGER) - ({0} < CAST({0} AS INTEGER)) + 0.0)",
        "as_text": "(CAST({0} AS TEXT) COLLATE BINARY)",
        "is_nan": "0",  # SQLite stores NaN as NULL.
        "number": "(TYPEOF({0}) IN ('real', 'integer'))",
        "as_double": "CAST({0} AS REAL)",
        # The comparison converts the text only if all of it is a number.
        "parse": "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
    }
    fence = " LIMIT -1 OFFSET 0"

    def double(self, value: float) -> str:
        """Write a quotient of integers, as SQLite may parse a decimal to the neighbouring float."""
        if value.is_integer() and abs(value) < 2**53:
            return f"{int(value)}.0"
        decimal = Decimal(repr(value))
        places = -int(decimal.as_tuple().exponent)
        if 0 < places <= 15 and abs(digits := int(decimal.scaleb(places))) < 2**53:
            return f"({digits}.0 / {10**places})"
        fraction, power = math.frexp(value)
        whole, part = divmod(abs(power - 53), 62)
        factors = [f"CAST({int(fraction * 2**53)} AS REAL)", str(2**part), *[str(2**62)] * whole]
        return "(" + (" * " if power > 53 else " / ").join(factors) + ")"

    def packed_floats(self, values: Sequence[float], index: str, exact: bool) -> str | None:
        if exact:
            return None
        # SUBSTR takes constant time on a blob, but scans text from its start.
        width = max(len(repr(value)) for value in values)
        blob = f"CAST('{''.join(repr(value).ljust(width) for value in values)}' AS BLOB)"
        size = f"LENGTH(CAST('{' ' * width}' AS BLOB))"  # Twice the width in a UTF-16 database.
        return f"CAST(SUBSTR({blob}, {index} * {size} + 1, {size}) AS REAL)"


class Duckdb(SqlDialect):
    templates: ClassVar[Mapping[str, str]] = {
        **SqlDialect.templates,
        "rint": "ROUND_EVEN({0}, 0)",
        "epoch": "EPOCH({0})",
        "single": "(TYPEOF({0}) = 'FLOAT')",
        "number": "(TYPEOF({0}) IN ('DOUBLE', 'FLOAT', 'INTEGER', 'BIGINT'))",
        "parse": f"CASE WHEN REGEXP_MATCHES({{0}}, '{_NUMBER}') THEN TRY_CAST({{0}} AS DOUBLE) END",
    }

    def packed_floats(self, values: Sequence[float], index: str, exact: bool) -> str | None:
        return f"CAST('{json.dumps(values)}' AS DOUBLE[])[{index} + 1]"

    def packed_codes(self, codes: Mapping[str, int], text: str) -> str | None:
        place = f"ENUM_CODE(TRY_CAST({text} AS ENUM({', '.join(map(self.text, codes))})))"
        return f"CAST('{list(codes.values())}' AS INTEGER[])[CAST({place} AS INTEGER) + 1]"


class Postgresql(SqlDialect):
    templates: ClassVar[Mapping[str, str]] = {
        **SqlDialect.templates,
        "rint": "ROUND({0})",
        "is_nan": "({0} = 'NaN')",
        "single": "(PG_TYPEOF({0}) = 'real'::regtype)",
        "number": "(PG_TYPEOF({0}) IN ('float8'::regtype, 'real', 'integer', 'bigint'))",
        "as_double": "CAST({0} AS FLOAT8)",
        "as_single": "CAST(CAST({0} AS REAL) AS FLOAT8)",
        "trim": "BTRIM({0}, {1})",
        "parse": f"CASE WHEN LENGTH({{0}}) < 200 AND {{0}} ~ '{_NUMBER}' THEN {{0}}::float8 END",
    }
    fence = " OFFSET 0"

    def text(self, text: str) -> str:
        # An E string means the same whatever `standard_conforming_strings` is.
        return "E" * ("\\" in text) + super().text(text.replace("\\", "\\\\"))

    def double(self, value: float) -> str:
        return f"{value!r}::float8"

    def packed_floats(self, values: Sequence[float], index: str, exact: bool) -> str | None:
        return f"('{{{','.join(map(repr, values))}}}'::float8[])[{index} + 1]"

    def packed_codes(self, codes: Mapping[str, int], text: str) -> str | None:
        known = self.text(json.dumps(codes, ensure_ascii=False))
        return f"CAST({known}::jsonb ->> {text} AS INTEGER)"


class Spark(SqlDialect):
    templates: ClassVar[Mapping[str, str]] = {
        **SqlDialect.templates,
        "floor": "CAST(FLOOR({0}) AS DOUBLE)",
        "rint": "RINT({0})",
        "epoch": "CASE WHEN TYPEOF({0}) = 'timestamp' THEN UNIX_SECONDS({0}) ELSE "
        "TIMESTAMPDIFF(SECOND, TIMESTAMP_NTZ '1970-01-01', CAST({0} AS TIMESTAMP_NTZ)) END",
        "single": "(TYPEOF({0}) = 'float')",
        "number": "(TYPEOF({0}) IN ('double', 'float', 'int', 'bigint'))",
        "as_text": "(CAST({0} AS STRING) COLLATE UTF8_BINARY)",
        "trim": "BTRIM({0}, {1})",
        "parse": f"CASE WHEN {{0}} RLIKE '{_NUMBER}' THEN TRY_CAST({{0}} AS DOUBLE) END",
    }

    def name(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark takes the name {name!r} for a variable. Rename it.")
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        # Backslashes depend on a setting, and "${...}" is replaced even inside quotes.
        if re.search(r"['\\$\x00-\x1f]", text):
            return f"CAST(X'{text.encode().hex()}' AS STRING)"
        return f"'{text}'"

    def packed_floats(self, values: Sequence[float], index: str, exact: bool) -> str | None:
        return f"CAST(SPLIT('{','.join(map(repr, values))}', ',') AS ARRAY<DOUBLE>)[{index}]"

    def packed_codes(self, codes: Mapping[str, int], text: str) -> str | None:
        # Two literals, which Spark plans much faster than one for each key.
        used = set("".join(codes))
        mark = next(chr(code) for code in count(0xA6) if chr(code) not in used)
        keys = f"SPLIT({self.text(mark.join(codes))}, '{mark}')"
        values = f"CAST(SPLIT('{','.join(map(str, codes.values()))}', ',') AS ARRAY<INT>)"
        return f"TRY_ELEMENT_AT(MAP_FROM_ARRAYS({keys}, {values}), {text})"


DIALECTS: dict[str, SqlDialect] = {
    "sqlite": Sqlite(),
    "duckdb": Duckdb(),
    "postgresql": Postgresql(),
    "spark": Spark(),
}


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Remove it from the data.")
    return text
