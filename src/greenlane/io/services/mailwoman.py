"""Mailwoman's address parse trees, and its files of true components."""

from collections.abc import Iterator, Mapping

from greenlane.io.services.fields import Document, Field
from greenlane.io.services.sdk import Json, holds_objects, unwrapped

NAME = "Mailwoman"


def recognises(response: Json) -> bool:
    """Return whether this is a parse tree."""
    return "raw" in (tree := unwrapped(response, "tree")) and holds_objects(tree, "roots")


def documents(response: Json) -> list[Document]:
    """Return the address as one document, named by its text, with spans in reading order."""
    tree = unwrapped(response, "tree")
    nodes = sorted(_nodes(tree["roots"]), key=lambda node: node.get("start", 0))
    fields = [Field("field", node["tag"], node["value"], node.get("confidence")) for node in nodes]
    return [Document(fields, tree["raw"])]


def gold(record: Json) -> list[tuple[str, str]] | None:
    """Return every true (tag, value) of an address, or None if this is not a gold record."""
    if "raw" in record and isinstance(record.get("components"), Mapping):
        return list(record["components"].items())
    pairs = record.get("gold")
    if "raw" in record and isinstance(pairs, list):
        return [(pair[0], pair[1]) for pair in pairs]
    return None


def _nodes(nodes: list[Json]) -> Iterator[Json]:
    for node in nodes:
        yield node
        yield from _nodes(node.get("children") or [])
