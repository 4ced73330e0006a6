"""The notifier on a real log and a real socket, a step at a time."""

import time

import msgspec
import pytest
from standardwebhooks import Webhook

from benchmarks.chaos.receiver import Receiver
from driftline.audit.doctor.notifications import check_deliveries
from driftline.events.outputs import Finding
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import Entry
from driftline.log.connect import open_log
from driftline.notify.notifier import Notifier, NotifySettings
from driftline.notify.receivers import receiver_for
from tests.support import invoke


@pytest.fixture
async def log(tmp_path):
    async with open_log(tmp_path) as log:
        yield log


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


async def publish(log, *run_ids, severity="critical", backfill=False):
    findings = [Finding(f"id-{r}", "loop", severity, r, "s", 4, "a", "It loops.", backfill) for r in run_ids]
    await log.append(
        "findings", [Entry(each.run_id.encode(), msgspec.json.encode(each)) for each in findings]
    )


async def start(log, url, silenced=(), exporter=None, **settings):
    receiver = receiver_for(url, "secret")
    settings = NotifySettings((receiver,), **settings)
    notifier = Notifier(log, receiver, settings, exporter or Exporter(Policy()), dict(silenced))
    await notifier.prepare()
    return lambda held=(0,): notifier.step(lambda: held)


@pytest.mark.parametrize(("warnings", "told"), [(False, ["new"]), (True, ["new", "mild"])])
async def test_only_new_live_findings_are_sent_and_each_is_signed(log, hook, warnings, told):
    await publish(log, "old")
    step = await start(log, hook.url, warnings=warnings)
    await publish(log, "new", "new")
    await publish(log, "mild", severity="warning")
    await publish(log, "backfilled", backfill=True)
    await step()
    await (await start(log, hook.url, warnings=warnings))()
    assert [
        Webhook(b"secret").verify(each.body, each.headers)["finding"]["run_id"] for each in hook.taken
    ] == told


async def test_a_worker_sends_nothing_of_a_partition_that_it_does_not_hold(log, hook):
    step = await start(log, hook.url)
    await publish(log, "r")
    await step(held=())
    assert not hook.taken


@pytest.mark.parametrize("mended", ["", "-mended"], ids=["the receiver", "its URL"])
async def test_what_a_dead_receiver_missed_is_sent_after_a_restart_once_it_is_mended(log, hook, mended):
    exporter = Exporter(Policy())
    step = await start(log, hook.url, exporter=exporter)
    hook.stop()
    await publish(log, "a", "handled", "b")
    await step()
    [check] = await check_deliveries(log)
    assert check.level == "fail" and "cannot be reached" in check.message and "hook" not in check.message
    name = check.message.partition(":")[0]
    for line in (
        f'driftline_notifications_total{{outcome="failed",receiver="{name}"}} 1.0',
        f'driftline_notify_waiting_findings{{receiver="{name}"}} 3.0',
        f'driftline_notify_failing{{receiver="{name}"}} 1.0',
    ):
        assert line in exporter.render().decode()

    hook.start()
    await (await start(log, hook.url + mended, silenced={"id-handled": time.time(), "id-b": 1.0}))()
    assert hook.told() == {"a": 1, "b": 1}
    assert [check.level for check in await check_deliveries(log)] == ["ok"]


def test_the_test_message_reaches_a_webhook_and_an_apprise_service(hook, tmp_path):
    options = [
        "--notify",
        hook.url,
        "--notify",
        hook.url.replace("http", "json") + "?format=markdown",
        "--data",
        tmp_path,
    ]
    assert invoke("notify-test", *options, "--explorer-url", "https://drift.example.com").returncode == 0
    signed, apprised = hook.taken
    assert Webhook((tmp_path / "notify.secret").read_text().strip()).verify(signed.body, signed.headers)[
        "test"
    ]
    assert apprised.message["message"].endswith("\n<https://drift.example.com/>")

    hook.stop()
    failed = invoke("notify-test", *options)
    assert (failed.returncode, failed.stdout.count("reached")) == (1, 2)


@pytest.mark.parametrize("url", ["hunter2", "nosuch://hunter2/x", "https:///hunter2", "http://h:hunter2/"])
def test_a_url_that_names_no_receiver_is_refused_and_not_shown(url):
    done = invoke("notify-test", "--notify", url, "--notify-secret", "s")
    assert done.returncode == 2 and "--notify" in done.stderr and "hunter2" not in done.stderr
