"""Feedback, halts, outcomes and the live policy, on a server in this process."""

import asyncio
import contextlib
import json
from urllib.parse import quote

import aiohttp
import httpx
import pytest

from driftline.audit.doctor.from_server import examine_server
from driftline.audit.logs import Caveats, audit_log
from driftline.audit.replay import decode_summary
from driftline.audit.selection import Selection
from driftline.audit.suggestion import suggest
from driftline.audit.verification.verify import verify
from driftline.events.policy import Policy
from driftline.gateway.access import Access
from driftline.server import live_policy
from driftline.server.service import ServiceSettings, run_service
from tests.deploy.runs import loop_run
from tests.support import async_wait_until


class Server:
    def __init__(self, service, http):
        self.url, self.log, self.http = service.url, service.log, http

    async def ask(self, path, body=None, token=None):
        data = body if isinstance(body, str | None) else json.dumps(body)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with self.http.request(
            "GET" if body is None else "POST", path, data=data, headers=headers
        ) as reply:
            return reply.status, await (reply.json() if path.startswith("/v1") else reply.text())

    async def ok(self, path, body=None):
        status, answer = await self.ask(path, body)
        assert status == 200, answer
        return answer

    async def published(self):
        return [decode_summary(each.value) async for batch in self.log.read("runs", 0) for each in batch]

    async def play(self, turns):
        """Returns the run's summary as the processor published it."""
        [before] = (await self.log.bounds("runs", 0))[1:]
        await self.ok("/v1/turns", turns)

        async def folded():
            return (await self.log.bounds("runs", 0))[1] > before and (await self.published())[-1]

        return await async_wait_until(folded, interval=0.01)

    async def audited(self):
        return [run async for run in audit_log(self.log, Selection(), None, Caveats())]

    async def examined(self):
        with httpx.Client(trust_env=False) as client:
            return (await asyncio.to_thread(examine_server, client, httpx.URL(self.url), "it")).checks

    async def shows(self, line):
        return line in await self.ok("/metrics")


@contextlib.asynccontextmanager
async def serving(data, **settings):
    async with (
        run_service(ServiceSettings(data, port=0, embeddings="off", **settings)) as service,
        aiohttp.ClientSession(service.url) as http,
    ):
        server = Server(service, http)

        async def ready():
            return (await server.ask("/readyz"))[0] == 200

        await async_wait_until(ready, interval=0.01)
        yield server


def feedback(run, state, **more):
    return {"run_id": run.run_id, "finding": run.findings[0].id, "state": state, **more}


async def test_acts_stop_the_page_and_the_run_outlast_a_restart_and_show_in_a_replay(tmp_path):
    gate, page = f"/v1/gates/{quote('a/b %é', safe='')}", "driftline_run_findings{"
    async with serving(tmp_path) as server:
        run = await server.play(loop_run("a/b %é"))
        assert await server.shows(page)
        assert await server.ok(gate) == await server.ok("/v1/gates/x") == {"gate": "CONTINUE", "reason": None}
        await server.ok("/v1/feedback", feedback(run, "acknowledged"))
        assert not await server.shows(page)
        await server.ok("/v1/feedback", feedback(run, "open"))
        assert await server.shows(page)
        await server.ok("/v1/feedback", feedback(run, "false", note="It polls."))
        assert (await server.ok("/v1/halts", {"run_id": run.run_id, "reason": "Costly."}))["known"]
        await server.ok("/v1/outcomes", {"run_id": run.run_id, "success": False})

    async with serving(tmp_path) as server:
        assert not await server.shows(page)
        assert await server.ok(gate) == {"gate": "YIELD", "reason": "Costly."}
        await server.ok("/v1/halts", {"run_id": run.run_id, "lift": True})
        assert (await server.ok(gate))["gate"] == "CONTINUE"
        [audited] = await server.audited()
        assert (audited.findings[0].state, audited.outcome, audited.acts[2].note) == (
            "false",
            False,
            "It polls.",
        )
        assert len(audited.acts) == 6 and run.log.updated_at < audited.acts[0].at < audited.acts[-1].at
        assert not (await verify(server.log, Selection())).differences


