"""Opens whichever log the user named."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from driftline.errors import MissingExtraError
from driftline.log.base import Log
from driftline.log.settings import KafkaSettings
from driftline.log.sqlite import SqliteLog


def require_kafka() -> None:
    if find_spec("aiokafka") is None:
        raise MissingExtraError("Kafka", "kafka")


@asynccontextmanager
async def open_log(
    where: KafkaSettings | Path, *, read_only: bool = False, create_topics: bool = False
) -> AsyncIterator[Log]:
    log: Log
    if isinstance(where, Path):
        log = SqliteLog(where, read_only=read_only)
    else:
        require_kafka()
        from driftline.log.kafka import KafkaLog

        log = await KafkaLog.open(where, create_topics=create_topics)
    try:
        yield log
    finally:
        await log.close()
