"""Write the policy's JSON Schema, and save each kind of policy that this version lacks."""

import json
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from scipy.special import expit, logit, softmax

import greenlane
from greenlane.policy.file import VERSION, Hold, PolicyFile
from greenlane.policy.storage import seal

SAVED = Path(__file__).parent / "saved"
SCHEMA = Path(__file__).parents[2] / "docs" / "policy.schema.json"


def schema():
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return draft | msgspec.json.schema(PolicyFile)


def policies(size=3000):
    rng = np.random.default_rng(0)
    p, side, shop = rng.beta(6, 1, size).round(2), rng.normal(size=size), np.arange(size) % 2
    right = rng.random(size) < expit(1.5 * logit(p.clip(0.01, 0.99)) + side + shop)
    rows = pl.DataFrame({"score": p, "correct": right, "side": side, "shop": shop})
    records = rows.with_columns(document_id=np.arange(size) // 2)
    events = rows.select(score=1 - pl.col("score"), outcome=~pl.col("correct"))
    z = rng.normal(0, 3, (size, 3))
    label = (softmax(z, axis=1).cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)
    classes = pl.DataFrame(2 * z + [2, 0, 0], schema=["z_0", "z_1", "z_2"]).with_columns(
        label=label
    )

    def fit(data, **settings):
        return greenlane.fit(data, **{"max_error": 0.1, **settings})

    segments = fit(
        rows.with_columns(correct=pl.when(pl.col("score") < 0.95).then("correct")), by="shop"
    )
    hold = Hold(columns=("shop",), keys=(("1",),))
    return {
        "score": fit(rows, model_id="example"),
        "no-rule": fit(rows, max_error=None, method="isotonic"),
        "percent": fit(rows.with_columns(score=100 * p)),
        "logit": fit(rows.with_columns(score=logit(p)), scale="logit", method="none"),
        "raw": fit(rows.with_columns(score=300 * p), scale="raw"),
        "event": fit(events),
        "distance": fit(rows.with_columns(score=300 * (1 - p)), scale="distance"),
        "named-event": fit(
            events.with_columns(outcome=np.where(right, "ham", "spam")), event="spam"
        ),
        "fields": fit({"a_conf": p, "a_ok": right, "b_conf": p[::-1], "b_ok": right[::-1]}),
        "segments": segments,
        "holds": seal(msgspec.structs.replace(segments, holds=(hold,))),
        "clusters": fit(records),
        "records": fit(records, unit="cluster", by="shop", max_error=0.2),
        "ranking": fit(rows, using=["side", "shop"], max_error=0.05),
        "classes": fit(classes, logits="z_*", method="matrix"),
        "sets": fit(classes, logits="z_*", method="temperature", max_error=None, set_coverage=0.9),
    }


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(schema(), indent=1) + "\n")
    SAVED.mkdir(exist_ok=True)
    for kind, policy in policies().items():
        if not (path := SAVED / f"v{VERSION}-{kind}.json").exists():
            policy.save(path)
