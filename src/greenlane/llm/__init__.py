"""Score columns from a language model: what it says, its token probabilities, and agreement.

None of these is a calibrated probability. Give one to `fit` as `score`, and the others as `using`.
"""

from greenlane.llm.classes import class_scores
from greenlane.llm.scores import field_scores, token_scores
from greenlane.llm.stated import stated_confidence
from greenlane.llm.voting import agreement

__all__ = ["agreement", "class_scores", "field_scores", "stated_confidence", "token_scores"]