async def test_feedback_on_an_expired_run_is_kept_and_does_not_silence_the_next_of_that_id(tmp_path):
    brief = Policy({"lifecycle": {"expire_after_s": 0.01, "hold_findings_s": 0}})
    async with serving(tmp_path, policy=brief) as server:
        first = await server.play(loop_run("nightly", turns=4) + loop_run("nightly", turns=5, final=True)[4:])

        async def expired():
            return [each.key async for batch in server.log.read("state", 0) for each in batch] == [
                b"position"
            ]

        await async_wait_until(expired)
        await server.ok("/v1/feedback", feedback(first, "resolved"))
        second = await server.play(loop_run("nightly"))
        assert second.findings[0].id == first.findings[0].id
        assert await server.shows("driftline_run_findings{")
        earlier, later = await server.audited()
        assert (earlier.findings[0].state, later.acts) == ("resolved", [])


async def test_outcomes_come_one_or_many_and_what_is_wrong_is_named(tmp_path):
    async with serving(tmp_path) as server:
        await server.ok("/v1/turns", loop_run("7", turns=1) + loop_run("b", turns=1))
        rows = [{"run_id": 7, "success": "yes"}, {"run_id": "b"}, {"run_id": "typo", "success": 0, "x": 1}]
        for body in (rows, "\ufeff" + "\r\n".join(map(json.dumps, rows))):
            assert await server.ok("/v1/outcomes", body) == {
                "accepted": 2,
                "rejected": [{"index": 1, "reason": "success: Field required"}],
                "unknown": 1,
                "unknown_run_ids": ["typo"],
            }
        assert [run.outcome for run in await server.audited()] == [True, None]
        for path, body, status, words in [
            ("/v1/outcomes", "", 400, "Invalid JSON"),
            ("/v1/outcomes", {"run_id": "b", "success": "maybe"}, 400, "success"),
            ("/v1/halts", {"reason": "x"}, 400, "run_id"),
            ("/v1/halts", '{"run_id": "\\ud800"}', 400, "JSON"),
            ("/v1/feedback", {"run_id": "b", "finding": "f", "state": "fine"}, 400, "'resolved'"),
            ("/v1/feedback", {"run_id": "b", "finding": "f", "state": "false"}, 404, "no finding"),
        ]:
            answer = await server.ask(path, body)
            assert answer[0] == status and words in answer[1]["error"], answer


async def test_a_run_whose_id_is_redacted_is_stopped_by_either_name_and_no_act_leaks(tmp_path):
    address = "ann@example.com"
    async with serving(tmp_path, policy=Policy({"privacy": {"redact": ["emails"]}})) as server:
        run = await server.play(loop_run(address))
        await server.ok("/v1/halts", {"run_id": run.run_id, "reason": f"{address} asked."})
        assert (await server.ok(f"/v1/gates/{address}"))["gate"] == "YIELD"
        outcomes = [{"run_id": name, "success": True} for name in (address, f"x{address}")]
        assert (await server.ok("/v1/outcomes", outcomes))["unknown"] == 1
        await server.ok("/v1/feedback", feedback(run, "false", note=address) | {"run_id": address})
        stored = [each.key + each.value async for batch in server.log.read("acts", 0) for each in batch]
        assert len(stored) == 4 and address.encode() not in b"".join(stored)


@pytest.mark.parametrize(
    ("tokens", "halts", "outcomes", "gates"),
    [
        ("rwo", [401, 403, 403, 200], [401, 403, 200, 200], [401, 200, 200, 200]),
        ("rw", [403, 403, 403, 403], [401, 403, 200, 401], [401, 200, 200, 401]),
        ("w", [403, 403, 403, 403], [401, 401, 200, 401], [200, 200, 200, 200]),
    ],
)
async def test_each_route_takes_its_own_tokens(tmp_path, tokens, halts, outcomes, gates):
    given = {f"{role}_token": role[0] for role in ("read", "write", "operator") if role[0] in tokens}
    async with serving(tmp_path, access=Access(**given)) as server:

        async def statuses(path, body=None):
            return [(await server.ask(path, body, token))[0] for token in (None, "r", "w", "o")]

        assert await statuses("/v1/halts", {"run_id": "r"}) == halts
        assert await statuses("/v1/feedback", {}) == [400 if each == 200 else each for each in halts]
        assert await statuses("/v1/outcomes", {"run_id": "r", "success": True}) == outcomes
        assert await statuses("/v1/gates/r") == gates
        if "o" not in tokens:
            assert "DRIFTLINE_OPERATOR_TOKEN" in (await server.ask("/v1/halts", {}, "w"))[1]["error"]


