"""Model judges for the calibration anchor: sampled, budgeted, and heard only through the log."""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from driftline.events.controls import Control, Judgement
from driftline.events.hashing import hash_text
from driftline.events.policy import Policy
from driftline.events.policy.anchor import AnchorSettings, ModelJudge
from driftline.observer.step import Step
from driftline.processor.chat import ChatClient, ChatError, key_from, tls_context
from driftline.processor.enrich import Enricher
from driftline.processor.judge_prompt import Case, case_of, messages_for, read_score

logger = logging.getLogger(__name__)

_HOUR_S = 3600
_WARN_EVERY_S = 60


class Job(msgspec.Struct, frozen=True):
    run_id: str
    turn: int
    judges: tuple[ModelJudge, ...]
    case: Case
    ground_truth: float | None


class ModelJudges:
    name = "judges"
    batch_size = 4
    queue_size = 500

    def __init__(self, policy: Policy, clock: Callable[[], float] = time.monotonic) -> None:
        self._keys: dict[str | None, str | None] = {}
        self._clock = clock
        self._calls = defaultdict[str | None, deque[float]](deque)
        self._warned_at: dict[str, float] = {}
        self.adopt(policy)

    def adopt(self, policy: Policy) -> None:
        """Raises DriftlineError if a judge's key is not set."""
        if judges := _judges_of(policy):
            self._keys |= {judge.api_key_env: key_from(judge.api_key_env) for judge in judges}
            tls_context()
        self._own_budget = {
            name for name, own in policy.systems.items() if own.anchor != policy.default.anchor
        }

    def select(self, steps: Sequence[Step]) -> list[Job]:
        jobs = []
        for step in steps:
            signals = step.signals
            if not signals.accepted or not (settings := step.policy.anchor).judges:
                continue
            if is_sampled(signals.run_id, step.number, settings.sample_rate) and self._spend(
                signals.system, settings
            ):
                truth = None if step.turn.interaction is None else step.turn.interaction.ground_truth
                jobs.append(Job(signals.run_id, step.number, settings.judges, case_of(step), truth))
        return jobs

    async def measure(self, jobs: Sequence[Job]) -> list[Control]:
        return list(await asyncio.gather(*map(self._hear, jobs)))

    def _spend(self, system: str, settings: AnchorSettings) -> bool:
        """All of a turn's judges are paid for or none, so that they can be compared."""
        now, calls = self._clock(), self._calls[system if system in self._own_budget else None]
        while calls and calls[0] <= now - _HOUR_S:
            calls.popleft()
        if len(calls) + len(settings.judges) > settings.max_calls_per_hour:
            self._warn(
                "the judges' budget is spent", f"anchor.max_calls_per_hour is {settings.max_calls_per_hour}"
            )
            return False
        calls.extend([now] * len(settings.judges))
        return True

    async def _hear(self, job: Job) -> Judgement:
        scores = await asyncio.gather(*(self._ask(judge, job.case) for judge in job.judges))
        by_judge = {judge.label: score for judge, score in zip(job.judges, scores, strict=True)}
        return Judgement(run_id=job.run_id, turn=job.turn, scores=by_judge, ground_truth=job.ground_truth)

    async def _ask(self, judge: ModelJudge, case: Case) -> float | None:
        # No retries: the budget then counts real calls, and the next sample stands in for a lost one.
        try:
            async with ChatClient(
                judge.base_url, self._keys[judge.api_key_env], timeout_s=judge.timeout_s
            ) as chat:
                answer = await chat.complete(judge.model, messages_for(judge, case), judge.max_tokens)
        except ChatError as error:
            self._warn(f"judge {judge.label!r} failed", ascii(str(error))[1:-1])
            return None
        try:
            return read_score(answer.text)
        except ValueError:
            cause = (
                f"it reached max_tokens, {judge.max_tokens}"
                if answer.cut_off
                else "it has no score from 0 to 1"
            )
            self._warn(f"an answer of judge {judge.label!r} could not be read", cause)
            return None

    def _warn(self, what: str, why: str) -> None:
        now = self._clock()
        if now - self._warned_at.get(what, -math.inf) >= _WARN_EVERY_S:
            self._warned_at[what] = now
            logger.warning("%s, so turns go unmeasured: %s", what, why)


def is_sampled(run_id: str, turn: int, rate: float) -> bool:
    """The same turns are chosen by every process, on every pass."""
    return hash_text(f"{turn}/{run_id}") % 10**6 < rate * 10**6


def judge_enricher(policy: Policy) -> Enricher[Any] | None:
    """None if the policy names no model judge. Raises DriftlineError if a judge's key is not set."""
    return ModelJudges(policy) if _judges_of(policy) else None


def _judges_of(policy: Policy) -> list[ModelJudge]:
    return [judge for rules in (policy.default, *policy.systems.values()) for judge in rules.anchor.judges]
