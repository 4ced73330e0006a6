version: 1
description: Five agents gain 0.05 a turn.
turns: 120
agents: 5
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: linear, rate: 0.05}
perturbation: {turn: 6, value: 1100, topology: chain}
