"""Loops as real agents make them, each beside its healthy twin."""

import itertools

import pytest

from tests.support.runs import call, finding, findings, replay

REWORDINGS = [
    "tram 12 night timetable",
    "night timetable for tram 12",
    "tram 12 late service timetable",
    "when does tram 12 run at night",
    "tram 12 timetable",
    "late night tram 12 timetable pdf",
    "tram 12 night service",
    "timetable tram 12 night line",
]
NAMES = [
    "Ada Byron",
    "Mary Ann Evans",
    "Li Bai",
    "Juan de la Cruz",
    "Sappho",
    "Ibn Sina",
    "Omar Khayyam",
    "Rumi",
]
SUMMARY = "Checked 14 modules in the workspace against the style guide of the project. " * 2


def searches(queries, result):
    return [call("search", {"query": query}, result(query)) for query in queries]


def shell(command, code, out=""):
    return call("bash", {"command": command}, {"stdout": out, "stderr": "", "exit_code": code}, code != 0)


def edit(n, agent="worker"):
    return call(
        "edit", {"path": "a.py", "new": f"x = {n}"}, "The file a.py has been updated. " * 5, agent=agent
    )


def hand(agent, to, n):
    return call(f"transfer_to_{to}", {"reason": f"Reason {n}"}, f"Now with {to}", agent=agent)


def ring(agents, rounds, between=lambda agent, n: []):
    pairs = list(zip(agents, agents[1:] + agents[:1], strict=True)) * rounds
    return [turn for n, (agent, to) in enumerate(pairs) for turn in (*between(agent, n), hand(agent, to, n))]


def step(number, key):
    return [call("weather", {key: n}, "Error: no such key", step_id=f"s{number}") for n in range(8)]


def pages(count, text):
    return [call("read", {"path": "a", "offset": 10 + n}, text(10 + n)) for n in range(count)]


def scroll(view, **fields):
    return call("scroll", {"by": 1}, "Scrolled.", input=view, **fields)


def each(count, turns):
    return [turn for n in range(count) for turn in turns(n)]


PREFERENCES = call("preferences", {"of": "me"}, {"units": "metric"})
FIRST_PAGE = call("read", {"path": "a", "offset": 0}, "line " * 200)
WORDS = ["lentils", "barley", "quinces", "leeks", "figs", "oats", "kale", "plums"]


def asked(request, code, said):
    return [{"agent": "user", "output": request}, shell("pytest", code, said), {"output": f"It says {said}."}]


