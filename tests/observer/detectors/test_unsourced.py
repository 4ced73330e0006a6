import pytest

from tests.support.runs import call, findings

ASK = {"agent": "user", "output": "Cancel my lamp, please."}
CANCEL = call("cancel_order", {"order_id": "ORD-5830917"}, "ok")


def says(text):
    return {"agent": "user", "output": text}


INVENTED = {
    "after a message": [ASK, CANCEL],
    "after a task": [CANCEL | {"task": "Cancel my lamp."}],
    "one digit off": [says("Cancel ORD-5830971."), CANCEL],
    "only in its own result": [ASK, call("cancel", {"orderId": 5830917}, "5830917 is unknown")],
    "only in its own thought": [ASK, CANCEL | {"output": "It must be ORD-5830917."}],
    "a UUID in a list": [ASK, call("drop", '{"ids": ["123e4567-e89b-12d3-a456-426614174000"]}', "ok")],
    "a thing that a new one refers to": [ASK, call("create_refund", {"order_id": "B7K2Q9"}, "ok")],
    "once, however often it is used": [ASK, CANCEL, *(says(f"{n}?") for n in range(9)), CANCEL],
}
SOURCED = {
    "by the user, with another prefix": [says("Cancel #5830917."), CANCEL],
    "in groups": [says("It is 583 09-17."), CANCEL],
    "by the prompt": [ASK | {"input": [{"role": "system", "content": "Open: ord-5830917"}]}, CANCEL],
    "by the context": [ASK, CANCEL | {"context": "Earlier: ORD-5830917"}],
    "deep in a result": [ASK, call("list", {}, [f"ORD-{5830500 + n}" for n in range(800)]), CANCEL],
    "by another agent": [ASK, {"agent": "desk", "output": "That is ORD-5830917."}, CANCEL],
    "a new thing's own name": [ASK, call("create_ticket", {"ticket_id": "T-1001"}, "ok")],
    "no identifiers": [
        ASK,
        call("pay", {"amount": 12500, "request_id": "r-99812", "id": "2026-03-01"}, "ok"),
    ],
}
UNKNOWN = {
    "no start": [CANCEL],
    "a lost turn": [ASK, says("Well?") | {"lost_turns": 1}, CANCEL],
    "hidden text": [ASK, {"output": "", "content": "redacted"}, CANCEL],
    "a picture": [ASK, call("photo", {}, [{"type": "image", "data": "AAAA"}]), CANCEL],
    "a cut context": [ASK, CANCEL | {"context": "Earlier …"}],
    "more than is remembered": [
        ASK,
        *(call("list", page, [1000 * page + n for n in range(900)]) for page in (1, 2, 3)),
        CANCEL,
    ],
}


@pytest.mark.parametrize("turns", INVENTED.values(), ids=INVENTED)
def test_invented(turns):
    (found,) = findings("unsourced", turns)
    assert found.message.startswith(f"worker called {found.tool} on turn {found.turn} with an identifier")


@pytest.mark.parametrize("turns", (SOURCED | UNKNOWN).values(), ids=SOURCED | UNKNOWN)
def test_sourced_or_unknown(turns):
    assert findings("unsourced", turns) == []
