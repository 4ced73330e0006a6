"""The same fold in the alternatives: `python -m benchmarks.speed.peers NAME ADDRESS PREFIX PARTITIONS`.

Each keeps durable state in driftline's own compact encoding and publishes the same signals and findings. They
are spared what driftline also does: run summaries, metrics, timers, forwarding and fencing.
"""

import asyncio
import gc
import sys
from typing import Any

import msgspec
import orjson

from benchmarks.folding import fold
from driftline.cli.tuning import tune_for_batches
from driftline.events.parsing import parse_turn
from driftline.events.policy import Policy
from driftline.observer.findings import Outputs
from driftline.observer.state import RunState
from driftline.processor.table import TrackedRun, decode_run, encode_run

_POLICY = Policy()
_to_json = msgspec.json.Encoder().encode


def _fold(value: bytes, saved: bytes | None) -> tuple[bytes, Outputs]:
    arrival = parse_turn(value)
    run = decode_run(saved) if saved else TrackedRun(RunState(arrival.turn.run_id, arrival.turn.system))
    _, outputs = fold(run.state, arrival, _POLICY)
    return encode_run(run), outputs


def quix(address: str, prefix: str, partitions: int) -> None:
    from quixstreams import Application
    from quixstreams.state.rocksdb import RocksDBOptions

    app = Application(
        broker_address=address,
        consumer_group=f"{prefix}-quix",
        auto_offset_reset="earliest",
        commit_interval=5.0,
        loglevel="WARNING",
        rocksdb_options=RocksDBOptions(use_fsync=False),
        producer_extra_config={"linger.ms": 20, "compression.type": "lz4", "batch.size": 900_000},
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
    )
    turns = app.topic(f"{prefix}.turns", value_deserializer="bytes")
    signals = app.topic(f"{prefix}.signals", value_serializer="bytes")
    findings = app.get_producer()

    def advance(value: bytes, state: Any) -> list[bytes]:
        saved, outputs = _fold(value, state.get_bytes("run"))
        state.set_bytes("run", saved)
        for finding in outputs.findings:
            findings.produce(f"{prefix}.findings", _to_json(finding), finding.run_id.encode())
        return [_to_json(step.signals) for step in outputs.steps]

    app.dataframe(turns).apply(advance, stateful=True, expand=True).to_topic(signals)
    gc.freeze()
    app.run()


def plain_faust(address: str, prefix: str, partitions: int) -> None:
    import faust

    async def work() -> None:
        app = faust.App(
            f"{prefix}-faust",
            broker=f"kafka://{address}",
            web_enabled=False,
            topic_partitions=partitions,
            topic_disable_leader=True,
            broker_max_poll_records=2000,
            producer_linger=0.02,
            producer_max_batch_size=900_000,
            producer_compression_type="zstd",
            key_serializer="raw",
            value_serializer="raw",
        )
        turns, signals, findings = (
            app.topic(f"{prefix}.{name}") for name in ("turns", "signals", "findings")
        )
        runs = app.Table("runs", key_type=bytes, value_type=bytes)

        async def advance(stream: Any) -> None:
            async for key, value in stream.items():
                runs[key], outputs = _fold(value, runs.get(key))
                for finding in outputs.findings:
                    await findings.send(key=key, value=_to_json(finding))
                for step in outputs.steps:
                    await signals.send(key=key, value=_to_json(step.signals))

        app.agent(turns)(advance)
        gc.freeze()
        await app.start()
        await app.wait_until_stopped()

    asyncio.run(work())


def bare_loop(address: str, prefix: str, partitions: int) -> None:
    """No fold and no state: the ceiling of a Python consumer that parses each record and sends one."""
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

    async def work() -> None:
        consumer = AIOKafkaConsumer(
            f"{prefix}.turns",
            bootstrap_servers=address,
            group_id=f"{prefix}-bare",
            auto_offset_reset="earliest",
            session_timeout_ms=120_000,
        )
        producer = AIOKafkaProducer(
            bootstrap_servers=address,
            enable_idempotence=True,
            compression_type="zstd",
            max_batch_size=900_000,
        )
        topic = f"{prefix}.signals"
        async with consumer, producer:
            gc.freeze()
            while True:
                for records in (await consumer.getmany(timeout_ms=100, max_records=2000)).values():
                    for record in records:
                        value = orjson.dumps(orjson.loads(record.value))
                        sent = await producer.send(topic, value, record.key, record.partition)
                    await sent

    asyncio.run(work())


PEERS = {"quix": quix, "faust": plain_faust, "bare": bare_loop}

if __name__ == "__main__":
    tune_for_batches()
    PEERS[sys.argv[1]](sys.argv[2], sys.argv[3], int(sys.argv[4]))
