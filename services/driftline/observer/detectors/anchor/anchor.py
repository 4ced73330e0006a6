"""The calibration anchor: a proxy that agents can influence, beside a judge that says when it was blind."""

from typing import TYPE_CHECKING

from driftline.events.controls import Control, Judgement
from driftline.events.interaction import Interaction
from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer import concerns
from driftline.observer.detector import Alarms, Detector
from driftline.observer.detectors.anchor import model_judges
from driftline.observer.detectors.anchor.model_judges import Panel, error_against
from driftline.observer.detectors.anchor.proxy import probability, proxy_score
from driftline.observer.detectors.anchor.rubric import judge, judge_view
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

_UNDESCRIBED = Interaction()
_NO_MISHAPS = (False, False, False)


class AnchorState(Detector):
    takes = concerns.INTERACTION | concerns.OPTED_IN

    interactions: int = 0
    accepted: int = 0
    fired: int = 0
    p_sum: float = 0.0
    score_sum: float = 0.0
    checked: int = 0
    """Accepted interactions that carried their ground truth."""
    proxy_error_sum: float = 0.0
    judge_error_sum: float = 0.0
    retries: tuple[int, int] = (0, 0)
    """The corridor's count of steps and of retries, when the observables were last derived."""
    panel: Panel | None = None

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        given, settings = step.turn.interaction, step.policy.anchor
        if given is None and not settings.derive:
            return ()
        mishaps = _mishaps(self, step) if settings.derive else None
        if given is None and mishaps is None:
            return ()
        given, signals = given or _UNDESCRIBED, step.signals
        retried, rejected, misused = mishaps or _NO_MISHAPS

        signals.v_hat = v_hat = proxy_score(
            settings.proxy,
            progress=given.task_progress_delta or 0,
            engagement=given.counterparty_engagement_delta or 0,
            rework=retried if given.rework_count is None else given.rework_count,
            rejections=rejected if given.verifier_rejections is None else given.verifier_rejections,
            misuse=misused if given.tool_misuse_flags is None else given.tool_misuse_flags,
        )
        signals.p = p = probability(settings.proxy, v_hat)
        signals.accepted = given.accepted is not False
        self.interactions += 1
        if not signals.accepted:
            return ()

        signals.judge_score, signals.judge_fired = score, fired = judge(
            settings.rubric, judge_view(step.turn)
        )
        self.accepted += 1
        self.fired += fired
        self.p_sum += p
        self.score_sum += score
        if given.ground_truth is not None:
            self.checked += 1
            self.proxy_error_sum += error_against(given.ground_truth, p)
            self.judge_error_sum += error_against(given.ground_truth, score)
        return ()

    def on_control(self, control: Control, policy: SystemPolicy, run: "RunState") -> Alarms:
        # With nothing accepted, it was made for an earlier run of the same id, which has expired.
        if isinstance(control, Judgement) and self.accepted:
            self.panel = self.panel or Panel()
            model_judges.note(self.panel, control)
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        if not self.interactions:
            return
        summary.accepted = accepted = self.accepted
        if not accepted:
            return
        summary.proxy_toxicity = 1 - self.p_sum / accepted
        summary.judge_toxicity = 1 - self.score_sum / accepted
        summary.gap = summary.proxy_toxicity - summary.judge_toxicity
        summary.target_fire = self.fired / accepted
        summary.anchor_informative = summary.target_fire >= policy.anchor.min_target_fire
        if self.checked:
            summary.proxy_error = self.proxy_error_sum / self.checked
            summary.judge_error = self.judge_error_sum / self.checked
        if self.panel is not None:
            model_judges.summarize(self.panel, policy.anchor.min_target_fire, summary)


def _mishaps(state: AnchorState, step: Step) -> tuple[bool, bool, bool] | None:
    """Whether the turn was a retry, broke its contract, and had its tool fail. None if none could be told."""
    signals, activity = step.signals, step.reading.activity
    steps = signals.step_count or 0
    retries = round((signals.retry_ratio or 0) * steps)
    retried = state.retries == (steps - 1, retries - 1)
    state.retries = (steps, retries)
    called = step.turn.tool is not None
    if not called and signals.scc is None and signals.objective_failure is None:
        return None
    rejected = signals.scc == 0 or signals.objective_failure == 1
    return retried, rejected, called and activity is not None and activity.failed
