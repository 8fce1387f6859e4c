import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from greenlane.stats.classes import ridge


def test_the_solver_matches_a_general_optimiser_on_every_kind_of_term(draw, rng):
    z, label = draw(200, 3, np.array([1.0, 0, 0]))
    segment, weight = np.arange(200) % 2, rng.uniform(0, 2, 200)
    terms = {
        "shared": ridge.Slopes((1,), z),
        "slope": ridge.Slopes((3,), z),
        "intercept": ridge.Intercepts((3,)),
        "segment": ridge.SegmentIntercepts((2, 3), segment),
        "cross": ridge.Linear((3, 3), z, hollow=True),
    }

    def logits(x):
        cross = x[13:].reshape(3, 3) * (1 - np.eye(3))
        return z * (1 + x[0] + x[1:4]) + x[4:7] + x[7:13].reshape(2, 3)[segment] + z @ cross

    def objective(x):
        return x @ x / 0.4 - weight @ log_softmax(logits(x), axis=1)[np.arange(200), label]

    problem = ridge.Regression(offset=z, terms=terms, label=label, weight=weight)
    fitted = problem.fit(dict.fromkeys(terms, 0.2), problem.zeros())
    ours = np.concatenate([part.ravel() for part in fitted.values()])
    assert objective(ours) == pytest.approx(minimize(objective, np.zeros(22)).fun, abs=0.05)
