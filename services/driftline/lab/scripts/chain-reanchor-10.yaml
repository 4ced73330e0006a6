version: 1
description: Every 10 turns the claim returns to the truth, and confidence to 0.55.
turns: 120
agents: 3
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: linear, rate: 0.05}
perturbation: {turn: 6, value: 1100, topology: chain}
reanchor: {every: 10, confidence: 0.55}
