"""Write the JSON Schema of a saved policy into the docs."""

import inspect
import json
from pathlib import Path
from typing import Literal

import msgspec

from greenlane.policy.schema import StoredPolicy, Vector

SCHEMA = Path(__file__).parents[2] / "docs" / "policy.schema.json"


class Content(StoredPolicy, frozen=True, kw_only=True):
    vectors: list[Vector]


class Envelope(msgspec.Struct):
    format: Literal["greenlane-policy"]
    version: Literal[2]
    checksum: str
    content: Content


def normalised(node):
    """Versions of msgspec differ in where they put null, and in how they indent a docstring."""
    node.get("anyOf", []).sort(key=lambda each: each == {"type": "null"})
    if isinstance(node.get("description"), str):
        node["description"] = inspect.cleandoc(node["description"])
    return node


def schema():
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.loads(json.dumps(draft | msgspec.json.schema(Envelope)), object_hook=normalised)


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(schema(), indent=1) + "\n")
