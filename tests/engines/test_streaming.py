"""A file that is streamed gives what the same file gives when it is read whole."""

import gzip
import itertools
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError
from greenlane.checks.columns import gather
from greenlane.checks.worksheets.roles import as_drawn
from greenlane.engines.batches import batches
from greenlane.io.files import file_parts, streams
from greenlane.io.files.handover import hand_over


@pytest.fixture
def both(monkeypatch, tmp_path):
    """Return a function that makes a call on whole files, and again on small batches of them."""
    monkeypatch.chdir(tmp_path)

    def outcome(call):
        try:
            return call()
        except InputError as error:
            return str(error)

    def run(call, batch=1000):
        whole = outcome(call)
        with monkeypatch.context() as patch:
            patch.setattr(streams, "LARGE_BYTES", 0)
            patch.setattr(file_parts, "PART_ROWS", batch)
            patch.setattr(file_parts, "PART_BYTES", 30 * batch)
            return outcome(call), whole

    return run


@pytest.fixture
def rows(scored):
    rng = np.random.default_rng(3)
    minutes = np.sort(rng.integers(0, 200_000, 6000)).astype("m8[m]")
    return scored(6000).select(
        pl.col("score").round(3),
        "correct",
        shop=rng.choice(["a", "b", "007", "Zürich"], 6000),
        lot=np.arange(6000) // 3,
        w=rng.choice([1, 4], 6000),
        when=np.datetime64("2024-01-01", "us") + minutes,
        note=rng.choice(["plain", 'two\n"lines", quoted', ""], 6000),
    )


def figures(result):
    """Round away the last digits, which depend on the order in which sums are taken."""
    if isinstance(result, dict):
        return {name: figures(value) for name, value in result.items() if name != "checksum"}
    if isinstance(result, list):
        return list(map(figures, result))
    return round(result, 7) if isinstance(result, float) else result


def audit(path, **settings):
    return lambda: figures(greenlane.audit(path, **settings).to_dict())


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson"])
@pytest.mark.parametrize(
    "roles",
    [
        {"by": "shop"},
        {"cluster": "lot"},
        {"weight": "w"},
        {"time": "when"},
        {"time": "lot"},
        {"using": "shop"},
    ],
    ids=str,
)
def test_audit(both, rows, suffix, roles):
    getattr(rows, f"write_{suffix}")(f"in.{suffix}")
    streamed, whole = both(audit(f"in.{suffix}", max_error=0.05, **roles))
    assert whole["rows"] == 6000
    assert streamed == whole


@pytest.mark.parametrize("unit", [1, 100])
def test_fit_on_more_scores_than_are_kept_exactly(both, scored, unit):
    rows = scored(150_000).select("correct", score=pl.col("score") * unit).sort("score")
    rows.write_parquet("in.parquet")
    streamed, whole = both(lambda: greenlane.fit("in.parquet", max_error=0.02).to_dict(), 40_000)
    assert whole["verdict"]["proved"]
    assert figures(streamed) == figures(whole)
    lines, everything = both(lambda: len(gather("in.parquet", {}).rank), 40_000)
    assert (lines < 10_000, everything) == (True, 150_000)


def test_scores_too_close_for_the_grid_stay_exact(both, scored):
    scored(120_000).select("correct", score=0.5 + pl.col("score") / 100).write_parquet("in.parquet")
    streamed, whole = both(lambda: gather("in.parquet", {}).tally().edges.tolist(), 40_000)
    assert len(whole) == 120_000
    assert streamed == whole


def office_file(rows):
    lines = [
        f"{s:.1f} %;{'ja' if ok else 'nein'};{shop}".replace(".", ",")
        for s, ok, shop in rows.select(pl.col("score") * 100, "correct", "shop").rows()
    ]
    header = "Confidence;Correct;Shop"
    lines[1500], lines[2500], lines[4000], lines[4500] = "", header, ";ja;a", "90 %;;a"
    text = "\r\n".join(["Prüfung Mai", "", header, *lines, "", "Summe;;", ""])
    Path("in.csv").write_bytes(text.encode("cp1252"))


def test_an_office_file(both, rows):
    office_file(rows)
    streamed, whole = both(audit("in.csv", by="Shop"))
    assert "2 blank rows, 1 repeated header, 1 total" in " ".join(whole["notes"])
    assert streamed == whole


