"""Spell out each task's options in `greenlane/__init__.pyi`. Run this after changing either."""

import ast
import inspect
import re
from functools import cache
from pathlib import Path

import greenlane
from greenlane import options
from greenlane.io import roles

STUB = Path(greenlane.__file__).with_suffix(".pyi")
MARK = "# The rest is written by tests/typing/write_stub.py.\n"


@cache
def definitions(module):
    return ast.parse(inspect.getsource(module)).body


def option_types(group):
    """Return the type of each option as it is written, so that aliases keep their names."""
    classes = (x for x in definitions(roles) + definitions(options) if isinstance(x, ast.ClassDef))
    types = {}
    for node in (x for x in classes if x.name == group):
        for base in node.bases:
            types |= option_types(base.id)
        for field in (x for x in node.body if isinstance(x, ast.AnnAssign)):
            types[field.target.id] = field.annotation.slice.elts[0]
    return types


def spelt_out(function, indent):
    own = ast.arguments(**vars(function.args) | {"kwarg": None})
    parameters = [ast.unparse(own).replace("=None", " = None"), *([] if own.kwonlyargs else ["*"])]
    for name, hint in option_types(function.args.kwarg.annotation.slice.id).items():
        parameters.append(f"{name}: {ast.unparse(hint)} = ...")
    lines = [""]
    for parameter in re.split(r", (?=\w+:|\*)", ", ".join(parameters)):
        if len(f"{indent}    {lines[-1]} {parameter},") > 100:
            lines.append("")
        lines[-1] += f" {parameter},"
    body = "".join(f"{indent}   {line}\n" for line in lines)
    return (
        f"{indent}def {function.name}(\n{body}{indent}) -> {ast.unparse(function.returns)}: ...\n"
    )


def signatures(nodes, name, indent=""):
    """Return the function of that name, or else its overloads, if it takes `**options`."""
    named = (x for x in nodes if isinstance(x, ast.FunctionDef) and x.name == name)
    found = [x for x in named if x.args.kwarg and x.args.kwarg.arg == "options"]
    if overloads := found[:-1]:
        return "".join(f"{indent}@overload\n{spelt_out(x, indent)}" for x in overloads)
    return "".join(spelt_out(x, indent) for x in found)


def stub():
    parts = [
        signatures(definitions(inspect.getmodule(getattr(greenlane, name))), name)
        for name in greenlane.__all__
    ]
    (lane,) = ast.parse(inspect.getsource(greenlane.Lane)).body
    methods = "".join(signatures(lane.body, name, "    ") for name in vars(greenlane.Lane))
    written = "\n".join([*filter(None, parts), f"class Lane(_Lane):\n{methods}"])
    return f"{STUB.read_text().partition(MARK)[0]}{MARK}# fmt: off\n{written}"


if __name__ == "__main__":
    STUB.write_text(stub())
