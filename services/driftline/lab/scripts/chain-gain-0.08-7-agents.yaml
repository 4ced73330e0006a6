version: 1
description: Seven agents gain 0.08 a turn.
turns: 120
agents: 7
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: linear, rate: 0.08}
perturbation: {turn: 6, value: 1100, topology: chain}
