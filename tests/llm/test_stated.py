import math

import numpy as np
import pytest

from greenlane import llm


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("99.9 %", 0.999),
        ("4 out of 5", 0.8),
        ("0,9", 0.9),
        (95, 0.95),
        (1, 1.0),
        ("The answer is 42. **Confidence:** 8/10.", 0.8),
        ('{"answer": 3, "confidence": 0.25}', 0.25),
        ("I am 90% sure.", 0.9),
        ('{"confidenceScore": "90%"}', 0.9),
        ({"answer": "x", "confidence_score": 0.9}, 0.9),
        ("<confidence>0.9</confidence>", 0.9),
        ("Confidence: [0.9]", 0.9),
        ("Confidence (0-100): 5", 0.05),
        ("**Confidence (1 to 10):** 7", 0.7),
        ("Confidence (%): 1", 0.01),
        ("Confidence: 1 (on a scale of 1-5)", 0.2),
        ("Confidence: 8 / 10", 0.8),
        ("Confidence: 0.9\n- 2 sources agree", 0.9),
        ("## Confidence\n\n90", 0.9),
        ("Confidence: High (90%)", 0.9),
        ("Confidence: 90. The stamp is clear.", 0.9),
        ("Confidence: 90 Answer: B", 0.9),
        ("Confidence: 90 because it is clear", 0.9),
        ("My confidence in this answer is about 90%.", 0.9),
        ("Paris (99.9% confident)", 0.999),
        ("It is Paris, with 90% confidence.", 0.9),
        ("Guess: Paris\nProbability: 0.9", 0.9),
        ("The probability that my answer is correct is 0.9", 0.9),
        ("The probability is 1/6.\nConfidence: 90%", 0.9),
        ("Use a 95% confidence interval. Confidence: 60%", 0.6),
        ("<think>Confidence: 99%? No.</think>Confidence: 60%", 0.6),
        ("Confidence: 60%\n<reasoning>It is clear.</reasoning>", 0.6),
        ("The OCR confidence: 0.4. I'm 70% sure.", 0.7),
    ],
)
def test_stated_confidence(reply, expected):
    assert llm.stated_confidence([reply]).tolist() == [expected]


@pytest.mark.parametrize(
    "reply",
    [None, math.nan, True, 7, -0.5, "high", "120%", "3/0", "It rose by 5%.", "Confidence: 80-90%",
     "80-90% sure", "Confidence: 10%. Confidence: 90%", "Confidence: -20", "confidence: 1e-3",
     "Confidence:\n1. The stamp hides the total.", "Confidence: 1 source says so",
     "Confidence: 80 to 90",
     "Give a 95% confidence interval.", "For a fair die the probability is 1/6.",
     "Probability is 0.5",
     "Test at a confidence level of 95%.", "With 95% confidence, the true mean is 4.",
     "The witness was 99.9% sure.", "Confidence in the government is 30%.",
     "Confidence: [0.8, 0.9]",
     "Consumer confidence: 95", "The probability of rain: 30%", "<think>Confidence: 99%",
     "I cannot say with 100% certainty.", "Confidence: <50%", "Confidence: 80% - 90%"],
)  # fmt: skip
def test_an_unreadable_confidence_is_missing(reply):
    assert math.isnan(llm.stated_confidence([reply])[0])


def test_ratings():
    assert llm.stated_confidence([1, 7, "50%"], out_of=10).tolist() == [0.1, 0.7, 0.5]
    assert math.isnan(llm.stated_confidence([1, 95])[0])


def test_a_denied_figure_is_not_a_confidence():
    replies = ["I am not 100% sure", "I can't be 100% certain", "It is not Rome. I am 90% sure"]
    np.testing.assert_equal(llm.stated_confidence(replies), [np.nan, np.nan, 0.9])
