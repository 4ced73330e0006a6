"""A log format that tells its records to sessions."""

from abc import abstractmethod
from collections.abc import Iterable

from driftline.formats.faults import BUGS
from driftline.formats.logs.base import Json, LogFormat, OpenFile
from driftline.formats.logs.session import Session
from driftline.formats.problems import UnreadableError


class SessionLog(LogFormat):
    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._ready: list[Json] = []
        self._sessions: dict[tuple[str, str], Session] = {}

    @abstractmethod
    def read(self, record: Json) -> None: ...

    def session(self, run_id: str, agent: str, thread: str = "") -> Session:
        """`thread` names a sub-agent's share of the run."""
        if (found := self._sessions.get((run_id, thread))) is None:
            found = Session(self._ready, run_id[:500], agent, thread and f"{thread[:100]}/")
            self._sessions[run_id, thread] = found
        self.file.run_id = found.run_id
        return found

    def is_left_to_others(self, session: Session) -> bool:
        """Its first turn is read all the same, which shows that the file is of use."""
        return self.file.wants is not None and session.has_turns and not self.file.wants(session.run_id)

    def close(self, session: Session) -> None:
        """For a session of which the file has no more."""
        session.finish()
        self.forget(session)

    def forget(self, session: Session) -> None:
        self._sessions = {key: each for key, each in self._sessions.items() if each is not session}

    def turns(self, record: Json) -> Iterable[Json]:
        try:
            self.read(record)
        except BUGS:
            raise UnreadableError(f"this is not as {self.name} writes it") from None
        return self._take()

    def pause(self) -> Iterable[Json]:
        for session in self._sessions.values():
            session.announce_calls()
        return self._take()

    def finish(self) -> Iterable[Json]:
        for session in self._sessions.values():
            session.finish()
        return self._take()

    def _take(self) -> list[Json]:
        taken = self._ready.copy()
        self._ready.clear()
        return taken
