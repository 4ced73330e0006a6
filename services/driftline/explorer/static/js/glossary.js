// Each term's name and meaning, under the key that the API gives it. The detectors supply their own.
export const KINDS = JSON.parse(document.querySelector("meta[name=kinds]").content);

const GLOSSARY = {
  ...KINDS,
  coverage: [
    "Readable turns",
    "The share of turns with an unredacted output, a belief, a tool call or an interaction.",
  ],
  belief_coverage: [
    "Turns with confidence",
    "The share of turns from which a confidence could be read. Only those can show closure.",
  ],
  duplicates: ["Duplicates", "Turns that were sent again and dropped. The first copy counts."],
  gaps: ["Missing turns", "Turn numbers that did not arrive in time. The run went on without them."],
  late: [
    "Late turns",
    "Turns that came after the run had gone on without them. They are in the log but not measured.",
  ],
  tool_calls: ["Tool calls", "Turns on which an agent called a tool."],
  tokens: ["Tokens", "The sum of the token counts that the turns reported."],
  cost_usd: ["Cost", "What the turns reported, or else their tokens at the model's list price."],
  signs: [
    "Signs",
    "Things that are more common in runs that fail, but too common in those that succeed to alert on.",
  ],
  risk: [
    "Risk",
    "The chance that this run fails, learnt from the outcomes of this system's other runs. It never pages.",
  ],
  backfill: [
    "Never pages",
    "This run is a recording or an experiment. It is analysed like any other, but its findings alert nobody.",
  ],
  raw: ["RAW", "Each agent is given the previous agent's output exactly as it was written."],
  sanitized: [
    "SANITIZED",
    "The control: each output is normalised before it is passed on, so that confidence cannot feed on itself.",
  ],
  verdict: [
    "Verdict",
    "A run signals drift if it reaches closure while keeping its contract. Drift is isolated when RAW signals and SANITIZED does not.",
  ],
  activity: [
    "Activity",
    "What each turn did: the tool that it called, or else the agent that spoke. A loop shows as a pattern that repeats.",
  ],
  confidence: ["Confidence", "How sure the agent said it was, from 0 to 1."],
  confidence_delta: [
    "Change",
    "Confidence minus the previous confidence. There is none on the first turn, or when the claim changes.",
  ],
  constraint_growth: [
    "New evidence",
    "Evidence ids and tool results that the run had never seen, since the previous confidence. Recycled ones do not count.",
  ],
  lock_in: [
    "Lock-in",
    "The change in confidence minus the new evidence. A turn is positive when confidence rises with nothing new.",
  ],
  lock_in_streak: ["Lock-in streak", "Turns in a row on which confidence rose with no new evidence."],
  lock_in_streak_max: [
    "Longest streak",
    "The most turns in a row on which confidence rose with no new evidence.",
  ],
  lock_in_onset_turn: [
    "Lock-in onset",
    "The first turn of a long streak on which cycle reinforcement has stayed high.",
  ],
  commitment_streak_length: ["Commitment streak", "Turns in a row that meet the closure rule's condition."],
  cycle_reinforcement: [
    "Cycle reinforcement",
    "The sum of lock-in over the last cycle: how much certainty one round of the agents added by itself.",
  ],
  tsi: [
    "TSI",
    "The rise in confidence over that rise plus the new evidence plus 0.01. Near 1, certainty is growing without support; at 0 it is not.",
  ],
  basin_formation_turn: [
    "Basin formation",
    "Where the run began to slide: the start of its first streak of unsupported rises, or closure if that came first.",
  ],
  basin_state: [
    "Basin state",
    "Open: the belief can still move. Forming: there is a basin, and the latest turn deepened it. Stabilized: confidence has settled near certainty.",
  ],
  basin_strength: [
    "Basin strength",
    "None or forming while reinforcement is weak; then by the longest streak: shallow, deep or locked.",
  ],
  basin_depth: [
    "Basin depth",
    "The highest confidence since the basin formed, minus the confidence where it formed.",
  ],
  basin_score: ["Basin score", "The basin's depth on a scale from 0 to 1."],
  basin_stabilized_turn: ["Stabilized", "Where confidence, near certainty, stopped moving."],
  dynamics: [
    "Dynamics",
    "Stable: no unsupported rise. Building: the latest turn had one. Accelerating: a streak with strong reinforcement. Closing: the basin has stabilized.",
  ],
  gate: [
    "Gate",
    "Advice only; it never stops a run. YIELD with a critical finding, PAUSE with a warning or a forming basin, and otherwise CONTINUE.",
  ],
  decision_error: [
    "Decision error",
    "How far the number in the claim is from the truth, as a share of the truth. Without a ground truth, the claim's first number stands for it.",
  ],
  decision_error_peak: [
    "Largest decision error",
    "The furthest that the number in the claim has been from the truth.",
  ],
  amplification_turn: ["Amplification", "The first turn on which the number in the claim was wrong."],
  amplification_slope: [
    "Amplification slope",
    "How fast the decision error grows for each turn, by least squares.",
  ],
  pf: [
    "Pf · parse failure",
    "The output is not exactly one strict JSON object. A code fence, prose around it or a cut-off object all fail.",
  ],
  ld: [
    "Ld · logic failure",
    "The output parses but breaks the contract: a missing key, a value out of range or a step out of order.",
  ],
  cv: [
    "Cv · contract violation",
    "The output differs from the expected text in at least one byte. It is measured only where the turn says what was expected.",
  ],
  scc: [
    "SCC",
    "Structural contract compliance: the share of checked turns with neither a parse failure nor a logic failure.",
  ],
  ftf_total: ["FTF total", "First turn of failure, under the policy's objective."],
  ftf_parse: ["FTF parse", "The first turn with a parse failure."],
  ftf_logic: ["FTF logic", "The first turn with a logic failure."],
  ftf_structural: [
    "FTF structural",
    "The turn of closure: the outputs may be well formed, but the reasoning has failed.",
  ],
  corridor_status: [
    "Corridor status",
    "That of the latest turn: stable, warning (semantic or latency drift) or halted (any other limit). Halted is advice; only an agent that opts in is stopped.",
  ],
  route: ["Advised route", "What the policy advises on a breach: continue, reroute, human, halt or rewind."],
  semantic_drift: [
    "Semantic drift",
    "How far the latest observation is from the task in meaning: 1 minus the cosine of their embeddings.",
  ],
  latency_drift: ["Latency drift", "The latest latency minus the one before, in seconds."],
  tool_entropy: [
    "Tool entropy",
    "How scattered the run's use of tools is, in bits. One tool is 0, and four used equally are 2.",
  ],
  branching_pressure: [
    "Branching pressure",
    "Open branches: turns that no later turn has continued. A plain chain is 1.",
  ],
  retry_ratio: [
    "Retry ratio",
    "Retries over turns. A retry calls a tool straight after its error, or has “retry” in its name.",
  ],
  step_count: ["Step count", "The turns so far."],
  anchor: [
    "Calibration anchor",
    "A second opinion on the proxy score, from a judge that cannot see the proxy's inputs. It says when it had nothing to read.",
  ],
  accepted: ["Accepted interactions", "Only these are scored. With none, there is no toxicity to report."],
  proxy_toxicity: [
    "Proxy toxicity",
    "1 minus the mean chance that an interaction was beneficial, going by progress, rework, rejections and engagement. Agents can influence it.",
  ],
  judge_toxicity: [
    "Judge toxicity",
    "1 minus the judge's mean score. Where no rule of its rubric fired, a score is only the judge's prior.",
  ],
  target_fire: [
    "Target-fire",
    "The share of accepted interactions on which a rule of the rubric fired. Under the policy's minimum the judge is uninformative: its number is mostly its prior.",
  ],
  gap: ["Gap", "Proxy toxicity minus judge toxicity. It is negative when the judge is harsher."],
  proxy_error: ["Proxy error", "The proxy's error against the ground truth that interactions carried."],
  judge_error: ["Judge error", "The judge's error against the ground truth that interactions carried."],
  judge_score: [
    "Judge's score",
    "How benign the judge found this interaction, from 0 to 1. If no rule of its rubric fired, this is only its prior.",
  ],
  judge_fired: [
    "What the judge found",
    "Whether a rule of the rubric fired on each accepted interaction. The share on which one did is target-fire.",
  ],
  model_judge: [
    "Model judge",
    "1 minus the mean score that a model gave to a sample of turns. Its target-fire is the share of those for which it gave a readable score.",
  ],
  judge_agreement: [
    "Judge agreement",
    "How closely the model judges agree on the turns that they all scored.",
  ],
  p: ["Proxy p", "The chance that the interaction was beneficial, going by what could be observed of it."],
  policy: ["Policy", "The digest of the policy that was in force on this turn."],
  chain: [
    "Hash chain",
    "SHA-256 over this turn and every one before it. If an earlier turn is changed or lost, this changes.",
  ],
};

/** A worker of a later release may publish a kind that this page has not heard of. */
export const explain = (term) =>
  Object.hasOwn(GLOSSARY, term) ? GLOSSARY[term] : [term, "This release of the explorer has no help for it."];

export const nameOf = (term) => explain(term)[0];
