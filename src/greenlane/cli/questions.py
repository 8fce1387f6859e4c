"""greenlane questions"""

import inspect
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App

import greenlane.questions as library
from greenlane.cli import ALARM
from greenlane.cli.options import Output, with_flags
from greenlane.cli.output import PrintOptions, emit, page_for, working
from greenlane.errors import InputError
from greenlane.io.files.write import suffix_of, write_atomic
from greenlane.io.progress import counted
from greenlane.options import LimitOptions, QuestionOptions
from greenlane.questions.examples import json_values
from greenlane.words import count

questions = App(name="questions", help="Calibrate answers to boolean, choice and score questions.")


@questions.command(sort_key=0)
@with_flags(QuestionOptions)
def fit(
    labels: str,
    answers: str | None = None,
    /,
    *,
    output: Output = None,
    decide: str | None = None,
    set_coverage: str = "90%",
    features: str | None = None,
    printing: PrintOptions | None = None,
    **options: Any,
) -> None:
    """Fit a calibration, a prediction set and an abstain flag for each question.

    Args:
        labels: The labels file: questions and examples.
        answers: The model's saved results, one per example in order, as JSON or JSON Lines.
        output: Where to save the policy.
        decide: In place of saved results, the model to ask, as module:function.
        set_coverage: Sets hold the true option this often (90%); none for no sets.
        features: Try a head on these: a .npy file with a row per example, or module:function.
    """
    if (for_vegaml := options.get("for_vegaml")) and "model_id" in options:
        raise InputError("vegaml's file has no place for `model_id`. Leave it out.")
    with working("Fitting"):
        policy = library.fit(
            labels,
            _source(answers, decide),
            set_coverage=None if set_coverage == "none" else set_coverage,
            features=_features(features),
            **options,
        )
    content = policy.to_json()
    if for_vegaml:
        content = json.dumps(library.to_vegaml(policy), indent=2).encode() + b"\n"
    if output is not None:
        _write(output, content, labels, answers, features)
    if output != "-":
        closing = f"Saved to {output}." if output else "Not saved; add -o policy.json."
        (printing or PrintOptions()).show(policy, closing)


@questions.command(sort_key=1)
def apply(
    policy: str,
    file: str,
    /,
    *,
    output: Output = None,
    decide: str | None = None,
    features: str | None = None,
    model_id: str | None = None,
    skip_invalid: bool = False,
) -> None:
    """Calibrate saved results, or ask the model about new texts.

    Args:
        policy: The questions policy, or vegaml's calibration.json.
        file: The model's results, or with --decide the texts, as JSON or JSON Lines. A text
            may stand alone, or be the "text" of an object.
        output: Where to write the results: JSON Lines, or an array if the name ends in .json.
            The default is standard output.
        decide: The model to ask, as module:function.
        features: For a head: a .npy file with a row per result, or module:function.
        model_id: The model that made these answers. A policy for another one is refused.
        skip_invalid: Let an answer that cannot be read abstain, where it would be an error.
    """
    saved, vectors = library.load(policy, model_id=model_id), _features(features)
    items, output, results = json_values(file), output or "-", []
    if isinstance(vectors, np.ndarray) and vectors.shape[:1] != (len(items),):
        raise InputError(f"{features} has shape {vectors.shape}. Give {count(len(items), 'row')}.")
    model = None if decide is None else _function("decide", decide)
    with working("Applying"):
        for number, item in enumerate(
            counted(items, "asking the model" if model else "calibrating", "text"), 1
        ):
            try:
                text = _text(item) if model and _is_wrapped(item) else item
                vector = vectors[number - 1] if isinstance(vectors, np.ndarray) else None
                if callable(vectors):
                    vector = vectors(text if model else _text(item))
                result = model(text, saved.asked()) if model else item
                results.append(saved.apply(result, features=vector, skip_invalid=skip_invalid))
            except InputError as error:
                raise InputError(f"{file}, entry {number}: {error}") from None
    lines = [json.dumps(result, default=_plain) for result in results]
    content = "[\n{}\n]".format(",\n".join(lines)) if output.endswith(".json") else "\n".join(lines)
    _write(
        output,
        content.encode() + b"\n",
        policy,
        file,
        features,
        lines=suffix_of(output) in (".jsonl", ".ndjson"),
    )
    given = [answer for result in results for answer in result["answers"].values()]
    stream = sys.stderr if output == "-" else sys.stdout
    page = page_for(stream)
    page.say(
        f"{count(len(given), 'answer')} for {count(len(results), 'text')}: "
        f"{sum(answer['calibrated'] for answer in given):,} calibrated, "
        f"{sum(bool(answer.get('abstain')) for answer in given):,} abstaining."
        + f" Written to {output}."
        * (output != "-")
    )
    emit(page, stream)


