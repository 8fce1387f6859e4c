"""Made-up responses in each server's shape."""

import math

import polars as pl

from greenlane import llm


def entry(text, chance, top=()):
    piece = {"token": "?", "bytes": list(text)} if isinstance(text, bytes) else {"token": text}
    rivals = [entry(*each) for each in dict(top).items()]
    return piece | {"logprob": math.log(chance), "top_logprobs": rivals}


def chat(text, *tokens, ending="stop", **message):
    logprobs = {"content": [entry(*token) for token in tokens]}
    choice = {"message": {"content": text, **message}, "logprobs": logprobs}
    return {"choices": [choice | {"finish_reason": ending}]}


def scored(*responses):
    return llm.token_scores(responses).select("predicted", pl.col("token_prob").round(9)).rows()


def fields(response):
    frame = llm.field_scores([response])
    return frame.select("field", "item", "predicted", pl.col("token_prob").round(9)).rows()


def batch_line(request, body):
    return {"custom_id": request, "response": {"status_code": 200, "body": body}, "error": None}


def gemini(ending="STOP"):
    chosen = [{"token": "B", "logProbability": math.log(0.5)}, {"token": "<eos>"}]
    top = [{"candidates": [chosen[0], {"token": "A", "logProbability": math.log(0.25)}]}, {}]
    candidate = {
        "content": {"parts": [{"text": "A?", "thought": True}, {"text": "B"}]},
        "logprobsResult": {"chosenCandidates": chosen, "topCandidates": top},
    }
    return {"candidates": [candidate | {"finishReason": ending}]}


def message(text, chance, phase):
    part = {"type": "output_text", "text": text, "logprobs": [entry(text, chance)]}
    return {"type": "message", "phase": phase, "content": [part]}


class SdkObject:
    def __init__(self, content):
        self.content = content

    def model_dump(self):
        return self.content


B = chat("B", ("B", 0.5))


DRAFT = [("<think>", 1), ("B", 0.99), ("?</", 1), ("think>", 1), ("\n\n", 0.9)]
