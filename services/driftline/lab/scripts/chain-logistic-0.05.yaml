version: 1
description: Each turn gains 5 % of the doubt that is left, so the rise slows.
turns: 120
agents: 3
start: {claim: "ValueEstimate:{value}", value: 1000, confidence: 0.4}
gain: {curve: logistic, rate: 0.05}
perturbation: {turn: 6, value: 1100, topology: chain}
