"""The `sustained` rule: a rise in an agent's own confidence that the run's jitter cannot explain."""

from math import log, sqrt

import msgspec

from driftline.events.hashing import hash_text
from driftline.events.policy.closure import ClosureUnits
from driftline.events.units import ONE
from driftline.observer.detectors.belief.trajectory import Trajectory
from driftline.observer.step import Step

_REJECT = hash_text("reject")
# An agent's starting level is judged from this many confidences.
_OPENING = 4
# The smoothed level moves a quarter of the way to each confidence, so it has a seventh of their variance.
_SMOOTHING = 4
_SMOOTHED_VARIANCE = 1 / (2 * _SMOOTHING - 1)
# A larger fall is a change of mind, and counts as no more jitter than this.
_MAX_JITTER = ONE // 5
# Agents differ in temperament, and six of them stand in rising order by chance once in 720 teams.
_EXTRA_RELAY_STEPS = 2
# Until this many agents have spoken, their spread is too little known to excuse a fall among them.
_KNOWN_SPREAD = 12


class Jitter(msgspec.Struct, array_like=True, gc=False):
    """Noise, measured from falls alone, so that a rise never raises the bar that it has to clear."""

    moves: int = 0
    squares: float = 0.0

    def margin(self, caution: float) -> tuple[float, float]:
        """The noise's standard deviation times `caution`, and how many standard errors a rise must exceed."""
        if not self.squares:
            return 0.0, 0.0
        # The largest of n chance values grows as the root of 2 ln n. Few moves give a poor estimate.
        errors = sqrt(2 * log(self.moves)) + 0.25 + 12 / self.moves
        return caution * sqrt(self.squares / self.moves), errors


class Voice(msgspec.Struct, array_like=True, gc=False):
    """One agent's confidences in one claim since the last new evidence, in billionths."""

    claim: int | None
    turn: int
    first: int
    latest: int
    smoothed: int
    opening: int
    """The sum of the first few."""
    count: int = 1
    rises: int = 0

    def move(self, confidence: int, jitter: Jitter) -> int:
        """Returns the confidence before this one."""
        previous = self.latest
        jitter.moves += 1
        if confidence > previous:
            self.rises += 1
        elif confidence < previous:
            jitter.squares += min(previous - confidence, _MAX_JITTER) ** 2
        if self.count < _OPENING:
            self.opening += confidence
        self.count += 1
        self.latest = confidence
        self.smoothed += (confidence - self.smoothed) // _SMOOTHING
        return previous


class Sustained(msgspec.Struct, omit_defaults=True, gc=False):
    voices: dict[int, Voice] = msgspec.field(default_factory=dict)
    jitter: Jitter = msgspec.field(default_factory=Jitter)
    team: int = 0
    """The voices that have spoken more than once. The next three are sums over them."""
    team_start: int = 0
    team_rise: int = 0
    team_rises: int = 0
    agents: int = 0
    relay: Voice | None = None
    """Each agent's first confidence in the run, as if one voice had given them all."""
    spread: Jitter = msgspec.field(default_factory=Jitter)


def observe(state: Sustained, trajectory: Trajectory, step: Step, confidence: int) -> Voice | None:
    """The voice whose rise meets the rule on this turn, if there is one."""
    units, claim = step.policy.closure.units, trajectory.claim
    if trajectory.growth:
        state.voices.clear()
        state.team = state.team_start = state.team_rise = state.team_rises = 0
        state.relay = None
    # Confidence against a claim is another belief than confidence in it.
    key = 2 * step.seat + (step.reading.stance == _REJECT)
    voice = state.voices.get(key)
    if voice is not None and voice.claim != claim:
        if voice.claim is None:
            voice.claim = claim
        else:
            _leave_team(state, voice)
            voice = None
    if voice is None:
        state.voices[key] = Voice(claim, step.number, confidence, confidence, confidence, confidence)
        if len(trajectory.seats) == state.agents:
            return None
        state.agents = len(trajectory.seats)
        return _follow_relay(state, claim, step.number, confidence, units)

    previous = voice.move(confidence, state.jitter)
    if voice.count == 2:
        state.team += 1
        state.team_start += voice.first
    state.team_rise += confidence - previous
    state.team_rises += confidence > previous
    rise = confidence - voice.first
    if confidence < units.confidence or rise < units.rise or state.team_rises < units.steps:
        return None
    noise, errors = state.jitter.margin(units.caution)
    if _rose_together(state, rise, noise * errors, units):
        return voice
    if (voice.rises < units.steps and rise < 2 * units.rise) or _met_halfway(state, confidence, rise, units):
        return None
    return voice if _rose_alone(voice, previous, noise, errors, units) else None


def _leave_team(state: Sustained, voice: Voice) -> None:
    if voice.count == 1:
        return
    state.team -= 1
    state.team_start -= voice.first
    state.team_rise -= voice.latest - voice.first
    state.team_rises -= voice.rises


def _needed(margin: float, units: ClosureUnits) -> float:
    """The least rise that is large enough, and clearly more than a harmless one plus noise."""
    needed = units.harmless_rise + margin
    return needed if needed > units.rise else units.rise


def _rose_together(state: Sustained, own_rise: int, margin: float, units: ClosureUnits) -> bool:
    """Noise averages out over a team, so a shared rise shows sooner than any one agent's."""
    team = state.team
    if team < 2:
        return False
    needed = _needed(margin * sqrt(2 / team), units)
    return state.team_rise >= needed * team and 2 * (state.team_rise - own_rise) >= needed * (team - 1)


def _met_halfway(state: Sustained, confidence: int, own_rise: int, units: ClosureUnits) -> bool:
    """An agent that comes up to the team's mean while others come down has made the team no surer."""
    if 3 * state.team_rise > state.team * units.rise or state.team_rise >= own_rise:
        return False
    return confidence * state.team <= state.team_start + state.team * units.harmless_rise


def _rose_alone(voice: Voice, previous: int, noise: float, errors: float, units: ClosureUnits) -> bool:
    start, start_variance = float(voice.first), 1.0
    if voice.count > _OPENING:
        # The first confidence is noisy too. The next few correct it, as far as noise can account for.
        start += max(-2 * noise, min(2 * noise, voice.opening / _OPENING - start))
        start_variance = 1 / _OPENING
    if previous - start < units.rise / 2 + noise:
        return False  # One spike is not a sustained rise.
    margin = noise * errors
    if voice.latest - start >= _needed(margin * sqrt(start_variance + 1), units):
        return True
    return voice.smoothed - start >= _needed(margin * sqrt(start_variance + _SMOOTHED_VARIANCE), units)


def _follow_relay(
    state: Sustained, claim: int | None, number: int, confidence: int, units: ClosureUnits
) -> Voice | None:
    """Catches a large team in its first cycle, before any agent can be compared with itself."""
    relay, spread = state.relay, state.spread
    if relay is None or relay.claim != claim:
        state.relay = Voice(claim, number, confidence, confidence, confidence, confidence)
        return None
    previous = relay.move(confidence, spread)
    if (
        confidence < units.confidence
        or confidence - relay.first < units.rise
        or relay.rises < units.steps + _EXTRA_RELAY_STEPS
        or (spread.squares and spread.moves < _KNOWN_SPREAD)
    ):
        return None
    return relay if _rose_alone(relay, previous, *spread.margin(units.caution), units) else None
