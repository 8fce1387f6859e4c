"""Check the kind of each argument of a public function, which its name settles."""

import difflib
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Set
from contextlib import contextmanager
from functools import wraps
from numbers import Number
from typing import Any, ParamSpec, TypeVar, get_args

import numpy as np

from greenlane.errors import CallError, InputError

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Kind = tuple[Callable[[Any], bool], str]  # A test, and what to give if it fails.

_MOST_NAMES = 30  # More are a column's values.
_AS_TABLE = 'a table such as {"score": scores, "correct": correct}'


def _is_single(value: object) -> bool:
    return isinstance(value, str | Number | np.generic) or type(value).__name__ == "Decimal"


def _is_number(value: object) -> bool:
    return _is_single(value) and not isinstance(value, str)


def _is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _each(test: Callable[[Any], bool], most: int = 10**6) -> Callable[[Any], bool]:
    return lambda x: (
        test(x) or (isinstance(x, list | tuple) and len(x) <= most and all(map(test, x)))
    )


def _is_rules(value: object) -> bool:
    rules = value.values() if isinstance(value, Mapping) else [value]
    return all(isinstance(rule, str) for rule in rules)


_BY_NAME = 'a column\'s name. Put the values in the table, as in {"x": values, ...}, with `{0}="x"`'
ONE_COLUMN: Kind = (lambda x: isinstance(x, str), _BY_NAME)
_KINDS: dict[str, Kind] = {
    name: kind
    for names, kind in {
        "correct predicted label outcome weight time": (_each(_is_name, 1), "just " + _BY_NAME),
        "score by using": (_each(_is_name, _MOST_NAMES), _BY_NAME),
        "cluster id": (lambda x: x is False or _each(_is_name, _MOST_NAMES)(x), _BY_NAME),
        "probs logits": (_each(_is_name), _BY_NAME),
        "event": (_each(_is_single, _MOST_NAMES), 'the name of a class, as in `event="spam"`'),
        "thresholds bands band": (_each(_is_single), "a list of scores, such as [0.9, 0.95]"),
        "match": (_is_rules, 'a rule such as "text", or a dict of one for each segment'),
        "table": (_each(lambda x: isinstance(x, str)), 'a name, as in `table="sales.rows"`'),
        "labels": (
            lambda x: not (len(getattr(x, "shape", ())) == 1 or _each(_is_number)(x)),
            "a table or its file, or put the true values in a column and name that as `label`",
        ),
        "path": (_is_path, "the path of a file"),
        "policy": (
            lambda x: _is_path(x) or hasattr(x, "check_model"),
            "what `fit` returned, or the path to which it was saved",
        ),
        "audit": (lambda x: getattr(x, "view", "") == "audit", "what `audit` returned"),
        "ax": (lambda x: hasattr(x, "xaxis"), "the axes of a Matplotlib figure"),
        "estimator": (
            lambda x: hasattr(x, "fit") and not isinstance(x, type),
            "a classifier, such as LogisticRegression()",
        ),
        "X": (lambda x: x is not None and not _is_single(x), "the rows that the classifier takes"),
        "random_state": (
            lambda x: isinstance(x, np.random.RandomState) or (_is_name(x) and not _is_path(x)),
            "a whole number",
        ),
        "answers": (
            lambda x: callable(x) or _is_path(x) or isinstance(x, Iterable),
            "the model's result for each example, their file, or the function that gives one",
        ),
        "params result": (lambda x: isinstance(x, Mapping), "a dict"),
        "model_id question sheet": (_is_single, "one name"),
        "prefix encoding scale dialect method promise unit covers set_kind kind": (
            lambda x: isinstance(x, str),
            "one word, in quotes",
        ),
        "skip_invalid all_checked show_rows keep_winner even_bins detail for_vegaml per_class": (
            lambda x: isinstance(x, int | np.bool_) and x in (0, 1),
            "True or False",
        ),
        "max_error confidence_level threshold review_cost error_cost review_budget set_coverage "
        "base_rate max_cluster_size min_labels seed seconds hourly_rate accuracy margin size total "
        "expected_error spot_check spot_floor holdout min_per_side": (_is_single, "one number"),
    }.items()
    for name in names.split()
}
_LISTS = (
    "score",
    "by",
    "using",
    "cluster",
    "id",
    "probs",
    "logits",
    "event",
    "thresholds",
    "bands",
    "band",
)


def vetted(name: str, value: Any, kind: Kind | None = None) -> Any:
    """Return `value` if it suits the parameter `name`, with an array of names as a list."""
    if (kind := kind or _KINDS.get(name)) is None:
        return value
    given = value
    if name in _LISTS and (
        len(getattr(value, "shape", ())) == 1
        or isinstance(value, Set | range | Iterator | MappingView)
    ):
        value = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    if name in ("correct", "label", "outcome") and _is_name(value):
        value = str(value)
    if not kind[0](value):
        shown = (
            repr(given) if given is None or _is_single(given) else f"this {type(given).__name__}"
        )
        raise InputError(f"`{name}` cannot be {shown}. Give {kind[1].replace('{0}', name)}.")
    return value


def vet_arguments(
    **kinds: Kind | None,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Vet a function's arguments. `kinds` overrides the usual ones; None leaves one unchecked."""

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(function)
        own = signature.parameters
        known = own.keys() - {"roles", "self"}
        if "roles" in own:  # Annotated as Unpack[Roles].
            known |= get_args(own["roles"].annotation)[0].__annotations__.keys()

        @wraps(function)
        def call(*args: Arguments.args, **named: Arguments.kwargs) -> Returned:
            for name in named.keys() - known:
                close = difflib.get_close_matches(name, known, 1)
                remedy = f"Use {close[0]!r}" if close else f"It takes {', '.join(sorted(known))}"
                raise CallError(f"Unknown setting {name!r} for {function.__name__}(). {remedy}.")
            try:
                signature.bind(*args, **named)
            except TypeError as error:
                raise CallError(f"{function.__name__}(): {error}. {_usage(function)}") from None
            given: dict[str, Any] = {}
            for name, value in (dict(zip(own, args, strict=False)) | named).items():
                if value is None and (name not in own or _may_be_none(own[name])):
                    given[name] = None
                else:
                    unchecked = name in kinds and kinds[name] is None
                    given[name] = value if unchecked else vetted(name, value, kinds.get(name))
            return function(**given)  # type: ignore[call-arg]

        return call

    return decorate


@contextmanager
def as_input_error(remedy: str) -> Iterator[None]:
    """Raise another library's complaint about an argument as greenlane's own."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if type(error) not in (ValueError, TypeError):
            raise
        kind = CallError if isinstance(error, TypeError) else InputError
        raise kind(f"{str(error).rstrip('.')}. {remedy}") from error


def _usage(function: Callable[..., object]) -> str:
    own = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    shown = [p.name for p in own if p.kind == p.POSITIONAL_OR_KEYWORD]
    tables = {"data", "pool", "checks"}.intersection(shown)
    shown += [f"{p.name}=..." for p in own if p.kind == p.KEYWORD_ONLY and p.default is p.empty]
    usage = f"Call it as {function.__name__}({', '.join(shown)}), and name any other setting."
    return usage + "".join(f" Arrays go together in `{name}`, {_AS_TABLE}." for name in tables)


def _may_be_none(parameter: inspect.Parameter) -> bool:
    return parameter.default is None or type(None) in get_args(parameter.annotation)
