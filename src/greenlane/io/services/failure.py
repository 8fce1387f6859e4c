"""What a service sends in place of a response when it refuses a request."""

from collections.abc import Mapping

from greenlane.io.services.fields import Document
from greenlane.io.services.sdk import Json

NAME = "a service"


def recognises(response: Json) -> bool:
    """Return whether this holds an error and nothing else."""
    return response.keys() <= {"error", "Error", "Message", "ResponseMetadata"} and bool(
        _message(response)
    )


def documents(response: Json) -> list[Document]:
    """Raise the error."""
    raise ValueError(f"it reports the error {_message(response)!r}")


def _message(response: Json) -> object:
    error = response.get("error", response.get("Error"))
    return isinstance(error, Mapping) and (error.get("message") or error.get("Message"))