class ConfigMap:
    """Replaces its file as the kubelet does: by moving a link to a new directory."""

    def __init__(self, directory):
        self.directory, self.path, self.versions = directory, directory / "policy.yaml", 0
        directory.mkdir()
        self.path.symlink_to("..data/policy.yaml")

    def write(self, text):
        self.versions += 1
        (version := self.directory / f"..{self.versions}").mkdir()
        (version / "policy.yaml").write_text(text)
        (self.directory / "..data_tmp").symlink_to(version.name)
        (self.directory / "..data_tmp").replace(self.directory / "..data")


async def test_the_offered_lines_hold_with_no_restart_and_a_broken_file_changes_nothing(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(live_policy, "_POLL_S", 0.01)
    config = ConfigMap(tmp_path / "config")
    config.write("version: 1\n")
    async with serving(tmp_path / "data", policy=Policy({"version": 1}), policy_file=config.path) as server:

        async def recorded(count):
            return (await server.log.bounds("policies", 0))[1] == count

        false = await server.play(loop_run("false"))
        others = [await server.play(loop_run("twin")), await server.play(loop_run("real", tool="search"))]
        offer = await suggest(server.log, Policy(), false, false.findings[0], others)
        assert offer.lines == "systems:\n  s:\n    loops:\n      polling_tools:\n        tail_log: 24\n"
        assert offer.checked == 3
        assert [(each.run_id, each.change) for each in offer.changed] == [("false", "gone"), ("twin", "gone")]
        await server.play(loop_run("straddles", turns=3))

        config.write(f"{offer.lines}privacy: {{redact: [emails]}}\n")
        await async_wait_until(lambda: recorded(2), 5)
        for broken, words in [
            ("loops:\n  repeats: many\n", "policy.yaml:2: loops.repeats"),
            ("", "is empty"),
        ]:
            config.write(broken)
            await async_wait_until(lambda words=words: words in caplog.text, 5)
            assert await server.shows("driftline_policy_refused 1.0")
        assert [each.name for each in await server.examined() if each.level == "fail"] == ["policy"]
        assert not (await server.play(loop_run("straddles")[3:])).findings
        quiet = await server.play(loop_run("next", agent="ann@example.com"))
        assert not quiet.findings and "ann@" not in quiet.agents[0]

        config.write("version: 1\n")
        await async_wait_until(lambda: recorded(3), 5)
        assert await server.shows("driftline_policy_refused 0.0")
        assert (await server.play(loop_run("again"))).findings
        proof = await verify(server.log, Selection())
        assert (proof.runs, proof.differences) == (6, {})


async def test_a_loop_of_messages_is_offered_the_one_threshold_that_quiets_it(tmp_path):
    said = {"run_id": "r", "agent": "a", "output": "I am still waiting for the build to finish running."}
    async with serving(tmp_path) as server:
        run = await server.play([said] * 12)
        offer = await suggest(server.log, Policy(), run, run.findings[0], [])
        assert offer.lines == "systems:\n  default:\n    loops:\n      repeated_messages: 16\n"
        assert (
            await suggest(server.log, Policy({"loops": {"enabled": False}}), run, run.findings[0], []) is None
        )


async def test_a_failed_model_call_counts_though_it_makes_no_turn(tmp_path):
    good = {"run_id": "r", "agent": "a", "model": "m", "output": "Done.", "span": {"end_ns": 2}}
    failed = good | {"output": None, "ending": {"how": "error"}, "span": {"end_ns": 1, "role": "scope"}}
    async with serving(tmp_path) as server:
        await server.play([failed, good | {"span": None, "run_id": "other"}])
        assert await server.shows('driftline_model_calls_total{model="m",system="default"} 2.0')
        assert await server.shows('driftline_model_errors_total{model="m",system="default"} 1.0')


async def test_the_doctor_names_what_a_server_could_not_see(tmp_path):
    async with serving(tmp_path) as server:
        await server.play(loop_run("r", turns=1, lost_turns=2))
        [blind] = [each for each in await server.examined() if each.level != "ok"]
        assert blind.message.startswith("s: recent runs in which turns never left the sender")


async def test_a_first_file_does_not_end_the_privacy_that_was_kept_from_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(live_policy, "_POLL_S", 0.01)
    policy = live_policy.LivePolicy(Policy(), tmp_path / "policy.yaml")
    policy.adopt(Policy({"privacy": {"keep_text": False}}))
    following = asyncio.create_task(policy.follow())
    policy.path.write_text("loops: {repeats: 9}")
    assert "no `privacy`" in await async_wait_until(lambda: policy.refusal, 5)
    policy.path.write_text("loops: {repeats: 9}\nprivacy: {}")
    await async_wait_until(lambda: policy().default.loops.repeats == 9, 5)
    following.cancel()
