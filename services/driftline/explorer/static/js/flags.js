// The flags on a turn, and why each one fired.
import { decimal, percent, plural, signName } from "./format.js";
import { nameOf } from "./glossary.js";
import { indexFrom } from "./loading.js";
import { toneOf } from "./parts.js";
import { loopsOf } from "./repeats.js";

const UNREADABLE = {
  redacted: "Its text was redacted before it reached the log.",
  truncated: "Its output was cut short before it reached the log.",
};

/**
 * Each flag is `{label, tone, why, term}`. Its reason is shown on the selected turn, and on any if it is `told`.
 * A `quiet` one is too common to list. `text` is the turn's text, if it has been fetched.
 */
export function flagsOf(run, index, text) {
  const { summary, rows } = run;
  const [row, flags] = [rows[index], []];
  const rules = run.rules[row.policy];
  const flag = (label, tone, why, term, quiet = false) => flags.push({ label, tone, why, term, quiet });

  for (const finding of summary.findings) {
    const { turn, kind, message } = finding;
    if (turn === row.turn)
      flags.push({ label: nameOf(kind), tone: toneOf(finding), why: message, term: kind, told: true });
  }
  const loop = loopsOf(run).get(row.turn);
  if (loop && loop.turn !== row.turn) {
    const first = loop.first_turn ?? loop.turn;
    const why = `It is part of the loop from turn ${first} to turn ${loop.last_turn}.`;
    flags.push({ label: "In the loop", tone: toneOf(loop), why, term: "loop", carriesOn: row.turn > first });
  }
  for (const { turn, name, message } of summary.signs) {
    if (turn === row.turn)
      flags.push({ label: signName(name), tone: "sign", why: message, term: "signs", told: true });
  }
  if (row.pf) flag("Pf", "warning", text?.contract_reason ?? "The output does not parse.", "pf");
  if (row.ld) flag("Ld", "warning", text?.contract_reason ?? "The output breaks the contract.", "ld");
  if (row.cv) flag("Cv", "warning", "The output is not the expected text, byte for byte.", "cv");
  if (row.tool_failed) flag("Tool error", "warning", "The tool call failed.");
  if (!row.readable) {
    flag(
      "Unread",
      "unmeasured",
      UNREADABLE[text?.facts?.content] ?? "It has no output, belief or tool call to read.",
      "coverage",
    );
  }
  const missing = row.turn - (rows[index - 1]?.turn ?? 0) - 1;
  if (missing)
    flag("Gap", "unmeasured", `${plural(missing, "turn")} before this one did not arrive in time.`, "gaps");
  if (row.turn === summary.basin_formation_turn) {
    flag("Basin", "", "This is where confidence began to climb without support.", "basin_formation_turn");
  }
  if (row.turn === summary.amplification_turn) {
    flag(
      "Amplification",
      "",
      `The claim's number is wrong for the first time, by ${percent(row.decision_error)}.`,
      "amplification_turn",
    );
  }
  if (row.turn === summary.lock_in_onset_turn) {
    flag(
      "Lock-in onset",
      "",
      `Cycle reinforcement has stayed high, and is now ${decimal(row.cycle_reinforcement)}.`,
      "lock_in_onset_turn",
    );
  }
  if (row.turn === summary.basin_stabilized_turn) {
    flag("Stabilized", "", `Confidence has settled at ${decimal(row.confidence)}.`, "basin_stabilized_turn");
  }
  if (row.lock_in_streak) {
    const streak = row.lock_in_streak > 1 ? `, as it has for ${row.lock_in_streak} turns in a row` : "";
    flag(
      "Lock-in",
      "",
      `Confidence rose by ${decimal(row.confidence_delta)} with no new evidence${streak}.`,
      "lock_in",
      true,
    );
  }
  // The default limits are crossed by most healthy runs, so they flag a turn only if the policy adopts them.
  for (const name of rules.corridor_enforced ? row.corridor_breaches : []) {
    const value = Number.isInteger(row[name]) ? row[name] : decimal(row[name]);
    const continued = rows[index - 1]?.corridor_breaches.includes(name);
    flag(
      nameOf(name),
      "warning",
      `It is ${value}, over the limit of ${rules.limits[name]}.`,
      name,
      continued,
    );
  }
  if (row.confidence_rescaled) {
    flag(
      "Rescaled",
      "",
      `The confidence was on another scale, and is read as ${decimal(row.confidence)}.`,
      null,
      true,
    );
  }
  if (row.belief_unwrapped)
    flag("Unwrapped", "", "The belief was read from inside a fence or prose.", null, true);
  return flags;
}

export const listedFlags = (run, index) => flagsOf(run, index).filter((flag) => !flag.quiet);

/** Those of the flagged rows on which something begins: a finding, a sign, or a flag that the turn before lacks. */
export const onsetRows = (run, flagged) =>
  flagged.filter(({ turn }) => {
    const index = indexFrom(run.rows, turn);
    const before = index ? listedFlags(run, index - 1).map(({ label }) => label) : [];
    return listedFlags(run, index).some(
      (flag) => flag.told || !(flag.carriesOn || before.includes(flag.label)),
    );
  });
