import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import greenlane
from greenlane.arguments import declared
from greenlane.options import FitOptions, LaneOptions, PlanOptions

DEMO = Path(__file__).parents[2] / "examples" / "demo"


def test_the_demo_runs_from_audit_to_routed_rows(command):
    audit = command("audit", DEMO / "checked.csv", "--max-error", "2%")
    assert audit.out.startswith("Does the score put the errors at the bottom? Yes")
    assert "over-confident" in audit.text
    assert len(audit.out.splitlines()) <= 40
    assert max(map(len, audit.out.splitlines())) <= 80
    fit = command("fit -o policy.json --max-error 2%", DEMO / "checked.csv")
    assert "With 95% confidence, at most 2% of accepted rows are wrong." in fit.text
    assert fit.out.startswith(command("show policy.json").out)
    assert command("apply policy.json -o routed.csv", DEMO / "new.csv").status == 0
    routed = pl.read_csv("routed.csv", infer_schema=False)
    assert routed[:, :5].equals(pl.read_csv(DEMO / "new.csv", infer_schema=False))
    threshold = greenlane.load("policy.json").threshold
    assert (routed["decision"] == "accept").equals(routed["confidence"].cast(float) >= threshold)


def test_json_equals_to_dict(command):
    checked = DEMO / "checked.csv"
    printed = command(
        "audit --json --by field,supplier --thresholds 0.9,95% --seconds 30", checked
    ).out
    report = greenlane.audit(checked, by=["field", "supplier"], thresholds=[0.9, 0.95], seconds=30)
    assert json.loads(printed) == report.to_dict()
    printed = command("fit --json --max-error 0.02 -o policy.json", checked).out
    assert json.loads(printed) == greenlane.fit(checked, max_error=0.02).to_dict()
    assert command("show policy.json --json").out == printed


@pytest.mark.parametrize("name", ["audit", "fit"])
def test_check_sets_the_exit_status(command, name):
    statuses = [
        command(f"{name} {flags}", DEMO / "checked.csv").status
        for flags in (
            "--check --max-error 2%",
            "--check --max-error 0.1%",
            "--max-error 0.1%",
            "--check",
        )
    ]
    assert statuses == [0, 3, 0, 2]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_other_formats_give_the_same_audit(command, suffix):
    rows = pl.read_csv(DEMO / "checked.csv")
    (rows.write_parquet if suffix == "parquet" else rows.write_ndjson)(f"checked.{suffix}")
    assert command(f"audit checked.{suffix}").out == command("audit", DEMO / "checked.csv").out


@pytest.mark.parametrize(
    "line",
    [
        "fit checked.csv -o checked.csv",
        "fit checked.csv --html checked.csv",
        "audit checked.csv --html checked.csv",
        "audit checked.csv --policy policy.json --html policy.json",
        "apply policy.json checked.csv -o checked.csv",
        "apply policy.json checked.csv -o policy.json",
    ],
)
def test_an_input_is_never_replaced(command, scored, line):
    scored().write_csv("checked.csv")
    command("fit checked.csv -o policy.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = command(line)
    assert (result.status, "is an input" in result.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_unknown_flag_is_bad_input(command):
    result = command("audit checked.csv --limit 2%")
    assert (result.status, "--limit" in result.err) == (2, True)


def test_a_closed_pipe_is_quiet(scored, tmp_path):
    scored(50_000).write_csv(tmp_path / "new.csv")
    greenlane.fit(scored()).save(tmp_path / "policy.json")
    line = [sys.executable, "-m", "greenlane", "apply", "policy.json", "new.csv"]
    with subprocess.Popen(
        line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"score,")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("name", "group"), [("fit", FitOptions), ("plan", PlanOptions), ("lane new", LaneOptions)]
)
def test_the_help_lists_every_setting(name, group, command):
    shown = command(f"{name} --help").out
    assert [x for x in declared(group) if f"--{x.replace('_', '-')}" not in shown] == []
