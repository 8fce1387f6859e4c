"""The dialects of services that no test can reach: parsed by sqlglot, and run as DuckDB's SQL."""

import msgspec
import numpy as np
import polars as pl
import pytest
import sqlglot
from polars.testing import assert_frame_equal
from scipy.special import softmax
from sqlglot import exp

import greenlane
from greenlane.engines.dialects import DIALECTS

SERVICES = ["bigquery", "snowflake", "databricks"]
TEXTS = ["O'Brien", 'a "b"', "`c`", "back\\", "\\u0041", "$1 $$", "two\nlines", "'); --", "&x 😀"]

# What sqlglot has no faithful DuckDB for, each written from the service's documentation.
IS_NUMBER = "typeof(x) IN ('DOUBLE', 'BIGINT')"
STAND_INS = {
    "is_double(x)": IS_NUMBER,
    "as_double(x)": f"CASE WHEN {IS_NUMBER} THEN TRY_CAST(x AS DOUBLE) END",
    "googlesql_type(x)": "CASE typeof(x) WHEN 'DOUBLE' THEN 'FLOAT64' WHEN 'BIGINT' THEN 'INT64' "
    "ELSE 'STRING' END",
    "farm_fingerprint(x)": "CAST(hash(x) >> 1 AS BIGINT)",
    "from_hexadecimal(x)": "CAST(CAST('0x' || x AS UBIGINT) AS HUGEINT)",
    "from_zero(x, i)": "x[CAST(i AS BIGINT) + 1]",
}


def stand_in(node, dialect):
    def call(name, *arguments):
        return exp.Anonymous(this=name, expressions=list(arguments))

    match node:
        case exp.DataType(this=exp.DataType.Type.BIGDECIMAL):
            return exp.DataType.build("HUGEINT", "duckdb")
        case exp.Typeof() if dialect == "bigquery":
            return call("googlesql_type", node.this)
        case exp.ToVariant() | exp.ToArray():
            return node.this
        case exp.ToNumber():
            return call("from_hexadecimal", node.this)
        case exp.GetExtract():
            return call("from_zero", node.this, node.expression)
        case exp.Star() if isinstance(node.parent, exp.Func):
            return exp.Columns(this=exp.Star(), unpack=True)
        case exp.Greatest() | exp.Least():  # No argument is null, and guards would double the text.
            node.set("ignore_nulls", True)
    return node


def translated(duck, dialect, policy, frame, table="rows", **settings):
    tree = sqlglot.parse_one(policy.to_sql(table=[table], dialect=dialect, **settings), dialect)
    for node in reversed(list(tree.walk())):
        if (other := stand_in(node, dialect)) is not node:
            node.replace(other)
    for head, body in STAND_INS.items():
        duck.execute(f"CREATE OR REPLACE MACRO {head} AS {body}")
    sql = tree.sql("duckdb", copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    return pl.DataFrame(duck.from_arrow(frame.to_arrow()).query(table, sql))


def assert_same(got, wanted):
    assert set(wanted["decision"]) == {"accept", "review"}
    assert_frame_equal(got.sort("n"), wanted, check_dtypes=False, abs_tol=1e-9)


def checked(rows=3000):
    rng, n = np.random.default_rng(0), np.arange(rows)
    z = rng.normal(0, 3, (rows, 3))
    label = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    p = softmax(2 * z, axis=1)
    return pl.DataFrame({"n": n, "p": p.tolist(), "score": p.max(axis=1), "label": label}).select(
        pl.all(), correct=label == z.argmax(axis=1), kind=np.resize(TEXTS, rows)
    )


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_one_score_with_awkward_names_and_spot_checks(duck, dialect):
    column, table = "".join(TEXTS), "t `\"'\\ $"
    rows = checked().select("n", "score", "correct", pl.col("kind").alias(column))
    policy = greenlane.fit(rows, by=column, max_error=0.2)
    new = rows.head(400).drop("correct")
    for row, score in enumerate([None, np.nan, np.inf, -1.0, 1.5, 0.0, 1.0]):
        new[row, "score"] = score
    new[9, column], new[10, column] = None, "o'brien"
    how = {"spot_check": 0.1, "spot_floor": 3, "id": "n", "prefix": "'`\""}
    wanted = policy.apply(new, skip_invalid=True, **how)
    got = translated(duck, dialect, policy, new, table, **how)
    assert_same(*(x.rename(lambda name: name.removeprefix("'`\"")) for x in (got, wanted)))


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_classes_in_an_array_with_curves_and_sets(duck, dialect):
    rows = checked().select("n", "p", "label")
    sets = {"set_coverage": 0.9, "set_kind": "adaptive"}
    policy = greenlane.fit(rows, probs="p", method="isotonic", threshold=0.8, **sets)
    classes = msgspec.structs.replace(policy.classes, names=tuple(TEXTS[:3]))
    policy = policy.with_stage(classes=classes)
    odd = pl.DataFrame({"n": [300, 301, 302], "p": [None, [0.5, 0.5], [np.nan, 0.5, 0.5]]})
    new = pl.concat([rows.head(300).drop("label"), odd])
    assert_same(translated(duck, dialect, policy, new), policy.apply(new, skip_invalid=True))


def test_databricks_gets_the_query_that_spark_is_tested_with():
    policy = greenlane.fit(checked().drop("score", "correct"), probs="p", set_coverage=0.9)
    how = {"table": "main.sales.rows", "spot_check": 0.1, "id": "n"}
    sql = policy.to_sql(dialect="databricks", **how)
    assert sql == policy.to_sql(dialect="spark", **how)
    assert isinstance(sqlglot.parse_one(sql, "databricks"), exp.Select)


@pytest.mark.parametrize("dialect", SERVICES)
@pytest.mark.parametrize("text", [*TEXTS, "{{ a }}", "<% a %>", "@a"])
def test_a_name_and_a_value_stay_text(dialect, text):
    own = DIALECTS[dialect]
    value = sqlglot.parse_one(f"SELECT {own.text(text)}", dialect).selects[0]
    if spelled := value.find(exp.HexString):
        assert bytes.fromhex(spelled.name).decode() == text
    else:
        assert value.is_string
        assert value.name == text
    if dialect == "databricks" and "{{" in text:
        with pytest.raises(greenlane.InputError, match="for a variable"):
            own.name(text)
    else:
        assert sqlglot.parse_one(f"SELECT 1 AS {own.name(text)}", dialect).selects[0].alias == text


def test_a_query_too_long_for_bigquery_is_refused():
    policy = greenlane.fit(checked().select("score", "correct", "kind"), by="kind")
    first = policy.stage.segments[0]
    segments = (msgspec.structs.replace(first, key=(f"{n:0500}",)) for n in range(1000))
    with pytest.raises(greenlane.InputError, match="BigQuery takes 1,024,000"):
        policy.with_stage(segments=tuple(segments)).to_sql(table="t", dialect="bigquery")
