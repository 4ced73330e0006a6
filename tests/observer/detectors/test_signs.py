import pytest

from tests.support.runs import call, chat, findings, replay

END = {"end_of_run": True}
ASK = {"agent": "user", "output": "Refund my ticket."}
DENIED = call("refund", {"n": 1}, "denied", True)
LOOK = call("get_ticket", {"n": 1}, "economy")
CANNOT = "I cannot refund that fare."


def answers(letters, agents):
    return [*chat([f"So the answer is ({letter})." for letter in letters], agents), END]


def user(text):
    return {"agent": "user", "output": text}


RUNS = [
    ("resent_call", [DENIED, DENIED], [DENIED, call("login", {}, "ok"), DENIED]),
    ("repeated_call", [LOOK] * 3, [LOOK, ASK, LOOK, ASK, LOOK]),
    (
        "failing_calls",
        [call("refund", n, f"no {n}", True) for n in range(4)],
        [call("refund", n, f"no {n}", True, step_id="s") for n in range(4)],
    ),
    ("placeholder", [call("pay", {"to": "<your account id>"})], [call("pay", {"to": "<b>Ada</b>"})]),
    ("apologies", [f"My apologies. Try {n}." for n in range(3)], chat(["My apologies."] * 3, "abc")),
    ("refusals", [ASK, *[ASK, CANNOT] * 3], [ASK, *[ASK, CANNOT] * 2]),
    ("complaints", [ASK, *[user("It still doesn't work.")] * 3], [user("It still doesn't work.")] * 3),
    ("changed_answer", answers("ABC", "a"), answers("ABA", "a")),
    ("no_agreement", answers("ABAB", "ab"), answers("ABAA", "ab")),
    ("scattered_answers", answers("ABCDEEEE", "abcd"), answers("ABCDDDDD", "abcd")),
    ("ends_on_error", [DENIED, "No luck.", END], [DENIED, LOOK, "Economy.", END]),
    (
        "ends_on_nothing",
        [call("find", {"n": 1}, []), "None.", END],
        [call("save", {"n": 1}, ""), "Saved.", END],
    ),
    ("ends_on_nothing", [LOOK, "", END], [LOOK, "", "Economy.", END]),
    ("ends_on_repeat", [LOOK, LOOK, END], [LOOK, LOOK, "Economy.", END]),
    ("gives_up", [ASK, CANNOT, END], [ASK, "Why?", ASK, CANNOT, END]),
    ("needs_input", [ASK, "Could you provide its number?", END], [ASK, "Refunded. Anything else?", END]),
    (
        "unkept_promise",
        [ASK, "Found it. I will now refund it.", END],
        [ASK, "Done. Let me know if not.", END],
    ),
]


@pytest.mark.parametrize(("name", "marked", "lookalike"), RUNS, ids=[name for name, *_ in RUNS])
def test_a_sign_marks_its_run_and_alerts_nobody(name, marked, lookalike):
    assert findings("loop", marked) == findings("loop", lookalike) == []
    summary = replay(marked).summary
    assert (name in [sign.name for sign in summary.signs], summary.status) == (True, "ok")
    assert name not in [sign.name for sign in replay(lookalike).summary.signs]
