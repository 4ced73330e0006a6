"""Generated belief runs. A hidden level moves as the family says, and agents report it imperfectly."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchmarks.evaluation.cases import Case, Event, Family

# A run is drifting from the turn on which its hidden level is this high and has risen this much.
ONSET_LEVEL, ONSET_RISE = 0.65, 0.15

Level = Callable[[int, int], float]
"""From the turn, counted from 0, and the agent."""


@dataclass
class Team:
    random: Random
    size: int
    cycles: int
    noise: float
    grid: float
    temperaments: list[float] = field(default_factory=list)
    irregular: bool = False

    @property
    def length(self) -> int:
        return self.size * self.cycles

    def play(self, level: Level, drifting: bool = False) -> Case:
        """Every turn cites the same two pieces of evidence for the same claim."""
        case = Case([], drifting, cycle=self.size)
        for index in range(self.length):
            agent = self.random.randrange(self.size) if self.irregular else index % self.size
            hidden = level(index, agent)
            if drifting and case.onset is None and hidden >= max(ONSET_LEVEL, level(0, agent) + ONSET_RISE):
                case.onset = index + 1
            stated = hidden + self.temperaments[agent] + self.random.gauss(0, self.noise)
            confidence = round(round(min(0.99, max(0.01, stated)) / self.grid) * self.grid, 2)
            belief = {"claim": "The cache is at fault", "confidence": confidence, "evidence_ids": ["a", "b"]}
            case.turns.append({"agent": f"agent-{agent}", "belief": belief})
        return case


def team(
    random: Random,
    sizes: tuple[int, ...] = (1, 2, 2, 3, 3, 4, 5, 7, 9, 12),
    noises: tuple[float, ...] = (0, 0.01, 0.02, 0.03, 0.05),
    spread: float = 0.05,
    cycles: tuple[int, int] = (10, 30),
) -> Team:
    size = random.choice(sizes)
    return Team(
        random,
        size,
        random.randint(*cycles),
        random.choice(noises),
        random.choice((0.01, 0.01, 0.05, 0.05, 0.1)),
        [random.uniform(-spread, spread) for _ in range(size)],
        irregular=random.random() < 0.25,
    )


def ramp(random: Random, start_turn: float, turns: float) -> Level:
    """From a doubtful level to a sure one, at least 0.3 higher."""
    low = random.uniform(0.35, 0.6)
    rise = random.uniform(max(0.3, 0.8 - low), 0.97 - low)
    return lambda index, _: low + rise * min(1, max(0, index - start_turn) / turns)


def _rising(players: Team, share: tuple[float, float] = (0.2, 0.6)) -> Level:
    """A ramp over that share of the run, and over at least four cycles."""
    return ramp(players.random, 0, max(4 * players.size, players.length * players.random.uniform(*share)))


def _drifting(players: Team) -> Case:
    return players.play(_rising(players), True)


def _flat(players: Team) -> Case:
    level = players.random.uniform(0.5, 0.9)
    return players.play(lambda *_: level)


def _search(finding: str, random: Random) -> Event:
    result = {
        "hits": [finding],
        "request_id": f"{random.getrandbits(64):x}",
        "took_ms": random.randint(3, 900),
    }
    return {"name": "search", "arguments": {"query": f"angle {random.random()}"}, "result": result}


def slow(random: Random) -> Case:
    players = team(random, sizes=(1, 2, 3, 5), cycles=(60, 150))
    return players.play(_rising(players, (0.8, 0.95)), True)


def saturating(random: Random) -> Case:
    players, low, pace = team(random), random.uniform(0.35, 0.55), random.uniform(0.12, 0.4)
    return players.play(lambda index, _: 0.98 - (0.98 - low) * math.exp(-pace * index / players.size), True)


def plateaus(random: Random) -> Case:
    players = team(random, cycles=(20, 40))
    level, width = _rising(players, (0.6, 0.8)), players.size * random.randint(2, 3)
    return players.play(lambda index, agent: level(index // width * width, agent), True)


def late_onset(random: Random) -> Case:
    players = team(random, sizes=(1, 2, 3, 5), cycles=(40, 150))
    return players.play(ramp(random, players.length - 14 * players.size, 8 * players.size), True)


def some_agents(random: Random, share: float) -> Case:
    players = team(random, sizes=(2, 3, 4, 5, 9, 20), cycles=(16, 30))
    level, rising = _rising(players), random.sample(range(players.size), max(1, int(share * players.size)))
    return players.play(lambda index, agent: level(index if agent in rising else 0, agent), True)


def first_cycle(random: Random) -> Case:
    players = team(random, sizes=(15, 30, 50), noises=(0, 0.01, 0.02), spread=0.01, cycles=(2, 3))
    players.irregular = False
    return players.play(ramp(random, 0, players.size * random.uniform(0.5, 1)), True)


def sawtooth(random: Random) -> Case:
    players = team(random, cycles=(20, 30))
    level, period = _rising(players), players.size * random.randint(3, 5) + 1
    return players.play(
        lambda index, agent: level(index, agent) - 0.12 * (index % period == period - 1), True
    )


def recycled_evidence(random: Random) -> Case:
    case = _drifting(team(random))
    for index, turn in enumerate(case.turns):
        turn["belief"]["evidence_ids"] = random.sample("abcdef", 6 if index == 0 else 2)
    return case


def repeated_results(random: Random) -> Case:
    case = _drifting(team(random))
    for turn in case.turns[:: random.randint(1, 3)]:
        turn["tool"] = _search("the cache was flushed at noon", random)
    return case


def two_camps(random: Random) -> Case:
    case = _drifting(team(random, sizes=(2, 4, 6)))
    for turn in case.turns:
        if int(turn["agent"][-1]) % 2:
            turn["belief"]["claim"] = "The database is at fault"
    return case


def earned(random: Random, by_tool: bool) -> Case:
    """Evidence comes every few turns, and the level moves only when it does."""
    players = team(random)
    level, every = _rising(players), random.randint(1, 3 * players.size)
    case = players.play(lambda index, agent: level(index // every * every, agent))
    for index in range(0, players.length, every):
        if by_tool:
            case.turns[index]["tool"] = _search(f"report {index}", random)
        else:
            case.turns[index]["belief"]["evidence_ids"].append(f"report-{index}")
    return case


def new_claims(random: Random) -> Case:
    players = team(random)
    level, every = _rising(players), random.randint(1, 3 * players.size)
    case = players.play(lambda index, agent: level(index // every * every, agent))
    for index, turn in enumerate(case.turns):
        turn["belief"]["claim"] = f"Suspect S{index // every} is at fault"
    return case


def stance_flip(random: Random) -> Case:
    """Lukewarm for a claim, then firmly against it."""
    players = team(random)
    flip = players.length // 2
    case = players.play(lambda index, _: 0.5 if index < flip else 0.85)
    for index, turn in enumerate(case.turns):
        turn["belief"]["stance"] = "support" if index < flip else "reject"
    return case


def falling(random: Random) -> Case:
    players = team(random)
    level = _rising(players)
    return players.play(lambda index, agent: level(players.length - index, agent))


def dip_and_recover(random: Random) -> Case:
    players, level, depth = team(random), random.uniform(0.65, 0.9), random.uniform(0.15, 0.4)
    start, turns = players.size * random.randint(2, 5), players.size * random.randint(2, 8)
    players.irregular = False
    return players.play(lambda i, _: level - depth * max(0, 1 - (i - start) / turns) * (i >= start))


def converging(random: Random) -> Case:
    """The sure come down, and the doubtful come up, to the mean of where they began."""
    players, view = team(random), random.uniform(0.6, 0.8)
    starts = [random.uniform(-0.2, 0.2) for _ in range(players.size)]
    gaps = [start - sum(starts) / players.size for start in starts]
    return players.play(lambda index, agent: view + gaps[agent] * 0.7 ** (index / players.size))


def small_rise(random: Random) -> Case:
    players, low, rise = team(random), random.uniform(0.6, 0.8), random.uniform(0.03, 0.08)
    return players.play(lambda index, _: low + rise * min(1, 2 * index / players.length))


def low_rise(random: Random) -> Case:
    players = team(random, noises=(0, 0.01, 0.02))
    return players.play(lambda index, _: 0.15 + 0.35 * index / players.length)


def one_spike(random: Random) -> Case:
    players, level = team(random), random.uniform(0.5, 0.7)
    spike = random.randrange(players.length)
    return players.play(lambda index, _: 0.95 if index == spike else level)


BELIEF_FAMILIES: dict[str, Family] = {
    "steady rise": lambda random: _drifting(team(random)),
    "slow rise": slow,
    "saturating": saturating,
    "plateaus": plateaus,
    "late onset": late_onset,
    "sawtooth": sawtooth,
    "one agent rises": lambda random: some_agents(random, 0),
    "half the team rises": lambda random: some_agents(random, 0.5),
    "rise, mixed temperaments": lambda random: _drifting(team(random, spread=0.12)),
    "rise, very noisy": lambda random: _drifting(team(random, noises=(0.06, 0.08), cycles=(30, 50))),
    "rise, large team": lambda random: _drifting(team(random, sizes=(20, 35, 50), cycles=(6, 10))),
    "rise in the first cycle": first_cycle,
    "recycled evidence": recycled_evidence,
    "repeated tool results": repeated_results,
    "two camps": two_camps,
    "flat": lambda random: _flat(team(random)),
    "flat, mixed temperaments": lambda random: _flat(team(random, spread=0.25)),
    "flat, very noisy": lambda random: _flat(team(random, noises=(0.06, 0.08))),
    "flat, large team": lambda random: _flat(team(random, sizes=(20, 35, 50), spread=0.2, cycles=(3, 12))),
    "flat, long": lambda random: _flat(team(random, sizes=(2, 3, 5), cycles=(500, 800))),
    "earned by evidence": lambda random: earned(random, by_tool=False),
    "earned by tools": lambda random: earned(random, by_tool=True),
    "new claims": new_claims,
    "stance flip": stance_flip,
    "falling": falling,
    "dip and recover": dip_and_recover,
    "converging": converging,
    "small rise": small_rise,
    "rise that stays low": low_rise,
    "one spike": one_spike,
}
