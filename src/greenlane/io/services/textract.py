"""AWS Textract: AnalyzeExpense, AnalyzeID, and the forms and queries of AnalyzeDocument."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from greenlane.io.services.fields import PRINTED, Document, Field, Location, key_name, weakest
from greenlane.io.services.sdk import Json, get, holds_objects

NAME = "AWS Textract"

_RESULTS = ("ExpenseDocuments", "IdentityDocuments", "Blocks")
_JOB = {"JobStatus", "StatusMessage", "Warnings", "DocumentMetadata", "ResponseMetadata"}
_STATUSES = ("IN_PROGRESS", "SUCCEEDED", "FAILED", "PARTIAL_SUCCESS")
# The standard types that are also words which an invoice might print.
_TYPES = "ADDRESS CITY COUNTRY DISCOUNT GRATUITY ITEM NAME PRICE QUANTITY STATE STREET SUBTOTAL TAX"
_STANDARD = {*_TYPES.split(), "TOTAL"}
_UNRATED = 70  # The type of a line item has this confidence when Textract did not rate it.


def recognises(response: Json) -> bool:
    """Return whether this is a Textract response, or the status of a job with no result."""
    if isinstance(status := response.get("JobStatus"), str) and status in _STATUSES:
        given = (key for key, value in response.items() if value)
        if all(key in _JOB or key.endswith("ModelVersion") for key in given):
            return True
    return any(holds_objects(response, key) for key in _RESULTS)


def lacks(parts: Sequence[Json]) -> str | None:
    """Return what is missing from a result that comes in parts."""
    if not parts[-1].get("NextToken"):
        return None
    return (
        "is one part of a longer result. Fetch the others with its NextToken, "
        "and give them all in order, in one list or one file"
    )


def continues(parts: Sequence[Json], response: Json) -> bool:
    """Return whether `response` can be the next part, and does not start another result."""
    first = (response.get("Blocks") or response.get("ExpenseDocuments") or [{}])[0]
    number = first.get("Page", 1) if first.get("BlockType") == "PAGE" else first.get("ExpenseIndex")
    return number != 1 and response.get("DocumentMetadata") == parts[0].get("DocumentMetadata")


def documents(*parts: Json) -> list[Document]:
    """Return the documents in the parts of one result."""
    status = parts[0].get("JobStatus") or "SUCCEEDED"
    if status not in ("SUCCEEDED", "PARTIAL_SUCCESS"):
        raise ValueError(f"its status is {status} ({parts[0].get('StatusMessage') or 'no result'})")
    expenses, identities, blocks, warnings = (
        [entry for part in parts for entry in part.get(key) or []]
        for key in (*_RESULTS, "Warnings")
    )
    found = [list(_invoice(pages)) for pages in _invoices(expenses)]
    found += [list(map(_field, each.get("IdentityDocumentFields") or [])) for each in identities]
    first, *rest = found or [list(_blocks({block["Id"]: block for block in blocks}))]
    failed = sorted({page for warning in warnings for page in warning.get("Pages") or []})
    warning = f"the job ended in {status}, and fields may be missing from pages {failed or '?'}"
    is_whole = status == "SUCCEEDED" and not warnings
    return [Document(first, warning=None if is_whole else warning), *map(Document, rest)]


def _score(node: Json) -> float | None:
    percent = node.get("Confidence")
    # Decimal division, so that 99.9 gives exactly the float that 0.999 does.
    return None if percent is None else float(Decimal(str(percent)) / 100)


def _place(page: int | None, *nodes: Json) -> Location:
    """Return the place of the first node that has one. A lone page may have no number."""
    for node in nodes:
        if (box := get(node, "Geometry", "BoundingBox")) and box["Width"]:
            left, top = box["Left"], box["Top"]
            corners = [(left, top), (left + box["Width"], top + box["Height"])]
            return Location.around(page or 1, corners)
    return Location(page)


def _invoices(expenses: list[Json]) -> list[list[Json]]:
    """Group the pages of each invoice, which Textract gives as a document apiece."""
    invoices: list[list[Json]] = []
    for expense in expenses:
        if invoices and _is_next_page(invoices[-1], expense):
            invoices[-1].append(expense)
        else:
            invoices.append([expense])
    return invoices


def _is_next_page(earlier: list[Json], expense: Json) -> bool:
    def outline(pages: list[Json]) -> tuple[set[int], set[str], bool]:
        fields = list(_invoice(pages))
        filled = [(x.field, "".join(filter(str.isalnum, x.predicted or ""))) for x in fields]
        return (
            {field.place.page for field in fields if field.place.page},
            {text.upper() for name, text in filled if text and name == "INVOICE_RECEIPT_ID"},
            any(text and name == "TOTAL" for name, text in filled),
        )

    (pages, numbers, ended), (next_pages, next_numbers, ends) = outline(earlier), outline([expense])
    if not any(_invoice([expense])):  # Such as a page of terms.
        return True
    if not pages or min(next_pages, default=0) <= max(pages):
        return False
    if numbers and next_numbers:
        return bool(numbers & next_numbers)
    return not (ended and (ends or next_numbers))


def _invoice(pages: list[Json]) -> Iterator[Field]:
    yield from (_field(field) for page in pages for field in page.get("SummaryFields") or [])
    groups = (group for page in pages for group in page.get("LineItemGroups") or [])
    lines = (line for group in groups for line in group.get("LineItems") or [])
    for item, line in enumerate(lines, 1):
        for field in line.get("LineItemExpenseFields") or []:
            yield _field(field, "LINE_ITEM", item)


def _field(field: Json, group: str = "", item: int | None = None) -> Field:
    typed, printed, value = (
        field.get(key) or {} for key in ("Type", "LabelDetection", "ValueDetection")
    )
    is_printed = bool(printed) and typed.get("Text", "OTHER") == "OTHER"
    key = printed if is_printed else typed
    name = key_name(key.get("Text"))
    name += PRINTED * (is_printed and name.upper() in _STANDARD)
    # The group tells the vendor's CITY from the receiver's.
    groups = [name for each in field.get("GroupProperties") or [] for name in each.get("Types", [])]
    return Field(
        "key_value" if is_printed else "field",
        "/".join(filter(None, [group, *groups[:1], name])),
        value.get("Text") or get(value, "NormalizedValue", "Value"),
        _score(value),
        None if item and typed.get("Confidence") == _UNRATED else _score(key),
        item,
        _place(field.get("PageNumber"), value, printed),
    )


def _blocks(blocks: Mapping[str, Json]) -> Iterator[Field]:
    def related(block: Json, kind: str) -> list[Json]:
        links = block.get("Relationships") or []
        return [blocks[id_] for link in links if link["Type"] == kind for id_ in link["Ids"]]

    def read(block: Json) -> tuple[str, float | None]:
        children = related(block, "CHILD")
        words = [child for child in children if child["BlockType"] != "SIGNATURE"]
        texts = [word.get("Text") or (word.get("SelectionStatus") or "").lower() for word in words]
        text = "signed" if children and not words else " ".join(texts)
        return text, weakest(_score(block), map(_score, words or children))

    values = (block for block in blocks.values() if block["BlockType"] == "KEY_VALUE_SET")
    in_forms = {child["Id"] for block in values for child in related(block, "CHILD")}
    for block in blocks.values():
        page = block.get("Page")
        if block["BlockType"] == "QUERY":
            name = block["Query"].get("Alias") or block["Query"]["Text"]
            for answer in related(block, "ANSWER") or [{}]:
                place = _place(answer.get("Page") or page, answer)
                yield Field("query", name, answer.get("Text"), _score(answer), place=place)
        elif block["BlockType"] == "SIGNATURE" and block["Id"] not in in_forms:
            yield Field("field", "(signature)", "signed", _score(block), place=_place(page, block))
        elif "KEY" in (block.get("EntityTypes") or []):
            name, key_score = read(block)
            for value in related(block, "VALUE") or [{}]:
                place = _place(value.get("Page") or page, value, block)
                yield Field("key_value", key_name(name), *read(value), key_score, place=place)
