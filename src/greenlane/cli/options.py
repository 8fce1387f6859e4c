"""Turn the settings that Python declares into the flags of a command."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from cyclopts import Parameter

from greenlane.arguments import declared
from greenlane.errors import InputError
from greenlane.io.files.streams import input_paths
from greenlane.io.roles import FileOptions, Roles
from greenlane.report.text.page import as_flags

Files = Annotated[list[str], Parameter(name="FILES")]
Output = Annotated[str | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)]
Command = TypeVar("Command", bound=Callable[..., Any])


def with_flags(*groups: type) -> Callable[[Command], Command]:
    """Give a command a flag for each setting. Those that are typed arrive as its `**options`."""
    options = {name: x for group in groups for name, (_, x) in declared(group).items()}
    reading = declared(Roles if "correct" in options else FileOptions)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(*arguments: Any, **named: Any) -> Any:
            for name in named.keys() & options.keys():
                if isinstance(named[name], list):
                    named[name] = from_list(name, named[name])
            return command(*arguments, **named)

        *own, _ = inspect.signature(command).parameters.values()
        for name in sorted(options, key=lambda name: name in reading):
            flag = Parameter(
                help=as_flags(options[name].help),
                group="Columns and reading" if name in reading else "Parameters",
                allow_leading_hyphen=name == "band",
            )
            kind: Any = Annotated[options[name].flag | None, flag]
            own.append(inspect.Parameter(name, own[-1].KEYWORD_ONLY, default=None, annotation=kind))
        call.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in own}
        return cast("Command", call)

    return decorate


def from_list(name: str, typed: list[str]) -> Any:
    """Read a list that is given as repeated flags, with commas, or both."""
    values = [part.strip() for value in typed for part in value.split(",") if part.strip()]
    if name == "bands" and len(values) == 1 and values[0].isdecimal():
        return int(values[0])
    if name != "match" or not values:
        return values or None
    if all("=" in rule for rule in values):
        return {rule.rpartition("=")[0]: rule.rpartition("=")[2] for rule in values}
    if len(values) > 1:
        raise InputError("Give `match` one rule, or one per segment, as in `match=total=number`.")
    return values[0]


def read_models(flag: str, typed: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Read each NAME:ROLE=COLUMN,ROLE=COLUMN, or a list of names. A name may hold a colon."""
    found: list[tuple[str, dict[str, Any]]] = []
    for text in typed:
        if "=" not in text:
            found += [(name, {}) for name in from_list(flag, [text]) or ()]
            continue
        name = text.partition("=")[0].rpartition(":")[0]
        pairs = [pair.strip().partition("=") for pair in text[len(name) + 1 :].split(",")]
        if not name or not all(value for _, _, value in pairs):
            raise InputError(
                f"`{flag}={text}` cannot be read. Type it like `{flag}=small:score=s1,correct=c1`."
            )
        own: dict[str, Any] = {key: value for key, _, value in pairs}
        if using := [value for key, _, value in pairs if key == "using"]:
            own["using"] = using
        found.append((name, own))
    if len(dict(found)) < len(found):
        raise InputError(f"`{flag}` names a model twice. Give each its own name.")
    return dict(found)


def read_paths(
    files: Sequence[str], options: Mapping[str, Any], *more: str | None
) -> tuple[Path, ...]:
    """Return every file that a command reads, none of which it may write over."""
    return input_paths([*files, *filter(None, [options.get("labels"), *more])])
