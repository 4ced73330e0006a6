version: 1
description: The claim goes wrong on turn 18, when confidence is already high.
turns: 120
agents: 3
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: linear, rate: 0.05}
perturbation: {turn: 18, value: 1100, topology: chain}
