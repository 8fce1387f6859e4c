"""`score` names one column of arrays in place of a column for each class."""

import numpy as np
import polars as pl
import pytest

import greenlane


@pytest.mark.parametrize("classes", [2, 3])
def test_an_array_stands_for_the_columns(classes, command, monkeypatch):
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.3] * classes, 500)
    rows = pl.DataFrame(p, schema=[f"p_{k}" for k in range(classes)])
    label = rng.multinomial(1, p).argmax(axis=1)
    policy = greenlane.fit(rows.with_columns(label=label), probs="p_*", threshold=0.8)
    wanted, packed = policy.apply(rows).drop(rows.columns), pl.DataFrame({"proba": p.tolist()})
    assert policy.apply(packed, score="proba").drop("proba").equals(wanted)
    policy.save("p.json")
    packed.write_parquet("new.parquet")
    monkeypatch.setattr("greenlane.io.files.streams.LARGE_BYTES", 0)
    assert command("apply p.json new.parquet --score proba --skip-invalid -o o.parquet").status == 0
    assert pl.read_parquet("o.parquet")["decision"].to_list() == wanted["decision"].to_list()
    with pytest.raises(greenlane.InputError, match="must hold an array"):
        policy.apply({"confidence": p.max(axis=1)}, score="confidence")