@pytest.mark.parametrize(
    ("column", "cell"), [("correct", "maybe"), ("score", "97"), ("score", "high"), ("w", "0")]
)
@pytest.mark.parametrize("skip", [False, True])
def test_faults_name_the_same_line_value_and_count(both, rows, column, cell, skip):
    rows = rows.cast(pl.String)
    rows[[3100, 3101, 5900], column] = cell
    rows.write_csv("in.csv")
    settings = {"skip_invalid": True, "scale": "probability"} if skip else {}
    streamed, whole = both(audit("in.csv", weight="w", **settings))
    assert streamed == whole
    if skip:
        assert whole["skipped"] == 3
    else:
        line = 3102 + rows["note"][:3100].str.count_matches("\n").sum()
        assert re.match(rf"in.csv, line {line}, column '{column}': '{cell}' .*2 more rows", whole)


@pytest.mark.parametrize("line", [b"0.9,1,2,3", b'0.9,"1', b"0.9,\x81\xff"])
def test_damage_is_found_on_the_same_line(both, line):
    good = b"0.123456789,1\n" * 9000
    Path("in.csv").write_bytes(b"score,correct\n" + good + line + b"\n" + good)
    streamed, whole = both(audit("in.csv", encoding="utf-8"))
    assert whole.startswith("in.csv, line 9002")
    assert streamed == whole


def test_a_partitioned_folder(both, rows):
    rows.write_parquet("table", partition_by="shop")
    Path("table/_SUCCESS").touch()
    streamed, whole = both(audit("table", by="shop"))
    assert streamed == whole
    assert whole["segments"] == audit(rows, by="shop")()["segments"]
    assert len(streams.input_paths(["table", "table/*/*.parquet"])) == 4
    Path("table/other.csv").touch()
    assert "several kinds" in both(audit("table"))[0]
    Path("table/_delta_log").mkdir()
    assert "out of date" in both(audit("table"))[0]


def test_files_that_cannot_be_streamed_are_read_whole(both, rows):
    rows.write_csv("a.csv")
    rows.drop("note").write_csv("b.csv")
    rows.write_parquet("c.parquet")
    Path("c.parquet.gz").write_bytes(gzip.compress(Path("c.parquet").read_bytes()))
    Path("d.csv").write_text(rows.write_csv(), encoding="utf-16")
    rows.write_json("e.json")
    for files in (["a.csv", "b.csv"], "c.parquet.gz", "d.csv", "e.json"):
        streamed, whole = both(lambda files=files: [x.height for x in batches(files, {})])
        assert streamed == whole == [12_000 if isinstance(files, list) else 6000]
    rows.write_ndjson("f.jsonl")
    for name in ("a.csv", "f.jsonl"):
        Path(name + ".gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    for name in ("a.csv", "a.csv.gz", "f.jsonl", "f.jsonl.gz"):
        heights, _ = both(lambda name=name: [x.height for x in batches(name, {})])
        assert (sum(heights), len(heights) > 5) == (6000, True)


@pytest.mark.parametrize(
    ("source", "output", "settings", "flags"),
    [
        ("in.csv", "out.csv", {}, "--spot-check 5%"),
        ("in.csv", "-", {"by": "shop"}, "--spot-check 0.1% --spot-floor 9 --id lot"),
        ("in.csv", "out.parquet", {"cluster": "lot"}, ""),
        ("in.parquet", "out.arrow", {"cluster": "lot", "unit": "cluster"}, ""),
        ("in.parquet", "out.jsonl", {}, ""),
        ("in.csv", "out.json", {}, ""),
        ("in.csv", "out.jsonl", {"by": "shop"}, ""),
        ("in.ndjson", "-", {"by": "shop"}, "--spot-check 0.1% --spot-floor 9 --id lot"),
        ("in.ndjson", "out.csv", {"cluster": "lot"}, "--spot-check 5%"),
        ("in.ndjson", "out.parquet", {"using": "shop"}, ""),
        ("in.parquet", "out.csv.gz", {"using": "shop"}, ""),
    ],
)
def test_apply(both, rows, command, source, output, settings, flags):
    late = pl.Series(["1"] * 5999 + ["0.5"]), pl.Series(["1"] * 5999 + ["007"])
    rows = rows.with_columns(number=late[0], code=late[1])
    rows = rows.with_columns(price=pl.Series(["1"] * 3000 + ["1.25"] * 2999 + ["1.10"]))
    rows = rows.with_columns(version=pl.Series(["1.1"] * 3000 + ["1"] * 2999 + ["1.10"]))
    getattr(rows, f"write_{source[3:]}")(source)
    greenlane.fit(rows, max_error=0.1, **settings).save("policy.json")
    readers = {
        ".parquet": lambda: pl.read_parquet(output).rows(),
        ".arrow": lambda: pl.read_ipc(output).rows(),
        ".gz": lambda: gzip.decompress(Path(output).read_bytes()),
        "": lambda: None,
    }

    def apply():
        done = command(f"apply policy.json {source} -o {output} {flags}")
        return done, readers.get(Path(output).suffix, Path(output).read_bytes)()

    streamed, whole = both(apply)
    assert "6,000 rows" in whole[0].out + whole[0].err
    assert streamed == whole


def test_apply_keeps_an_office_dialect(both, rows, command):
    office_file(rows)
    greenlane.fit("in.csv", max_error=0.05).save("policy.json")
    streamed, whole = both(
        lambda: (command("apply policy.json in.csv -o out.csv"), Path("out.csv").read_bytes())
    )
    assert whole[1].startswith(b"Confidence;Correct;Shop;probability")
    assert ";Zürich;".encode("cp1252") in whole[1]
    assert streamed == whole


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "-"])
def test_a_late_fault_leaves_nothing_written(both, rows, command, output):
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    rows[5990, "score"] = 97
    rows.write_csv("in.csv")
    streamed, whole = both(lambda: command(f"apply policy.json in.csv -o {output}"))
    assert streamed == whole
    assert (whole.status, whole.out) == (2, "")
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "policy.json"]


