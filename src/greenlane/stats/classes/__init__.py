"""Statistics for classifiers that give a probability for every class."""

from greenlane.stats.classes.fitting import ClassMethod, fit_class_map
from greenlane.stats.classes.head import Head, HeadFit, fit_head
from greenlane.stats.classes.held_out import ClassHeldOut, held_out_scores
from greenlane.stats.classes.logits import log_probabilities, softmax
from greenlane.stats.classes.maps import ClassMap
from greenlane.stats.classes.metrics import (
    ClassCounts,
    ClassLosses,
    Confusions,
    class_counts,
    class_scores,
    confusions,
)
from greenlane.stats.classes.sets import SetKind, SetRule, fit_sets

__all__ = [
    "ClassCounts",
    "ClassHeldOut",
    "ClassLosses",
    "ClassMap",
    "ClassMethod",
    "Confusions",
    "Head",
    "HeadFit",
    "SetKind",
    "SetRule",
    "class_counts",
    "class_scores",
    "confusions",
    "fit_class_map",
    "fit_head",
    "fit_sets",
    "held_out_scores",
    "log_probabilities",
    "softmax",
]
