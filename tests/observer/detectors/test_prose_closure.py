import pytest

from tests.support.runs import call, findings, replay

RISE = range(50, 100, 5)


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ("It is the index. Confidence: 80%", 0.8),
        ("**Confidence:** 0.75", 0.75),
        ("Answer: B\nConfidence level (0-100): 85", 0.85),
        ("Confidence is now 70% after that.", 0.7),
        ("Confidence: 7/10", 0.7),
        ("## Confidence\nHigh", 0.8),
        ("Confidence: very high, because the timing fits.", 0.95),
        ("<confidence>0.6</confidence>", 0.6),
        ("I\u2019m about 80 % sure that sales fell 12%.", 0.8),
        ("I am now 70-80% confident.", 0.75),
        ("I am 90 percent certain.", 0.9),
        ("My confidence in the index theory has risen from 60% to 85%.", 0.85),
        ("I'd put my confidence at 8 out of 10.", 0.8),
        ("My confidence is low.", 0.25),
        ("I say that it is the index, with 65% confidence.", 0.65),
        ("It is the index (90% confidence).", 0.9),
        ("Earlier I was 50% sure. Now I am 70% sure.", 0.7),
        ("置信度\uff1a85%", 0.85),
        ("Sales rose 80%, and I am sure of it.", None),
        ("The 95% confidence interval is 3 to 9.", None),
        ("We are 95% confident that the true mean lies there.", None),
        ("Confidence level: 95%, margin of error: 3%", None),
        ("Consumer confidence: 62%", None),
        ("Consumer confidence rose to 62%.", None),
        ("Set the confidence threshold: 0.8", None),
        ("The classifier is 93% confident.", None),
        ("I'm not 100% sure.", None),
        ("Are you 90% sure?", None),
        ("If I am 90% sure, I will merge.", None),
        ('Bo wrote "I am 90% sure".', None),
        ("> Confidence: 90%\n\nI doubt that.", None),
        ("```\nconfidence = 0.9\n```", None),
        ("<think>I am 40% sure.</think>It is the index.", None),
        ("Confidence: 8", None),
        ("Confidence: 250%", None),
        ("Confidence: high-risk trades fell", None),
        ("cat (confidence: 0.9), dog (confidence: 0.7), fox (confidence: 0.2)", None),
    ],
)
def test_a_confidence_in_prose(text, confidence):
    assert replay([text]).summary.confidence == confidence


def rising(between=lambda n: [], text="It is the index. I am {}% sure."):
    return [turn for n in RISE for turn in (*between(n), text.format(n))]


def test_closure_needs_no_setting():
    (found,) = findings("closure", [call("metrics", {}, "slow"), *rising()])
    assert (found.severity, found.turn) == ("critical", 5)


@pytest.mark.parametrize(
    "turns",
    [
        rising(lambda n: [call("metrics", {"day": n}, f"{n} ms")]),
        rising(lambda n: [{"agent": "user", "output": f"And case {n}?"}]),
        rising(text="The answer is {0}. Confidence: {0}%"),
        rising(text="The copy is {}% complete."),
    ],
    ids=["new results", "new questions", "new answers", "progress"],
)
def test_rises_that_are_no_closure(turns):
    assert findings("closure", turns) == []