@questions.command(sort_key=2)
@with_flags(LimitOptions)
def audit(
    labels: str,
    answers: str | None = None,
    /,
    *,
    policy: str,
    decide: str | None = None,
    check: bool = False,
    features: str | None = None,
    printing: PrintOptions | None = None,
    **options: Any,
) -> int:
    """Judge a policy, or vegaml's calibration.json, on examples that it has not seen.

    Args:
        labels: The labels file: questions and examples.
        answers: The model's saved results, one per example in order, as JSON or JSON Lines.
        policy: The questions policy, or vegaml's calibration.json.
        decide: In place of saved results, the model to ask, as module:function.
        check: Exit with status 3 unless the limit is proved for every question judged.
        features: For a head: a .npy file with a row per example, or module:function.
    """
    saved = library.load(policy)
    if check and "max_error" not in options and saved.max_error is None:
        raise InputError("`check` needs a limit to check, as in `max_error=2%`.")
    with working("Auditing"):
        report = library.audit(
            labels, _source(answers, decide), policy=saved, features=_features(features), **options
        )
    (printing or PrintOptions()).show(report)
    return ALARM if check and not report.proved else 0


def _source(answers: str | None, decide: str | None) -> Any:
    if (answers is None) == (decide is None):
        raise InputError("Give either a file of saved results or `decide=module:function`.")
    return answers if decide is None else _function("decide", decide)


def _function(setting: str, name: str) -> Any:
    module, _, attributes = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *attributes.split("."))):
        raise InputError(f"`{setting}={name}` does not name a function. Write module:function.")
    if os.getcwd() not in sys.path:  # An installed command does not look in the working folder.
        sys.path.append(os.getcwd())
    try:
        found: Any = import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"`{setting}={name}` cannot be loaded: {error}. Check the name and the working folder."
        ) from None
    if not callable(found):
        raise InputError(f"`{setting}={name}` is a {type(found).__name__}. Name a function.")
    arguments = ("text", "questions") if setting == "decide" else ("text",)
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(found).bind(*arguments)
    except TypeError:
        raise InputError(
            f"`{setting}={name}` cannot be called with ({', '.join(arguments)}). "
            "Name a function that can."
        ) from None
    return found


def _features(name: str | None) -> Any:
    if name is None or not name.endswith(".npy"):
        return name and _function("features", name)
    try:
        return np.load(Path(name).expanduser(), allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None) or "it is not an array of numbers"
        raise InputError(f"Cannot read {name}: {reason}. Write it with numpy.save.") from None


def _is_wrapped(item: Any) -> bool:
    return isinstance(item, Mapping) and "text" in item


def _text(result: Any) -> Any:
    if not _is_wrapped(result):
        raise InputError('A function for `features` needs a "text" in each saved result.')
    return result["text"]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _write(output: str, content: bytes, *inputs: str | None, lines: bool = False) -> None:
    if output == "-":
        sys.stdout.buffer.write(content)
    else:
        paths = [Path(each).expanduser() for each in inputs if each]
        write_atomic(output, content, inputs=paths, is_table=lines)
