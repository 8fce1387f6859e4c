from greenlane import read


def test_mailwoman():
    number = {"tag": "house_number", "value": "1", "start": 0, "confidence": 0.5}
    street = {"tag": "street", "value": "Elm", "start": 2, "confidence": 0.9, "children": [number]}
    rows = read([{"tree": {"raw": "1 Elm", "roots": [street]}}]).rows()
    assert [row[:4] for row in rows] == [
        ("1 Elm", "house_number", "1", 0.5),
        ("1 Elm", "street", "Elm", 0.9),
    ]