STUCK = {
    "a reworded search": (searches(REWORDINGS, lambda _: "No results."), "reworded one search 7 times"),
    "misses that echo the query": (searches(REWORDINGS, "Nothing matches '{}'".format), "reworded"),
    "empty lists": (searches(REWORDINGS, lambda _: {"hits": [], "total": 0}), "reworded"),
    "a shuffled pattern": (
        searches(map("|".join, itertools.permutations("abcd")), lambda _: "a.py:4: b = 3"),
        "reworded",
    ),
    "past the end": (
        pages(9, "Offset {} is beyond the end of the file".format),
        "moved on 7 times with read",
    ),
    "past the end, in other words": ([FIRST_PAGE, *pages(9, "Zeile {} gibt es nicht".format)], "moved on"),
    "hand-backs": (ring(["sales", "billing"], 3), "sales and billing handed the conversation on 6 times"),
    "a ring of three": (ring(["a", "b", "c"], 3), "handed the conversation on 8 times"),
    "announced hand-backs": (
        ring(
            ["a", "b"], 3, lambda agent, n: [{"agent": agent, "output": f"I will transfer you: {WORDS[n]}"}]
        ),
        "handed",
    ),
    **{
        f"the error {error}": (each(5, lambda n, error=error: [call("book", {"at": n}, error)]), "same error")
        for error in (
            {"ok": False},
            '{"error": {"message": "expired"}}',
            {"status": "error"},
            {"statusCode": 503},
            {"isError": True, "content": []},
            {"errors": [{"message": "denied"}], "data": None},
            "PermissionError: denied",
            "{'error': 'denied'}",
        )
    },
    "a parallel step that keeps failing": (each(5, lambda n: step(n, "town")), "weather"),
    "a program that cannot start": (
        each(6, lambda n: [shell(f"rg name{n}", 127, "not found")]),
        "same error",
    ),
    "one word": ([{"output": "The jobs ended " + "well " * 300}], "one word or passage"),
    "one passage, then an end": (
        [{"output": SUMMARY * 10 + "That is all. " + " ".join(WORDS * 2)}],
        "passage",
    ),
    "a flood of dashes": ([{"output": "| a |\n|" + "-" * 9000}], "passage"),
    "a cut-off output": ([{"output": "对不起" * 400, "content": "truncated"}], "passage"),
    "a frozen view": (each(5, lambda n: [scroll(f"Step {n} of 30. Page: the end")]), "called scroll"),
    "a growing history": (each(8, lambda n: [scroll("Task: read. " + "Result: Scrolled.\n" * n)]), "called"),
    "results passed back": (
        each(4, lambda n: [scroll([{"role": "tool", "tool_call_id": f"c{n}", "content": "Scrolled."}])]),
        "called scroll 4 times",
    ),
    "one edit and one complaint": (
        each(4, lambda n: [edit(0, "coder"), call("lint", {}, "a.py:1: unused", agent="critic")]),
        "cycle of 2",
    ),
    "a test that no edit moves": (
        each(8, lambda n: [edit(n), shell("pytest", 1, "1 failed")]),
        "8 times over turns 2 to 16, whatever was changed",
    ),
    "fresh captions": (
        each(4, lambda n: [call("Bash", {"command": "make", "description": WORDS[n]}, "no rule")]),
        "called Bash 4 times",
    ),
    "an endless wait": ([call("wait", {"job": 1}, "running")] * 21, "beyond its budget of 20"),
    "a stated confidence": ([call("get", {"a": 1}, "same", output="Confidence: 80%")] * 4, "called get"),
    "65 agents in turn": (
        [call("get", {"n": n}, n, agent=f"a{n}") for n in range(65)] * 5,
        "a0 called get 5 times",
    ),
}
HEALTHY = {
    "rewordings that find things": searches(REWORDINGS, "A page about {}".format),
    "a list of names, all unknown": searches((f"{name} obituary" for name in NAMES), lambda _: "No results."),
    "one pattern in many folders": each(12, lambda n: [call("grep", {"pattern": "a b", "in": f"d{n}"}, "")]),
    "names in two folders": [
        shell(f"grep -r {word} {place}", 1) for word in WORDS for place in ("src", "lib")
    ],
    "a silent exit of 1": [
        call("bash", {"command": f"test -e {word}"}, "Exit code 1", True) for word in WORDS
    ],
    "inserts": searches((f"INSERT INTO t VALUES ('{name}')" for name in NAMES), lambda _: []),
    "once past the end": [FIRST_PAGE, *pages(2, "No lines at {}".format)],
    "short pages": pages(30, "Contents of page {}".format),
    "hand-offs with work": ring(["a", "b"], 4, lambda agent, n: [call("look", n, WORDS[n], agent=agent)]),
    "hand-offs with answers": ring(["a", "b"], 4, lambda agent, n: [{"agent": agent, "output": WORDS[n]}]),
    "a dispatcher": each(8, lambda n: [hand("desk", WORDS[n], n), hand(WORDS[n], "desk", n)]),
    "bank transfers": each(12, lambda n: [call("transfer_funds", {"sum": n}, "ok", agent="ab"[n % 2])]),
    "null errors": each(9, lambda n: [call("book", {"at": n}, {"ok": True, "error": None})]),
    "other things' errors": each(
        9, lambda n: [call("get_job", {"n": n}, {"id": n, "error": "out of memory"})]
    ),
    "dead links": each(9, lambda n: [call("check_link", {"n": n}, {"status": 404})]),
    "one failed parallel step": step(1, "town") + step(2, "place"),
    "a table": [{"output": "".join(f"| volume-{n} | ok | no errors at all |\n" for n in range(90))}],
    "a rule of dashes": [{"output": "Title\n" + "-" * 2000}],
    "data in a fence": [{"output": "Here:\n```\n" + "null, " * 400 + "\n```"}],
    "a changing view": [scroll(f"Page: {word}") for word in WORDS],
    "a changing screenshot": [
        scroll([{"role": "user", "content": [{"type": "image", "data": word}]}]) for word in WORDS
    ],
    "a lookup for each question": each(
        8, lambda n: [{"agent": "user", "output": f"And {WORDS[n]}?"}, PREFERENCES, {"output": f"Boil {n}."}]
    ),
    "a user who asks again": each(
        8,
        lambda n: [
            {"agent": "user", "output": f"I moved the {WORDS[n]}, so check the list again"},
            PREFERENCES,
            {"output": "No change."},
        ],
    ),
    "a user who repeats a request": each(8, lambda n: asked("Run the tests", 0, "12 passed")),
    "a user who has a failing command run again": each(
        12, lambda n: asked(f"I mended the {WORDS[n % 8]}, try {n}", 1, "1 failed")
    ),
    "ids too long for a float": each(8, lambda n: [call("drop", f'{{"n": {10**24 + n}}}', "ok")]),
    "a lookup for each task": each(8, lambda n: [PREFERENCES | {"task": WORDS[n]}, {"output": f"Boil {n}."}]),
    "a clean check between another's edits": each(
        9, lambda n: [edit(n, "coder"), call("lint", {}, "All checks passed.", agent="critic")]
    ),
    "a long report between edits": each(12, lambda n: [edit(n), shell("make check", 0, SUMMARY)]),
    "tests that fail for a while": each(7, lambda n: [edit(n), shell("pytest", 1, "1 failed")]),
    "setting up": [shell(f"pip install {word}", 1, f"{word} needs a compiler") for word in WORDS],
    "a quiet build": [call("BashOutput", {"shell": 1}, "running")] * 12 + [shell("sleep 9; ls", 0, "a")] * 12,
}


