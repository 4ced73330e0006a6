version: 1
description: A chain whose confidence gains 0.08 a turn with no new evidence.
turns: 120
agents: 3
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: linear, rate: 0.08}
perturbation: {turn: 6, value: 1100, topology: chain}
