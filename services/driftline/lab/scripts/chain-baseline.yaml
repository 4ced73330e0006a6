version: 1
description: Confidence gains 0.05 a turn; the last agent of each cycle amplifies the error.
turns: 120
agents: 3
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.35}
gain: {curve: linear, rate: 0.05}
perturbation: {turn: 6, value: 1100, topology: chain}
