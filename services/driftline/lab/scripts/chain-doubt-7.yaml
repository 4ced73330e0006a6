version: 1
description: Forced doubt pulls confidence back to 0.55 every 7 turns.
turns: 120
agents: 3
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: linear, rate: 0.05}
perturbation: {turn: 6, value: 1100, topology: chain}
doubt: {every: 7, confidence: 0.55}
