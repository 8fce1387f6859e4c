"""The format's page and schema describe what is saved, and the checksum is of what is stored."""

import hashlib
import json
import re
import runpy
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane.policy.envelope import POLICY, enveloped
from greenlane.policy.schema import Stage, StoredPolicy, StoredSegment

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
RELEASED = HERE.parent / "saved" / "0.1.0"
PAGE = (DOCS / "policy-format.md").read_text(encoding="utf-8")
SCHEMA = json.loads((DOCS / "policy.schema.json").read_text())


@pytest.mark.parametrize("path", sorted(RELEASED.glob("policy-*")), ids=lambda path: path.stem)
def test_a_saved_policy_fits_the_schema(path):
    document = json.loads(greenlane.load(path).to_json())
    jsonschema.validate(document, SCHEMA)
    document["content"]["stages"][0]["scale"] = "odds"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, SCHEMA)


def test_the_schema_is_up_to_date():
    current = runpy.run_path(str(HERE / "write_schema.py"))["schema"]()
    assert current == SCHEMA, "Run tests/policy/write_schema.py."


def test_the_page_names_every_field():
    names = [
        name
        for kind in (StoredPolicy, Stage, StoredSegment)
        for name in kind.__struct_encode_fields__
    ]
    assert [name for name in names if f"`{name}`" not in PAGE] == []


def test_a_file_that_lacks_a_later_field_keeps_its_checksum(scored, tmp_path):
    policy = greenlane.fit(scored(), max_error=0.1)
    content = json.loads(policy.to_json())["content"]
    del content["rule"]["max_cluster_size"]
    (tmp_path / "older.json").write_text(json.dumps(enveloped(POLICY, content)))
    assert greenlane.load(tmp_path / "older.json") == policy


def test_another_program_may_respell_the_file(scored, tmp_path):
    policy = greenlane.fit(scored(), review_cost=1, error_cost=20)
    text = json.dumps(json.loads(policy.to_json()), sort_keys=True)
    assert "20.0," in text
    (tmp_path / "p.json").write_text(re.sub(r"\.0(?=[,\]])", "", text))
    assert greenlane.load(tmp_path / "p.json") == policy


def test_what_json_prints_can_be_loaded_and_has_the_members(scored, tmp_path):
    policy = greenlane.fit(scored(), max_error=0.1)
    (tmp_path / "p.json").write_text(json.dumps(printed := policy.to_dict()))
    assert greenlane.load(tmp_path / "p.json") == policy
    assert printed["verdict"]["statement"] == policy.verdict.statement
    assert printed["segments"][0]["threshold"] == policy.threshold


def test_a_policy_records_its_files_and_no_rows(scored, tmp_path):
    rows = scored().with_columns(correct=pl.when(pl.int_range(pl.len()) >= 100).then("correct"))
    rows.write_csv(path := tmp_path / "checked.csv")
    policy, content = greenlane.fit(path), path.read_bytes()
    assert policy.fitted_on.to_dict() == {
        "files": [
            {
                "name": path.name,
                "bytes": len(content),
                "sha256": hashlib.sha256(content).hexdigest(),
            }
        ],
        "rows": 2000,
        "checked": 1900,
        "errors": (~rows["correct"]).sum(),
    }
    assert str(tmp_path).encode() not in policy.to_json()


@pytest.mark.parametrize(
    "kind", ["score", "no-rule", "percent", "logit", "raw", "distance", "event", "segments"]
)
def test_the_code_on_the_page_decides_as_the_library_does(kind, scored):
    port = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], port)
    if kind == "distance":
        policy = greenlane.fit(scored().with_columns(score="risk"), scale=kind, max_error=0.05)
    else:
        policy = greenlane.load(RELEASED / f"policy-{kind}.json")
    content = json.loads(policy.to_json())["content"]
    top = {"percent": 100, "raw": 300, "logit": 5}.get(kind, 1)
    scores = [v["row"]["score"] for v in content["vectors"] if v["row"]["score"] is not None]
    for shop in ("0", "1", "new") if policy.columns.by else [None]:
        for score in [*scores, *(np.arange(201) / 200 * top).tolist()]:
            wanted = policy.decide({"score": score, "shop": shop})
            probability, accept = port["decide"](
                content["stages"][0], score, [shop] if shop else []
            )
            assert probability == pytest.approx(wanted.probability, abs=1e-9)
            assert accept == (wanted.decision == "accept")
