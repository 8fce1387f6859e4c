"""Made-up responses in each service's shape."""

from greenlane import read


def fields(response):
    return read(response).select("field", "predicted", "score", "item").rows()


def detected(text, confidence):
    return {"Text": text, "Confidence": confidence}


def rows(response, *columns):
    return read(response).select(columns or ("field", "predicted", "score")).rows()


def geometry(left, top):
    return {"BoundingBox": {"Left": left, "Top": top, "Width": 0.1, "Height": 0.02}}


def form(name, *children, at=(0.5, 0.5), page=1):
    """Return the blocks of one key and its value."""
    id_ = f"{name}{at}{page}"
    inner = [child | {"Id": f"{id_}{n}"} for n, child in enumerate(children)]
    pair = {"BlockType": "KEY_VALUE_SET", "Confidence": 96, "Page": page}
    links = [{"Type": "VALUE", "Ids": [f"{id_}v"]}, {"Type": "CHILD", "Ids": [f"{id_}w"]}]
    holds = [{"Type": "CHILD", "Ids": [child["Id"] for child in inner]}]
    return [
        pair | {"Id": id_, "EntityTypes": ["KEY"], "Relationships": links},
        pair | {"Id": f"{id_}v", "Relationships": holds, "Geometry": geometry(*at)},
        word(name) | {"Id": f"{id_}w"},
        *inner,
    ]


def word(text, confidence=99):
    return {"BlockType": "WORD", "Text": text, "Confidence": confidence}


def expense_field(kind, text, page=1, *, typed=99, value=99, label=None):
    field = {"Type": {"Text": kind, "Confidence": typed}, "PageNumber": page}
    field |= {"LabelDetection": {"Text": label, "Confidence": 80}} if label else {}
    return field | {"ValueDetection": {"Text": text, "Confidence": value}}


def expense(*summary, lines=()):
    items = [{"LineItemExpenseFields": [field]} for field in lines]
    return {"SummaryFields": list(summary), "LineItemGroups": [{"LineItems": items}]}


def azure(fields, **result):
    page = {"pageNumber": 1, "width": 8, "height": 10}
    return {"modelId": "m", "pages": [page], "documents": [{"fields": fields}]} | result


def shard(index, text):
    anchor = {"textSegments": [{"endIndex": str(len(text))}]}
    amount = {"type": "amount", "textAnchor": anchor, "pageAnchor": {"pageRefs": [{}]}}
    return {
        "text": text,
        "pages": [{"pageNumber": index + 1}],
        "entities": [{"type": "line", "properties": [amount]}],
        "shardInfo": {"shardIndex": str(index), "shardCount": "2"},
    }
