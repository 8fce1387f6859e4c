import json

import numpy as np
import polars as pl
import pytest

from greenlane import llm
from greenlane.errors import InputError

from .samples import B, SdkObject, batch_line


def test_a_batch_file_is_named_by_its_ids(tmp_path):
    path = tmp_path / "output.jsonl"
    path.write_text("".join(json.dumps(batch_line(x, B)) + "\n\n" for x in "ba"), "utf-8-sig")
    for given in (path, str(path), [path], str(tmp_path / "*.jsonl")):
        assert llm.token_scores(given)["document"].to_list() == ["b", "a"]
    with path.open("rb") as file:
        assert llm.field_scores(file)["document"].to_list() == ["b", "a"]
    with pytest.raises(InputError, match="another order"):
        llm.field_scores(path, ["a", "b"])


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: llm.token_scores(B), "Put it in a list"),
        (lambda: llm.token_scores(SdkObject(B)), "Put it in a list"),
        (lambda: llm.token_scores(["Paris"]), "whole response"),
        (lambda: llm.token_scores([{"choices": [{"delta": {}}]}]), "stream"),
        (lambda: llm.token_scores("missing.jsonl"), "no file"),
        (lambda: llm.field_scores([B], "a"), "documents is one str"),
        (lambda: llm.stated_confidence(pl.DataFrame({"a": ["9%"]})), "one column"),
        (lambda: llm.stated_confidence(np.ones((2, 1))), "Flatten"),
        (lambda: llm.stated_confidence([1], out_of="10"), "pass 10"),
        (lambda: llm.agreement([["a"]], predicted="a"), "predicted is one str"),
        (lambda: llm.agreement([["a"]], key="lower"), "str.lower"),
        (lambda: llm.class_scores([B], "AB"), "classes is one str"),
        (lambda: llm.class_scores([B], ["b", "B"]), "different names"),
        (lambda: llm.class_scores([B], ["x", "y"]), "Spell the classes"),
        (lambda: llm.class_scores([B], ["A", "B"]), "Request them"),
        (lambda: llm.class_scores([B], ["A", "B"], field=["x"]), "one name"),
    ],
)
def test_a_mistaken_call_names_its_remedy(call, remedy):
    with pytest.raises(InputError, match=remedy):
        call()