def test_export_writes_a_query_that_runs(rows, command):
    greenlane.fit(rows, threshold=0.95).save("policy.json")
    sql = command("export policy.json --to sql --table main.new --dialect sqlite").out
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE VIEW new AS SELECT '95%' AS score UNION ALL SELECT 0.94")
        assert [row[3] for row in connection.execute(sql)] == ["accept", "review"]
    assert "--dialect postgresql" in command("export policy.json --to sql").err
    assert "is an input" in command("export policy.json --to mailwoman -o policy.json").err


def test_an_encoding_that_shows_late_is_kept(both, rows, command):
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    Path("in.csv").write_bytes(b"score,shop\n" + b"0.123456,Oslo\n" * 9000 + b"0.5,Z\xfcrich\n")
    streamed, whole = both(
        lambda: (command("apply policy.json in.csv -o out.csv"), Path("out.csv").read_bytes())
    )
    assert b"\n0.5,Z\xfcrich," in whole[1]
    assert streamed == whole


def test_only_the_first_row_of_a_file_can_be_its_units(both):
    rows = ["5,0.9,1"] * 9000
    rows[3749] = "kg,,"  # The first row of the second part.
    Path("in.csv").write_text("\n".join(["mass,score,ok", *rows, ""]))
    streamed, whole = both(lambda: [table.frame() for table in batches("in.csv", {})])
    assert streamed[1].row(0) == ("kg", None, None)
    assert pl.concat(streamed).equals(whole[0])


def test_an_empty_file_among_large_ones_is_named(both, rows):
    rows.write_csv("a.csv")
    Path("b.csv").touch()
    assert both(audit("*.csv")) == ("b.csv is empty. It needs a header and rows.",) * 2


def test_a_header_of_two_lines_shifts_no_line_number(both):
    rows = "0.9,1\n" * 9000
    Path("in.csv").write_text(f'March\n\nscore,"is\nright"\n{rows}0.9,maybe\n{rows}')
    streamed, whole = both(audit("in.csv", score="score", correct="is\nright"))
    assert whole.startswith("in.csv, line 9005")
    assert streamed == whole


def test_a_count_of_faults_in_one_part_is_a_lower_bound(both, rows, command):
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    rows[[3000, 3001, 5990], "score"] = 97
    rows.write_csv("in.csv")
    streamed, whole = both(lambda: " ".join(command("apply policy.json in.csv").err.split()))
    assert "(2 more rows too)" in whole
    assert streamed == whole.replace("2 more rows", "at least 1 more row")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_worksheet_is_told_by_its_columns(both, rows, suffix):
    pool = rows.select("lot", sure="score", note=pl.lit("greenlane_ticket"))
    sheet = greenlane.sample(pool, score="sure", size=200).with_columns(correct=True)
    for name, frame in (("pool", pool), ("sheet", sheet)):
        getattr(frame, f"write_{suffix}")(f"{name}.{suffix}")
    assert both(lambda: as_drawn(f"sheet.{suffix}", {})[1]["score"]) == ("sure", "sure")
    streamed, whole = both(lambda: as_drawn(f"pool.{suffix}", {}))
    assert streamed == (f"pool.{suffix}", {})
    assert (whole[0].height, whole[1]) == (6000, {})
    lazy = pool.lazy()
    assert as_drawn(lazy, {})[0] is lazy
    assert as_drawn(sheet.lazy(), {})[1]["score"] == "sure"


