"""driftline's own turns."""

from driftline.formats.logs.base import Json, LogFormat


class Turns(LogFormat):
    name = "turns"

    @staticmethod
    def matches(record: Json) -> bool:
        return "run_id" in record and "agent" in record

    def turns(self, record: Json) -> list[Json]:
        return [record]
