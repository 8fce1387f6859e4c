"""Saved policies still load, and the format's page and schema describe them."""

import json
import re
import runpy
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import greenlane
from greenlane.policy.schema import VERSION, PolicyFile

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
SAVED = sorted((HERE / "saved").glob("*.json"))
PAGE = (DOCS / "policy-format.md").read_text(encoding="utf-8")
SCHEMA = json.loads((DOCS / "policy.schema.json").read_text())


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_policy_loads_and_fits_the_schema(path):
    document = json.loads(path.read_bytes())
    assert greenlane.load(path).checksum == document["checksum"]
    jsonschema.validate(document, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"scale": "odds"}, SCHEMA)


def test_the_schema_and_the_saved_files_are_up_to_date():
    advice = "Run tests/policy/save_policies.py."
    current = runpy.run_path(str(HERE / "save_policies.py"))["schema"]()
    assert json.loads(json.dumps(current)) == SCHEMA, advice
    assert HERE / "saved" / f"v{VERSION}-score.json" in SAVED, advice


def test_the_page_names_every_field():
    assert [name for name in PolicyFile.__struct_fields__ if f"`{name}`" not in PAGE] == []


@pytest.mark.parametrize(
    "kind", ["score", "no-rule", "percent", "logit", "raw", "distance", "event", "segments"]
)
def test_the_code_on_the_page_decides_as_the_library_does(kind):
    port = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], port)
    path = HERE / "saved" / f"v{VERSION}-{kind}.json"
    document, policy = json.loads(path.read_bytes()), greenlane.load(path)
    top = {"percent": 100, "raw": 300, "logit": 5}.get(kind, 1)
    scores = [v.row["score"] for v in policy.vectors if v.row["score"] is not None]
    for shop in ("0", "1", "new") if policy.columns.by else [None]:
        for score in [*scores, *(np.arange(201) / 200 * top).tolist()]:
            wanted = policy.decide({"score": score, "shop": shop})
            probability, accept = port["decide"](document, score, [shop] if shop else [])
            assert probability == pytest.approx(wanted.probability, abs=1e-9)
            assert accept == (wanted.decision == "accept")