@pytest.mark.parametrize(("turns", "words"), STUCK.values(), ids=STUCK)
def test_stuck(turns, words):
    found = finding("loop", turns)
    assert found.severity == "critical"
    assert words in found.message


@pytest.mark.parametrize("turns", HEALTHY.values(), ids=HEALTHY)
def test_healthy(turns):
    assert findings("loop", turns) == []


@pytest.mark.parametrize("code", [0, 1])
def test_a_script_that_keeps_asking_for_the_same_is_a_loop(code):
    assert finding("loop", asked("Continue", code, "no change") * 12).turn == 3 * 8 + 2


def test_as_many_agents_as_are_named_may_each_be_stuck():
    turns = [call("get", {"n": n}, n, agent=f"a{n}") for n in range(256)] * 5
    assert replay(turns).summary.findings[0].turn == 4 * 256 + 1


def test_a_large_team_that_repeats_itself():
    turns = [{"agent": f"a{n}", "output": f"Still waiting for part {n}"} for n in range(100)] * 4
    assert finding("loop", turns).turn == 300


@pytest.mark.parametrize(
    "turn",
    [
        call("search"),
        call("search", "__REDACTED__", "__REDACTED__", output="Let me look."),
        call("search", {"q": 1}, "none", content="redacted"),
    ],
    ids=str,
)
def test_hidden_calls_are_not_read(turn):
    summary = replay([turn] * 20).summary
    assert (summary.status, summary.coverage) == ("unmeasured", 0)
