"""One run, folded in the agent's process. Nothing that goes wrong in here reaches the agent."""

import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, Unpack

import msgspec

from driftline.errors import DriftlineError
from driftline.events.outputs import Finding, Summary
from driftline.events.parsing import Arrival, parse_turn
from driftline.observer.fold import Fold
from driftline.observer.state import DETECTORS, RunState
from driftline.observer.summary import summarize
from driftline.sdk.decision import Decision, RunHalted
from driftline.sdk.encoding import encode_event
from driftline.sdk.events import (
    STEP_LIMIT,
    Ending,
    call_started,
    delivery_id,
    end_of_run,
    ending_of,
    lost_turns,
    tagged,
)
from driftline.sdk.fields import Tags, TurnFields, merge_tags
from driftline.sdk.notices import Notices, logger
from driftline.sdk.progress import Progress, decode_state, read_saved
from driftline.sdk.rules import Rules

_notices = Notices()


class Watch:
    """Made by `ResonanceCorridor.watch`. Threads can share it. Leaving its `with` block ends the run."""

    def __init__(
        self, rules: Rules, run_id: str, task: str | None, shared: bool, tags: Tags | None = None
    ) -> None:
        self.id = run_id
        self._rules = rules
        self._lock = threading.RLock()
        self._state = RunState(run_id, rules.system)
        self._progress = Progress(
            run_id=run_id, shared=shared, unsent_task=task, tags=merge_tags(rules.tags, tags)
        )
        if rules.client is not None:
            rules.client.halt_of(run_id)

    def turn(self, /, agent: str, **fields: Unpack[TurnFields]) -> Decision:
        """Observes and publishes a turn. It never raises: what cannot be observed counts in `errors`."""
        self._hear_operator()
        with self._lock:
            try:
                decision = self._observe({"timestamp": time.time(), **fields, "agent": agent})
            except Exception as error:
                self.note_error(error)
                decision = Decision()
            if decision.route == "halt":
                self.halt(decision.reason, decision.causes)
            if (halt := self._progress.halt) is not None:
                decision = replace(decision, route="halt", reason=halt[0], causes=halt[1])
        for finding in decision.findings:
            self._announce(finding)
        return decision

    def call_started(self, agent: str, tool: str, call_id: str | None = None) -> None:
        """Says that a tool has begun, so that the server finds a hang. The turn with that `tool` ends it."""
        if (client := self._rules.client) is not None:
            event = call_started(self.id, self._rules.system, agent, tool, call_id)
            client.send(tagged(event, self._progress.tags))

    def outcome(self, success: bool) -> None:
        """Tells the server, if there is a client, whether the run succeeded."""
        if (client := self._rules.client) is not None:
            client.outcome(self.id, success, system=self._rules.system)

    @property
    def obeys_halts(self) -> bool:
        return self._rules.client is not None and self._rules.client.obeys_halts

    @property
    def halted(self) -> bool:
        self._hear_operator(fresh=False)
        return self._progress.halt is not None

    @property
    def findings(self) -> list[Finding]:
        return list(self._state.findings)

    @property
    def errors(self) -> int:
        """How often a bad value or a fault kept something from being observed."""
        return self._progress.errors

    @property
    def rewinds(self) -> int:
        return self._progress.rewinds

    def summary(self) -> Summary:
        with self._lock:
            return summarize(self._state, self._rules.policy)

    def check(self) -> None:
        """Call it before each model call. Raises RunHalted once the run has been halted."""
        self._hear_operator()
        if (halt := self._progress.halt) is not None:
            raise RunHalted(self.id, Decision("halt", *halt, findings=tuple(self.findings)))

    def halt(self, reason: str, causes: Iterable[str] = ()) -> None:
        """Halts the run, from any thread. The first reason stands."""
        with self._lock:
            self._progress.halt = self._progress.halt or (reason, tuple(causes))

    def waive(self, causes: Iterable[str]) -> None:
        """For the rest of the run these are still observed, but no longer acted on."""
        with self._lock:
            self._progress.waived = sorted({*self._progress.waived, *causes})

    def suggest_task(self, task: str | None) -> None:
        """Sets the task, unless the run has one."""
        with self._lock:
            if task and self._progress.unsent_task is None and self._state.corridor.task is None:
                self._progress.unsent_task = task

    def checkpoint(self) -> None:
        """Marks where `rewind` returns to. Until then, that is the start."""
        with self._lock:
            self._progress.checkpoint = msgspec.msgpack.encode(self._state)
            self._progress.checkpoint_turn = self._progress.turns

    def rewind(self) -> bool:
        """Returns the detectors to the checkpoint. False, and no change, once `max_rewinds` are used.

        What happened stays on record: numbering, steps, tokens and findings. The next turn starts a branch.
        """
        with self._lock:
            progress, now = self._progress, self._state
            if progress.rewinds >= self._rules.max_rewinds:
                return False
            then = decode_state(progress.checkpoint) or RunState(self.id, self._rules.system)
            earlier = {name: getattr(now, name).rewound(getattr(then, name)) for name in DETECTORS}
            self._state = msgspec.structs.replace(now, open_findings=then.open_findings, **earlier)
            progress.rewinds += 1
            progress.next_parent = None if progress.shared else progress.checkpoint_turn
            return True

    def note_ending(self, ending: Ending | None) -> None:
        """How the run ended, unless it goes on after all."""
        with self._lock:
            self._progress.ending = ending or self._progress.ending

    def end(self, error: BaseException | None = None, *, step_limit: bool = False) -> None:
        """Tells the server that the run is over. It adds no turn."""
        fold, client = Fold(self._rules.policy), self._rules.client
        with self._lock:
            progress = self._progress
            self.note_ending(STEP_LIMIT if step_limit else ending_of(error))
            event = end_of_run(self.id, self._rules.system, None if progress.ended else progress.ending)
            if client is not None:
                client.forget_halt(self.id)
                if (progress.turns or progress.ending) and not progress.ended:
                    client.send(tagged(event, progress.tags))
            progress.ended = True
            try:
                fold.turn(self._state, parse_turn(encode_event(event)))
                fold.finish()
            except Exception as fault:
                self.note_error(fault)
        for finding in fold.outputs.findings:
            self._announce(finding)

    def save(self) -> dict[str, Any]:
        """The run so far as JSON data of bounded size, for `ResonanceCorridor.restore`."""
        with self._lock:
            return self._progress.saved_with(self._state)

    @classmethod
    def restore(cls, rules: Rules, saved: Mapping[str, Any]) -> Self:
        progress, state = read_saved(saved)
        watch = cls(rules, progress.run_id, None, progress.shared)
        watch._progress = progress
        if state is not None and state.system == rules.system:
            watch._state = state
        else:
            # A paused run must not be stranded: its signals start again, and its numbering goes on.
            watch._state.order.position = watch._state.order.last_number = progress.turns
            watch._progress.checkpoint = None
            watch.note_error(DriftlineError("its saved signals cannot be used, so they start again"))
        return watch

    def note_error(self, error: Exception) -> None:
        self._progress.errors += 1
        message = "driftline could not observe part of run %r: %r"
        _notices.warn(
            type(error).__name__, message, self.id, error, traceback=not isinstance(error, DriftlineError)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.end(error)

    def _hear_operator(self, fresh: bool = True) -> None:
        client, progress = self._rules.client, self._progress
        if client is None or progress.halt is not None or (progress.ended and not fresh):
            return
        if (reason := client.halt_of(self.id, fresh=fresh)) is not None:
            self.halt(reason, ["operator"])

    def _observe(self, event: dict[str, Any]) -> Decision:
        rules, progress, state = self._rules, self._progress, self._state
        try:
            arrival = self._arrival(event)
        except Exception:
            if rules.client is not None:
                rules.client.send(lost_turns(self.id, rules.system, 1))
            raise
        for warning in arrival.warnings:
            self.note_error(DriftlineError(warning))
        progress.turns += 1
        progress.unsent_task = progress.next_parent = progress.ending = None
        progress.ended = arrival.turn.final is True
        if rules.client is not None:
            rules.client.send_encoded(arrival.body)
        # A route answers to what holds on this turn, and each alarm opens its finding again.
        state.open_findings[:] = [finding for finding in state.open_findings if not rules.acts_on(finding)]
        with Fold(rules.policy) as fold:
            fold.turn(state, arrival)
        outputs = fold.outputs
        decision = rules.decide(
            outputs.steps[0].signals, state.open_findings, progress.waived, progress.rewinds
        )
        return replace(decision, findings=tuple(outputs.findings)) if outputs.findings else decision

    def _arrival(self, event: dict[str, Any]) -> Arrival:
        progress = self._progress
        event.update(run_id=self.id, system=self._rules.system)
        if tags := merge_tags(progress.tags, event.get("tags")):
            event["tags"] = progress.tags = tags
        # The order is ours to give: any of these could leave a gap that later turns would wait on.
        for name in ("turn", "event_id", "span", "end_of_run", "call_started"):
            event.pop(name, None)
        if progress.shared:
            event["event_id"] = delivery_id()
        else:
            event["turn"] = progress.turns + 1
        for name, value in (("task", progress.unsent_task), ("parent_turn", progress.next_parent)):
            if value is not None and event.get(name) is None:
                event[name] = value
        arrival = parse_turn(encode_event(event))
        if (drift := self._drift(arrival)) is not None:
            return parse_turn(encode_event({**event, "semantic_drift": drift}))
        return arrival

    def _drift(self, arrival: Arrival) -> float | None:
        turn, measure = arrival.turn, self._rules.measure_drift
        task = turn.task or self._state.corridor.task
        if measure is None or not task or turn.semantic_drift is not None:
            return None
        try:
            return measure(task, turn)
        except Exception as error:
            self.note_error(error)
            return None

    def _announce(self, finding: Finding) -> None:
        logger.warning("driftline: %s in run %r: %r", finding.kind, self.id, finding.message)
        if self._rules.on_finding is not None:
            try:
                self._rules.on_finding(finding)
            except Exception as error:
                self.note_error(error)
