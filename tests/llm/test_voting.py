import numpy as np
import polars as pl
import pytest

from greenlane import llm
from greenlane.errors import InputError

from .samples import B, SdkObject, chat


def test_agreement():
    samples = [["b", "a", "a", "b"], ["", "", "x", None], []]
    assert llm.agreement(samples).rows() == [
        ("b", 0.5, 0, 4),
        ("x", 0.25, 0.25, 4),
        (None, None, None, 0),
    ]
    given = llm.agreement([["A", "a", "a", "b"]], predicted=["B"], key=str.lower)
    assert given.row(0) == ("B", 0.25, -0.5, 4)
    with pytest.raises(InputError, match="Put it in a list"):
        llm.agreement(["a", "b"])


def test_a_frame_of_samples_has_a_row_for_each_question():
    samples = pl.DataFrame({"a": ["x", "y"], "b": ["x", "z"]})
    assert llm.agreement(samples)["agreement"].to_list() == [1.0, 0.5]


def test_whole_responses_as_samples_and_as_stated_confidences():
    choices = [chat(x, ending=y)["choices"][0] for x, y in (("a", "stop"), ("a", "length"))]
    samples = [{"choices": choices}, [SdkObject(B), B]]
    assert llm.agreement(samples).select("predicted", "agreement").rows() == [("a", 0.5), ("B", 1)]
    replies = [chat("Confidence: 0.9", ending=x) for x in ("stop", "length")]
    np.testing.assert_equal(llm.stated_confidence(replies), [0.9, np.nan])
