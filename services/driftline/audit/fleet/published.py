"""The facts of a log's runs, from their published summaries, which is far quicker than a replay."""

import contextlib

import msgspec

from driftline.audit.acts import apply_acts, read_acts
from driftline.audit.fleet.facts import RunFacts, run_facts
from driftline.audit.replay import decode_summary
from driftline.audit.selection import Selection
from driftline.log.base import Log


async def published_facts(log: Log, selection: Selection) -> list[RunFacts]:
    latest: dict[bytes | None, tuple[int, RunFacts]] = {}
    for partition in range(log.partitions):
        acts = await read_acts(log, partition)
        async for records in log.read("runs", partition):
            for key, value in {record.key: record.value for record in records}.items():
                latest.pop(key, None)
                # A deleted run has no value, and verifying reports one that cannot be read.
                with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                    run = decode_summary(value or b"")
                    if run.log is msgspec.UNSET or not selection.takes_name(run.run_id, run.system):
                        continue
                    if selection.takes_time(run.log.started_at, run.log.updated_at):
                        if own := acts.get(run.run_id):
                            apply_acts(run, own, run.log.started_at)
                        latest[key] = (run.log.first_offset, run_facts(run))
    # A run that has expired is under a second key too, which outlasts the next run of its id.
    return list({(facts.run_id, start): facts for start, facts in latest.values()}.values())
