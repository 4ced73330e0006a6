import pytest

from tests.support.runs import call, findings

END = {"end_of_run": True}
WORK = call("status", {"of": "mailer"}, "crashed")
DENIED = call("restart", {"of": "mailer"}, "denied", True)
JSON_CALL = '{"name": "restart", "arguments": {"of": "mailer"}}'
WRITTEN = [
    f"I will restart it.\n<tool_call>\n{JSON_CALL}\n</tool_call>",
    f"```json\n{JSON_CALL}\n```\nThat should bring it back.",
    '<function=restart>{"of": "mailer"}</function>',
    '<function_calls><invoke name="restart"></invoke></function_calls>',
    "Thought: it is down.\nAction: restart\nAction Input: mailer",
    "```tool_code\nprint(default_api.restart())\n```",
    '[TOOL_CALLS] [{"name": "write", "arguments": {"text": "' + " ".join(map(str, range(400))) + '"}}]',
]


def count(command, result):
    return call("shell", {"command": command}, result)


FAILED = {
    "an error": (
        [WORK, END | {"ending": {"how": "error", "error": "KeyError"}}],
        "worker was stopped by an unhandled error (KeyError) after calling status on turn 1.",
    ),
    "a step limit": ([WORK | {"ending": {"how": "step_limit"}}, END], "stopped at its step limit"),
    **{f"written call {n}": ([WORK, text, END], "wrote as text") for n, text in enumerate(WRITTEN)},
    "a failed last call": ([WORK, DENIED | {"final": True}], "its call to restart failed on turn 2"),
    "an earlier call again": (
        [call("submit", 41, "no"), WORK, call("submit", 41), END],
        "sending submit a call that it had made before",
    ),
    "getting nowhere": ([*(count(f"wc -{flag} a", "3") for flag in "lwcm"), END], "over turns 2 to 4"),
}
FINE = {
    "an answer": [WORK, "It has crashed.", END],
    "a handled error": [DENIED, "I may not restart it.", END],
    "a failed call, so far": [WORK, DENIED],
    "a call written, then made": [WRITTEN[0], call("restart", {}, "running"), "It runs.", END],
    "an example": [f"For example, a call looks like this:\n{JSON_CALL}", END],
    "other JSON": ['{"name": "Ada", "age": 36}', END],
    "a batch of equal answers": [*(call("stock", {"item": n}, 0) for n in range(6)), END],
    "a last check": [WORK, call("restart", {}, "ok"), call("status", {"of": "mailer"}, "running"), END],
    "calls sent without results": [call("test", {}), call("edit", {"n": 1}), call("test", {}), END],
    "a loop, which has its own finding": [*[DENIED] * 5, END],
}


@pytest.mark.parametrize(("turns", "words"), FAILED.values(), ids=FAILED)
def test_failed(turns, words):
    (found,) = findings("failure", turns)
    assert found.severity == "warning"
    assert words in found.message


@pytest.mark.parametrize("turns", FINE.values(), ids=FINE)
def test_fine(turns):
    assert findings("failure", turns) == []
