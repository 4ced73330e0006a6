import functools
import http.server
import threading

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from playwright.sync_api import sync_playwright

from deploy.stack import tool
from driftline.errors import DriftlineError
from driftline.gateway.access import Access, protect
from tests.support import Service, run_cli

TOKENS = {"write_token": "w-secret", "read_token": "r-secret"}
READ, WRITE = {"Authorization": "Bearer r-secret"}, {"Authorization": "bearer w-secret"}
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
TURN = '{"run_id": "r", "agent": "a"}'


@pytest.fixture
async def guarded():
    """The guard of a server that is said to listen on `host`. The socket itself is always on loopback."""
    clients = []

    async def start(writes=True, **access):
        async def answer(_):
            return web.Response(text="ok")

        app = web.Application()
        protect(app, Access(**access))
        app.add_routes([web.get(path, answer) for path in ("/", "/healthz", "/metrics", "/static/{path:.+}")])
        if writes:
            app.router.add_post("/v1/turns", answer)
        client = TestClient(TestServer(app))
        await client.start_server()
        clients.append(client)

        async def status(path, headers=None):
            method = "POST" if path == "/v1/turns" else "GET"
            return (await client.request(method, path, headers=headers)).status

        return status

    yield start
    for client in clients:
        await client.close()


async def test_each_token_opens_its_own_side(guarded):
    status = await guarded(**TOKENS)
    wrong = [None, {"Authorization": "Bearer é"}, {"Authorization": "Basic r-secret"}]
    assert [await status("/metrics", each) for each in (*wrong, WRITE, READ)] == [401, 401, 401, 403, 200]
    assert [await status("/v1/turns", each) for each in (*wrong, READ, WRITE)] == [401, 401, 401, 403, 200]
    assert [await status(path) for path in ("/", "/healthz", "/static/a.js", "/other")] == [
        200,
        200,
        200,
        401,
    ]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "driftline.example"])
@pytest.mark.parametrize("tokens", [{}, {"write_token": "w"}, {"read_token": "r"}])
async def test_beyond_loopback_needs_both_tokens_or_the_flag(guarded, host, tokens):
    with pytest.raises(DriftlineError, match="--allow-anonymous"):
        await guarded(host=host, **tokens)
    assert await (await guarded(host=host, allow_anonymous=True, **tokens))("/") == 200


async def test_a_process_that_takes_no_writes_needs_only_the_read_token(guarded):
    status = await guarded(writes=False, host="0.0.0.0", read_token="r-secret\n")
    assert await status("/metrics", READ) == 200


def test_a_blank_token_is_an_error_and_not_an_open_door():
    with pytest.raises(DriftlineError, match="--read-token"):
        protect(web.Application(), Access(read_token=" "))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        LINK | {"Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example:4318", "Origin": "http://rebound.example:4318"},
        {"Host": "localhost.example"},
        {"Host": "intranet"},
    ],
)
async def test_another_origin_can_neither_read_nor_write(guarded, headers):
    status = await guarded()
    assert [await status(path, headers) for path in ("/", "/metrics", "/v1/turns")] == [403] * 3


async def test_a_link_may_be_followed_but_a_form_may_not_be_posted(guarded):
    status = await guarded()
    assert (await status("/", LINK), await status("/v1/turns", LINK)) == (200, 403)
    assert await status("/", LINK | {"Host": "rebound.example"}) == 403


async def test_the_names_that_a_server_without_tokens_answers_to(guarded):
    status = await guarded(host="0.0.0.0", allow_anonymous=True, allowed_hosts=("Watch.example.com",))
    names = [
        "localhost:9",
        "[::1]:9",
        "192.0.2.7",
        "driftline:4318",
        "driftline.ops.svc",
        "watch.example.com",
    ]
    assert {await status("/metrics", {"Host": name}) for name in names} == {200}
    assert await status("/metrics", {"Host": "rebound.example"}) == 403
    assert await status("/v1/turns", {"Origin": "https://watch.example.com"}) == 200


async def test_with_tokens_any_name_will_do(guarded):
    status = await guarded(**TOKENS)
    assert await status("/metrics", READ | {"Host": "watch.example.com"}) == 200


def test_the_command_refuses_to_expose_itself(tmp_path):
    # No machine has this address, so nothing would listen even if the check were broken.
    result = run_cli("serve", "--data", tmp_path, "--host", "192.0.2.7", "--port", "0")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "--allow-anonymous" in result.stderr


def test_the_real_server_with_tokens(tmp_path):
    env = {"DRIFTLINE_WRITE_TOKEN": "w-secret", "DRIFTLINE_READ_TOKEN": "r-secret"}
    with Service("serve", "--data", tmp_path, env=env) as server:
        for path in ("/", "/runbook", "/readyz", "/static/js/live.js"):
            assert server.get(path).status_code == 200
        for path in ("/metrics", "/v1/runs", "/v1/explorer/runs"):
            assert [server.get(path, each).status_code for each in (None, READ)] == [401, 200]
        assert server.get("/v1/runs").headers["WWW-Authenticate"].startswith("Bearer")
        for path in ("/v1/traces", "/v1/explorer/lab", "/v1/turns"):
            assert httpx.post(server.url + path, content=TURN, trust_env=False).status_code == 401
        assert httpx.post(f"{server.url}/v1/turns", content=TURN, headers=WRITE, trust_env=False).is_success
        assert "secret" not in server.log


def test_a_page_on_another_origin_in_chromium(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        Service("serve", "--data", tmp_path / "data") as server,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        (tmp_path / "index.html").write_text(
            f'<a href="{server.url}/">link</a>'
            f'<form method="post" enctype="text/plain" action="{server.url}/v1/turns">'
            """<input name='{"run_id":"r","agent":"a","x":"' value='"}'><button>post</button></form>"""
        )
        page = playwright.chromium.launch(executable_path=tool("chromium")).new_page()
        home = f"http://127.0.0.1:{site.server_port}/"

        def status_after_clicking(selector):
            page.goto(home)
            with page.expect_navigation() as navigation:
                page.click(selector)
            return navigation.value.status

        page.goto(home)
        attempt = "([url, options]) => fetch(url, options).then(reply => reply.type, () => 'failed')"
        assert page.evaluate(attempt, [f"{server.url}/v1/runs", {}]) == "failed"
        page.evaluate(
            attempt, [f"{server.url}/v1/turns", {"method": "POST", "mode": "no-cors", "body": TURN}]
        )
        assert (status_after_clicking("button"), status_after_clicking("a")) == (403, 200)
        assert server.metric("driftline_ingested_total") == 0

        page.evaluate(attempt, [f"{server.url}/v1/turns", {"method": "POST", "body": TURN}])
        assert server.metric("driftline_ingested_total") == 1
        site.shutdown()
