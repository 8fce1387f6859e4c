from .samples import chat, fields


def test_of_two_json_answers_only_a_fenced_one_is_scored():
    def reply(*texts):
        return chat("".join(texts), *((text, 0.5) for text in texts))

    assert fields(reply('{"n": 1}? No: ', '{"n": 2}')) == [("n", None, "2", None)]
    assert fields(reply('{"n": 1}? No:\n```json\n', '{"n": 2}', "```")) == [("n", None, "2", 0.5)]


def test_inner_lists_are_numbered_straight_through():
    text = '{"a": [{"t": [1, 2], "x": "</think>"}, {"t": [3], "x": 0}]}'
    assert fields(chat(text, (text, 0.5))) == [
        ("a/t", 1, "1", 0.5),
        ("a/t", 2, "2", 0.5),
        ("a/x", 1, "</think>", 0.5),
        ("a/t", 3, "3", 0.5),
        ("a/x", 2, "0", 0.5),
    ]
