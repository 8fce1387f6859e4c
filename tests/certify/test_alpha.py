"""However many proofs a fit tries, their chances of being false add up to the 5% allowed."""

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane.certify import proof as worksheet_proof
from greenlane.stats import proof


@pytest.fixture
def spent(monkeypatch):
    """Return the list to which each proof adds its budget."""
    budgets = []

    def noting(prove):
        def noted(labels, max_error, budget, *more):
            budgets.append(budget)
            return prove(labels, max_error, budget, *more)

        return noted

    monkeypatch.setattr(proof, "proved_levels", noting(proof.proved_levels))
    monkeypatch.setattr(proof, "proved_of_total", noting(proof.proved_of_total))
    monkeypatch.setattr(worksheet_proof, "prove_pool", noting(worksheet_proof.prove_pool))
    return budgets


@pytest.fixture
def rows(scored):
    line = pl.int_range(4000)
    return scored(4000, mean=5).with_columns(shop=line % 4, tag=line % 3, rare=(line < 9) * 1)


@pytest.mark.parametrize("task", [greenlane.fit, greenlane.audit])
@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [0.05]),
        ({"confidence_level": 0.99}, [0.01]),
        ({"by": "shop"}, [0.05 / 4] * 4),
        ({"by": "rare"}, [0.05]),
        ({"using": "tag"}, [0.05 / 2] * 2),
        ({"by": "shop", "promise": "overall"}, [0.05 / 2] * 2),
        ({"by": "shop", "using": "tag"}, [0.05 / 8] * 8),
        ({"min_recall": 0.5, "min_precision": 0.5}, [0.05 / 3] * 3),
        ({"min_recall": 0.5, "by": "shop", "using": "tag"}, [0.05 / 16] * 16),
        ({"max_error": {0: 0.1, 1: 1 - 0.9**4}, "by": "shop"}, [0.04, 0.01]),
    ],
    ids=str,
)
def test_one_score(rows, spent, task, settings, shares):
    task(rows, **{"max_error": 0.1} | settings)
    assert spent == pytest.approx(shares)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [0.025] * 2),
        ({"keep_winner": True}, [0.05]),
        ({"method": "matrix"}, [0.05]),
        ({"using": "z_a"}, [0.05 / 3] * 3),
    ],
    ids=str,
)
def test_classes(classified, spent, settings, shares):
    greenlane.fit(classified(3000), logits="z_*", max_error=0.15, **settings)
    assert spent == pytest.approx(shares)


def test_worksheets_pay_for_every_segment_that_was_drawn_from(rows, spent):
    sheet = greenlane.sample(rows.with_columns(truth="correct"), size=400, by="shop")
    greenlane.fit(sheet.with_columns(correct="truth").filter(pl.col("shop") < 3), max_error=0.1)
    assert spent == pytest.approx([0.05 / 4] * 3)


@pytest.mark.parametrize("units", np.geomspace(60, 1e7, 12))
def test_checkpoints_for_clusters_hand_out_exactly_the_budget(units):
    places, amounts = proof.cluster_checkpoints(units, 0.05, 0.05)
    assert (amounts.sum(), places.max()) == pytest.approx((0.05, units))
