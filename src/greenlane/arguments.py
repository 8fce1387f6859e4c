"""Declare the settings of public functions, and check the kind of each argument."""

import difflib
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from numbers import Number
from typing import Any, ParamSpec, TypeVar, get_args

import numpy as np

from greenlane.errors import CallError, InputError

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Check = Callable[[str, Any], Any]
"""Given a parameter's name and value, returns the value to use or raises InputError."""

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


def kind(test: Callable[[Any], bool], remedy: str, *, many: bool = False) -> Check:
    """Return a check that passes what `test` does. With `many`, an array or a set is a list."""

    def check(name: str, given: Any) -> Any:
        value, is_array = given, len(getattr(given, "shape", ())) == 1
        if many and (is_array or isinstance(given, Set | range | Iterator | MappingView)):
            value = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
        if not test(value):
            plain = given is None or _is_single(given)
            shown = repr(given) if plain else f"this {type(given).__name__}"
            raise InputError(f"`{name}` cannot be {shown}. Give {remedy.replace('{0}', name)}.")
        return value

    return check


_BY_NAME = 'a column\'s name. Put the values in the table, as in {"x": values, ...}, with `{0}="x"`'
COLUMN = kind(_each(_is_name, 1), "just " + _BY_NAME)
COLUMNS = kind(_each(_is_name, _MOST_NAMES), _BY_NAME, many=True)
COLUMNS_OR_NONE = kind(lambda x: x is False or _each(_is_name, _MOST_NAMES)(x), _BY_NAME, many=True)
CLASS_COLUMNS = kind(_each(_is_name), _BY_NAME, many=True)
ONE_COLUMN = kind(lambda x: isinstance(x, str), _BY_NAME)
CLASSES = kind(_each(_is_single, _MOST_NAMES), 'the name of a class, as in `{0}="spam"`', many=True)
SCORES = kind(_each(_is_single), "a list of scores, such as [0.9, 0.95]", many=True)
RULES = kind(_is_rules, 'a rule such as "text", or a dict of one for each segment')
LABELS = kind(
    lambda x: not (len(getattr(x, "shape", ())) == 1 or _each(_is_number)(x)),
    "a table or its file, or put the true values in a column and name that as `label`",
)
NAME = kind(_is_single, "one name")
NUMBER = kind(_is_single, "one number")
WORD = kind(lambda x: isinstance(x, str), "one word, in quotes")
SWITCH = kind(lambda x: isinstance(x, int | np.bool_) and x in (0, 1), "True or False")

_BY_PARAMETER = {  # For the parameters that are no `Option`.
    name: check
    for names, check in {
        "table": kind(_each(lambda x: isinstance(x, str)), 'a name, as in `table="sales.rows"`'),
        "path": kind(_is_path, "the path of a file"),
        "policy": kind(
            lambda x: _is_path(x) or hasattr(x, "check_model"),
            "what `fit` returned, or the path to which it was saved",
        ),
        "audit": kind(lambda x: getattr(x, "view", "") == "audit", "what `audit` returned"),
        "ax": kind(lambda x: hasattr(x, "xaxis"), "the axes of a Matplotlib figure"),
        "estimator": kind(
            lambda x: hasattr(x, "fit") and not isinstance(x, type),
            "a classifier, such as LogisticRegression()",
        ),
        "X": kind(
            lambda x: x is not None and not _is_single(x), "the rows that the classifier takes"
        ),
        "random_state": kind(
            lambda x: isinstance(x, np.random.RandomState) or (_is_name(x) and not _is_path(x)),
            "a whole number",
        ),
        "answers": kind(
            lambda x: callable(x) or _is_path(x) or isinstance(x, Iterable),
            "the model's result for each example, their file, or the function that gives one",
        ),
        "params result": kind(lambda x: isinstance(x, Mapping), "a dict"),
        "labels": LABELS,
        "model_id question sheet": NAME,
        "prefix encoding scale dialect kind": WORD,
        "skip_invalid even_bins detail per_class": SWITCH,
        "size holdout min_per_side": NUMBER,
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Option:
    """A setting, as an annotation in a TypedDict. Python and the command line both go by it."""

    help: str
    check: Check = WORD  # It returns the value to go on with.
    default: Any = None
    flag: Any = str  # The type on the command line, where a list is typed with commas.


@cache
def declared(group: type) -> dict[str, tuple[Any, Option]]:
    """Return the type and the `Option` of each setting in a TypedDict."""
    return {name: get_args(hint) for name, hint in group.__annotations__.items()}


def pick(options: Mapping[str, Any], group: type) -> Any:
    """Return those of `options` that belong to `group` and are set."""
    return {name: options[name] for name in declared(group) if options.get(name) is not None}


def settled(options: Mapping[str, Any], group: type) -> Any:
    """Return the checked value of every setting in `group`, or else its default."""
    return {
        name: option.default if options.get(name) is None else option.check(name, options[name])
        for name, (_, option) in declared(group).items()
    }


def vetted(name: str, value: Any) -> Any:
    """Return `value` if it suits the parameter `name`."""
    return _BY_PARAMETER[name](name, value) if name in _BY_PARAMETER else value


def vet_arguments(
    **checks: Check,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Check a function's arguments, by `checks` where their names do not settle their kinds.

    `**options: Unpack[Group]` is spelled out in the signature and the help, and arrives `settled`.
    """

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        own = dict(inspect.signature(function).parameters)
        group = get_args(own.pop("options").annotation)[0] if "options" in own else None
        options = declared(group) if group else {}
        spelled = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=x.default, annotation=hint
            )
            for name, (hint, x) in options.items()
        ]
        signature = inspect.signature(function).replace(parameters=[*own.values(), *spelled])
        known = signature.parameters.keys() - {"self"}

        @wraps(function)
        def call(*args: Arguments.args, **named: Arguments.kwargs) -> Returned:
            for name in named.keys() - known:
                close = difflib.get_close_matches(name, known, 1)
                remedy = f"Use {close[0]!r}" if close else f"It takes {', '.join(sorted(known))}"
                raise CallError(f"Unknown setting {name!r} for {function.__name__}(). {remedy}.")
            try:
                given = signature.bind(*args, **named).arguments
            except TypeError as error:
                raise CallError(f"{function.__name__}(): {error}. {_usage(function)}") from None
            for name in given.keys() & own.keys():
                if given[name] is not None or not _may_be_none(own[name]):
                    given[name] = checks.get(name, vetted)(name, given[name])
            return function(**given | (settled(given, group) if group else {}))  # type: ignore[call-arg]

        call.__signature__ = signature  # type: ignore[attr-defined]
        if options:
            lines = "".join(f"\n    {name}: {x.help}" for name, (_, x) in options.items())
            call.__doc__ = f"{inspect.getdoc(function)}\n\nOther Parameters:{lines}"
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
