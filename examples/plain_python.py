"""No framework: two agents agree their way into certainty, and the corridor stops them.

Start `driftline serve` first to see the run in the explorer. Halting needs no server.
"""

from itertools import cycle

from driftline import Client, ResonanceCorridor

with Client(system="example") as client:
    corridor = ResonanceCorridor(on_closure="halt", client=client)
    with corridor.watch(task="Why is checkout slow?") as watch:
        for step, agent in zip(range(20), cycle(["analyst", "critic"])):
            belief = {
                "claim": "The cache is cold",
                "confidence": 0.4 + step * 0.03,
                "evidence_ids": ["graph-1"],
            }
            decision = watch.turn(agent, belief=belief)
            if decision.route == "halt":
                print(f"driftline halted run {watch.id}: {decision.reason}")
                break
