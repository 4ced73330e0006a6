"""Opens whichever log the user named."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from driftline.errors import DriftlineError, MissingExtraError
from driftline.log.base import Log
from driftline.log.retention import Retention
from driftline.log.settings import KafkaSettings
from driftline.log.sqlite import SqliteLog


def require_kafka() -> None:
    if find_spec("aiokafka") is None:
        raise MissingExtraError("Kafka", "kafka")


@asynccontextmanager
async def open_log(
    where: KafkaSettings | Path,
    *,
    read_only: bool = False,
    create_topics: bool = False,
    retention: Retention | None = None,
) -> AsyncIterator[Log]:
    log: Log
    if isinstance(where, Path):
        log = SqliteLog(where, read_only=read_only, retention=retention)
    else:
        if retention is not None and retention.max_bytes is not None:
            raise DriftlineError(
                "--max-size is for the embedded log; on Kafka, set the topics' retention.bytes"
            )
        require_kafka()
        from driftline.log.kafka import KafkaLog

        log = await KafkaLog.open(where, create_topics=create_topics, retention=retention)
    try:
        yield log
    finally:
        await log.close()