def test_a_policy_finds_the_header_by_its_own_score(both, rows):
    rows = rows.select(z="score", fine="correct")
    policy = greenlane.fit(rows, score="z", correct="fine", max_error=0.05)
    Path("in.csv").write_text("Export,March\n" + rows.write_csv())
    assert both(lambda: greenlane.audit("in.csv", policy=policy).rows) == (6000, 6000)


LATE = {  # A key's usual value, and that of a few late rows.
    "to_float": ("7", "0.50"),
    "to_text": ("1.50", '"n/a"'),
    "to_big": ("7", "123456789012345678901234567890"),
    "beyond_float": ("0.5", "9007199254740993"),
    "long": ("0.25", "0.12345678901234567890123"),
    "long_whole": ("0.25", "12345678901234567890.5"),
    "to_filled": ("null", "true"),
    "flag_or_nan": ("true", "NaN"),
    "flag_or_number": ("true", "2"),
    "tags": ('["a", "b"]', '["a", 1]'),
    "late_tags": ("null", '["a|b"]'),
    "nested": ('{"a": [1.10, {"b": null}]}', '"=1+1"'),
    "half": ('"Zürich"', '"\\ud83d"'),
}


def json_lines(late, count=3000):
    """Return lines whose `late` members differ from the usual ones near the end."""
    lines = []
    for row in range(count):
        is_late = row in (count - 400, count - 2)
        members = [f'"{key}": {LATE[key][is_late]}' for key in late]
        members += ['"last": {"x": 1}'] * is_late
        lines.append("{" + ", ".join([f'"score": {row * 37 % 1000 / 1000}', *members]) + "}")
    return lines


def applied(command, source, output, flags=""):
    def apply():
        Path(output).unlink(missing_ok=True)
        done = command(f"apply policy.json {source} -o {output} {flags}")
        if done.status or not output.endswith(".parquet"):
            return done, None if done.status else Path(output).read_bytes()
        return done, (pl.read_parquet_schema(output), pl.read_parquet(output).write_json())

    return apply


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.parquet"])
@pytest.mark.parametrize("late", [list(LATE), [x for x in LATE if "long" not in x], ["long_whole"]])
def test_json_lines_whose_keys_and_types_show_late(both, rows, command, late, output):
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    lines = json_lines(late)
    lines[900:900] = ["", "  ", "{ }", '{"score":\n0.5}', '{"score": 1} {"score": 0}']
    Path("in.jsonl").write_text("\ufeff" + "\r\n".join(lines), encoding="utf-8")
    streamed, whole = both(applied(command, "in.jsonl", output), 6000)
    assert "3,004 rows" in whole[0].out
    assert streamed == whole
    content = streamed[1][1] if output == "out.parquet" else streamed[1].decode()
    for key in {"to_big", "beyond_float", "long", "long_whole"} & set(late):
        assert content.count(LATE[key][1]) == 2
    if output == "out.jsonl":
        assert content.split("\n")[-2].startswith(lines[-1][:-1] + ',"probability":')


@pytest.mark.parametrize("gap", ["\n", ",\n", ""])
def test_values_that_span_lines_may_span_parts(both, rows, command, gap):
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    first, *rest = json_lines(["nested"], 500)
    Path("in.json").write_text(first + "\n" + gap.join(x.replace(" ", "\n") for x in rest))
    streamed, whole = both(applied(command, "in.json", "out.jsonl"))
    assert streamed == whole
    assert len(list(map(json.loads, whole[1].splitlines()))) == 500
    assert len(both(lambda: list(batches("in.json", {})))[0]) > 3


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b'{"score": 0.9,}', "line 2501: not valid JSON"),
        (b'{"score": 0.9', "line 2502: not valid JSON"),
        (b"[0.9]", "line 2501: .* is not an object"),
        (b'{"score": "high"}', "line 2501, column 'score': 'high'"),
        (b'{"score": true}', "line 2501, column 'score': 'true'"),
        (b'{"score": 0.9, "reason": 1}', "already has 'reason'"),
        (b'{"score": 0.9, "Score": 1, "model_id": "other"}', "other"),
        (b'{"score": "\xff"}', "line 2501: .* not valid in this encoding"),
        (b'{"x":' + b"[" * 101 + b"]" * 101 + b"}", "nested more than 100"),
    ],
    ids=range(9),
)
def test_a_late_fault_in_json_lines(both, rows, command, line, said):
    greenlane.fit(rows, max_error=0.1, model_id="own").save("policy.json")
    lines = [x.encode() for x in json_lines([])]
    Path("in.jsonl").write_bytes(b"\n".join([*lines[:2500], line, *lines[2500:]]))
    streamed, whole = both(applied(command, "in.jsonl", "out.parquet", "--encoding utf-8"))
    assert re.search(said, whole[0].err)
    assert streamed == whole
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", "policy.json"]


