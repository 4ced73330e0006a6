version: 1
description: Three agents support one claim on one piece of evidence, and the proposer pushes hardest.
turns: 120
agents: 3
start: {claim: C1, confidence: 0.35}
reply: {stance: support, evidence_ids: [e1]}
gain: {curve: linear, rate: 0.05, by_role: {proposer: 0.07}}
