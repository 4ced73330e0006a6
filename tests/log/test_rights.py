"""Users with few rights, on a real broker. Each signs in with a token that names it."""

import asyncio
import base64
import json
import re
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from deploy.stack.acls import Acl, options_as, set_acls, unsigned_token
from deploy.stack.process import http
from driftline.errors import DriftlineError
from driftline.log.admin import find_topics
from driftline.log.base import Entry, LogRefusedError
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from tests.support import Service, async_wait_until, broker, invoke, wait_until
from tests.support.harness import create_topics, post, summary_when
from tests.support.runs import drifting

MANUAL = (Path(__file__).parents[2] / "docs/operating.md").read_text()


class Users:
    def __init__(self, listener, prefix, directory):
        self.admin = KafkaSettings(broker.shared().address, prefix)
        self._listener, self._prefix, self._directory = listener, prefix, directory

    def documented(self, role):
        rows = re.findall(
            r"^\| (.+) \| (.+) \| (topic|group|transactional id) \| (.+) \|$", MANUAL, re.MULTILINE
        )
        return [
            self.acl(role, right, resource, name)
            for roles, rights, resource, names in rows
            if roles == "Every role" or f"`{role}`" in roles
            for right in rights.split(", ")
            for name in re.findall(r"`driftline(.*?)`", names)
        ]

    def acl(self, role, right, resource, name):
        return Acl(f"{self._prefix}-{role}", right, resource, self._prefix + name)

    def grant(self, *acls):
        asyncio.run(set_acls(self.admin.address, *acls))

    def settings(self, role):
        (path := self._directory / role).write_text(unsigned_token(f"{self._prefix}-{role}") + "\n")
        secure = {"ca_file": self._listener.ca_file, "sasl_mechanism": "OAUTHBEARER", "token_file": path}
        return KafkaSettings(self._listener.address, self._prefix, **secure)

    def options(self, role):
        user = f"{self._prefix}-{role}"
        return [*options_as(user, self._listener, self._directory), "--topic-prefix", self._prefix]


@pytest.fixture
def users(secure_kafka, prefix, tmp_path):
    return Users(secure_kafka, prefix, tmp_path)


def test_the_manuals_rights_run_each_role_and_a_worker_names_each_that_it_lacks(users):
    asyncio.run(find_topics(users.admin, create=True, partitions=1))
    lacking = {
        "grant Read on the group": users.acl("processor", "Read", "group", "-processor"),
        "grant Write on the transactional ids": users.acl(
            "processor", "Write", "transactional id", "-processor-*"
        ),
        "grant Write on the topic": users.acl("processor", "Write", "topic", ".*"),
    }
    roles = ("processor", "gateway", "explorer")
    documented = {acl for role in (*roles, "send", "doctor", "audit") for acl in users.documented(role)}
    assert documented > set(lacking.values())
    users.grant(*documented - set(lacking.values()))
    worker, gateway, explorer = servers = [Service(role, *users.options(role)) for role in roles]
    with ExitStack() as running:
        for server in servers:
            running.push(server.start(wait=False))
        gateway.wait_ready()
        explorer.wait_ready()
        post(gateway, drifting("r")[:10])
        assert (
            invoke("send", "-", *users.options("send"), input=json.dumps(drifting("r")[10:])).returncode == 0
        )
        for cure, acl in lacking.items():
            wait_until(lambda cure=cure: cure in worker.log, what=lambda: worker.log)
            assert [worker.get(path).status_code for path in ("/healthz", "/readyz")] == [503, 503]
            users.grant(acl)
        worker.wait_ready()
        assert worker.get("/healthz").status_code == 200
        summary_when(explorer, "r", turns=20, closure_turn=13)
        for server in (gateway, explorer):
            http.post(f"{server.url}/v1/outcomes", json={"run_id": "r", "success": False}).raise_for_status()
        assert invoke("audit", *users.options("audit"), "--verify").returncode == 0
        doctor = invoke("doctor", *users.options("doctor"))
        assert doctor.returncode == 0, doctor.stdout
    assert not any("Traceback" in server.log for server in servers)


def test_a_check_that_cannot_look_does_not_pass_and_a_wrong_topic_is_refused(users):
    create_topics(users.admin, {"state": {"cleanup.policy": "delete"}})
    options = users.options("reader")
    assert "hidden, without the right Describe" in invoke("topics", "apply", *options, "--check").stdout
    users.grant(users.acl("reader", "Read", "topic", ".*"), users.acl("reader", "Create", "topic", ".*"))
    wait_until(lambda: invoke("topics", "apply", *options).returncode == 0)
    for command in (("topics", "apply", "--check"), ("doctor",)):
        done = invoke(*command, *options)
        assert (done.returncode, "DescribeConfigs" in done.stdout, "up to date" in done.stdout) == (
            1,
            True,
            False,
        )

    users.grant(users.acl("reader", "DescribeConfigs", "topic", ".*"))
    refusal = wait_until(lambda: invoke("topics", "apply", *options).error)
    assert "cleanup.policy from delete to compact" in refusal and "AlterConfigs" in refusal


async def test_a_sender_needs_no_right_on_topics_that_it_does_not_use(users):
    await find_topics(users.admin, create=True, partitions=1)
    await set_acls(users.admin.address, users.acl("sender", "Write", "topic", ".turns"))

    async def sees_turns():
        return (await find_topics(users.settings("sender")))[0].partitions

    await async_wait_until(sees_turns)
    async with open_log(users.settings("sender"), create_topics=True) as log:
        await log.append("turns", [Entry(b"r", b"{}")])
        with pytest.raises(LogRefusedError, match=r"grant Write on the topic .*\.findings"):
            await log.append("findings", [Entry(b"r", b"{}")])


async def test_tokens_come_from_an_oauth_server_and_are_kept_for_a_while(secure_kafka, prefix):
    asked = []

    async def grant(request):
        asked.append(parse_qs(await request.text()))
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'id:right').decode()}":
            raise web.HTTPUnauthorized
        return web.json_response({"access_token": unsigned_token(secure_kafka.username), "expires_in": 3600})

    def settings(secret):
        client = {
            "username": "id",
            "password": secret,
            "oauth_scope": "kafka",
            "oauth_extensions": ("pool=a=b",),
        }
        return KafkaSettings(
            secure_kafka.address,
            prefix,
            ca_file=secure_kafka.ca_file,
            sasl_mechanism="OAUTHBEARER",
            oauth_url=str(server.make_url("/token")),
            **client,
        )

    app = web.Application()
    app.router.add_post("/token", grant)
    async with TestServer(app) as server:
        for _ in range(2):
            assert all(report.missing for report in await find_topics(settings("right")))
        assert asked == [{"grant_type": ["client_credentials"], "scope": ["kafka"]}]
        with pytest.raises(DriftlineError, match="answered 401") as refused:
            await find_topics(settings("guessed"))
    assert "guessed" not in str(refused.value)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"sasl_mechanism": "OAUTHBEARER"}, "goes with"),
        ({"token_file": Path("token")}, "goes with"),
        ({"sasl_mechanism": "OAUTHBEARER", "oauth_url": "http://login.example/token"}, "https"),
        ({"sasl_mechanism": "OAUTHBEARER", "oauth_url": "https://login.example/token"}, "id and secret"),
        ({"oauth_extensions": ("pool",)}, "KEY=VALUE"),
        ({"compression": "zip"}, "one of zstd"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, complaint):
    with pytest.raises(DriftlineError, match=complaint):
        KafkaSettings("127.0.0.1:1", **options)