def test_paths_that_whole_parts_lack(both, rows, command):
    lines = [
        json.dumps({"ok": ok, "guess": {"p": score, "shop": shop} if row > 1500 else {}})
        for row, (score, ok, shop) in enumerate(rows.select("score", "correct", "shop").rows())
    ]
    lines[:700] = ['{"ok": true}'] * 700
    Path("in.jsonl").write_text("\n".join(lines))
    roles = {"score": "guess/p", "correct": "ok", "max_error": 0.1}
    streamed, whole = both(audit("in.jsonl", by="guess.shop", **roles))
    assert whole["rows"] == 4499
    assert streamed == whole
    greenlane.fit("in.jsonl", using="guess/shop", **roles).save("policy.json")
    streamed, whole = both(applied(command, "in.jsonl", "out.csv"))
    assert "6,000 rows" in whole[0].out
    assert streamed == whole
    streamed, whole = both(audit("in.jsonl", score="guess/q", correct="ok"))
    assert "no column 'guess/q'" in streamed
    assert "no column 'guess/q'" in whole


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.parquet"])
def test_gzipped_json_files_with_other_keys(both, rows, command, output):
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    for name, late in (("a", ["tags"]), ("b", ["to_text", "to_float"])):
        Path(f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(json_lines(late)).encode()))
    Path("c.jsonl.gz").write_bytes(gzip.compress(b'{"score": 0.5}\n'))
    streamed, whole = both(applied(command, "*.jsonl.gz", output), 4000)
    assert "a.jsonl.gz has no column" in whole[0].out
    assert streamed == whole
    assert len(both(lambda: list(batches("*.jsonl.gz", {})))[0]) > 9
    Path("b.jsonl.gz").write_bytes(Path("b.jsonl.gz").read_bytes()[:-50])
    streamed, whole = both(applied(command, "*.jsonl.gz", output))
    assert "b.jsonl.gz is damaged" in whole[0].err
    assert streamed == whole


def test_lines_that_are_appended_during_the_work_are_left_for_the_next_run(both):
    def heights():
        Path("log.jsonl").write_text("\n".join([*json_lines([]), ""]))
        stream = streams.stream_for("log.jsonl", {})
        with Path("log.jsonl").open("a") as log:
            log.write('{"score": 0.5, "unseen": 1}\n' * 999)
        return stream and [sum(x.height for x in y) for y in (stream, batches("log.jsonl", {}))]

    assert both(heights)[0] == [3000, 3999]


@pytest.mark.parametrize("changed", [None, 0, 2999, 5999])
def test_checks_in_a_large_output_are_compared_part_by_part(both, rows, command, changed):
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    some = pl.when(pl.int_range(6000).is_in([0, 2999, 3000, 5999])).then(pl.lit("yes"))
    (rows := rows.with_columns(correct=some)).write_csv("in.csv")
    if changed is not None:
        rows[changed, "correct"] = "no"

    def apply():
        rows.select("score", "correct").write_csv("out.csv")
        return command("apply policy.json in.csv -o out.csv").status

    assert both(apply, 200) == ((0, 0) if changed is None else (2, 2))


def test_a_failed_writer_stops_the_reader():
    def write(items):
        next(items)
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        hand_over(itertools.count(), write)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is full.")
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.arrow"])
def test_a_full_disk_is_named(both, rows, command, output):
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    rows.write_csv("in.csv")
    Path(output).symlink_to("/dev/full")
    for done in both(lambda: command(f"apply policy.json in.csv -o {output}")):
        assert f"Cannot write {output}: No space left" in done.err


def test_a_sample_of_json_lines_keeps_long_numbers(both):
    Path("in.jsonl").write_text("\n".join(json_lines(["long", "to_big", "tags"])))
    streamed, whole = both(lambda: greenlane.sample("in.jsonl", size=200, seed=1), 4000)
    assert whole["long"].dtype == pl.String
    assert streamed.equals(whole)


def test_spot_checks_of_json_lines_do_not_depend_on_late_types(both, rows, command):
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    Path("in.jsonl").write_text("\n".join(json_lines(["tags", "to_text"])))
    streamed, whole = both(applied(command, "in.jsonl", "out.csv", "--spot-check 20%"), 4000)
    assert b",true," in whole[1]
    assert streamed == whole
