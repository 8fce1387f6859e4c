"""Every reason code that a task can give has its sentence."""

import ast
import re
from pathlib import Path

import polars as pl
import pytest

import greenlane
from greenlane.report.wording import audit, monitor, plan, verdict

SOURCE = Path(greenlane.__file__).parent


@pytest.mark.parametrize(
    ("folder", "templates"),
    [
        ("certify", verdict.TEMPLATES),
        ("tasks/audit", audit.TEMPLATES),
        ("tasks/plan", plan.TEMPLATES),
        ("tasks/monitor", monitor.TEMPLATES | verdict.TEMPLATES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_code_has_a_template(folder, templates):
    nodes = [
        x for path in (SOURCE / folder).glob("*.py") for x in ast.walk(ast.parse(path.read_text()))
    ]
    firsts = [
        x.args[0]
        for x in nodes
        if isinstance(x, ast.Call) and getattr(x.func, "id", "") == "reason"
    ]
    firsts += [branch for x in firsts if isinstance(x, ast.IfExp) for branch in (x.body, x.orelse)]
    codes = {x.value for x in firsts if isinstance(x, ast.Constant)}
    assert codes
    assert codes <= templates.keys()


def test_braces_in_a_name_are_only_text(scored):
    rows = scored(40).with_columns(shop=pl.Series(["{0}", "{noun}"] * 20))
    assert re.search(
        r"In '\{(0|noun)\}'", greenlane.fit(rows, by="shop", max_error=0.01).verdict.statement
    )
