"""A slower opinion on what the model is unsure of. Put a larger model in its place."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import model
import numpy as np
from labels import Example

SHORTLIST = 20


@lru_cache(maxsize=10_000)
def _tokens(text: str) -> np.ndarray:
    return model.unit(model.token_vectors(text))


def _likeness(first: str, second: str) -> float:
    """Match each token with the closest one in the other text."""
    cosines = _tokens(first) @ _tokens(second).T
    return float(cosines.max(axis=0).mean() + cosines.max(axis=1).mean())


class SecondCheck:
    """Compares a text, token by token, with the labelled texts that are most like it."""

    def __init__(self, examples: list[Example], question: str) -> None:
        self.known = [(text, found[question]) for text, found in examples if question in found]
        self.vectors = np.array([model.embed(text) for text, _ in self.known])

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Return the label of the closest text, and its lead over the closest with another."""
        text = row["text"]
        near = [self.known[at] for at in np.argsort(-self.vectors @ model.embed(text))[:SHORTLIST]]
        ranked = sorted(((_likeness(text, known), label) for known, label in near), reverse=True)
        (best, label), *others = ranked
        rival = next((likeness for likeness, other in others if other != label), 0.0)
        return {"predicted": label, "score": best - rival}
