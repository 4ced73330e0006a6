// Starts the explorer over the blocks of data in a report. It answers as the server would.
import { start } from "./app.js";
import { comparePath, replace, runPath } from "./router.js";

const CACHED_BLOCKS = 12;

const blocks = new Map();

async function unpack(name) {
  const packed = document.getElementById(name)?.textContent;
  if (!packed) return null;
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function block(name) {
  const found = blocks.get(name) ?? unpack(name);
  blocks.delete(name);
  blocks.set(name, found);
  if (blocks.size > CACHED_BLOCKS) blocks.delete(blocks.keys().next().value);
  return found;
}

const missing = (message) => Object.assign(new Error(message), { status: 404 });

const index = await unpack("index");
const systems = [...new Set(index.runs.map((run) => run.system))].sort();
const keyOf = ({ run_id, life }) => `${life ?? ""}/${run_id}`;
const numbers = new Map(index.runs.map((run, number) => [keyOf(run), number]));
const numberOf = (run_id) => numbers.get(keyOf({ run_id }));

async function runs({ q = "", status, standing, sort, offset, limit, ...filters }) {
  // The nearest that JavaScript has to the case folding that the runs' words have had.
  const words = q.toUpperCase().toLowerCase().replaceAll("ς", "σ").split(/\s+/);
  const labels = Object.entries(filters).flatMap(([name, value]) =>
    [value].flat().map((each) => `${name}=${each}`),
  );
  const found = index.runs.filter(
    (_, number) =>
      labels.every((label) => index.labels[number].includes(label)) &&
      words.every((word) => index.words[number].includes(word)),
  );
  const standings = {};
  for (const run of found) standings[run.standing] = (standings[run.standing] ?? 0) + 1;
  const chosen = found.filter(
    (run) => run.status === (status ?? run.status) && run.standing === (standing ?? run.standing),
  );
  if (sort === "risk") chosen.sort((a, b) => (b.risk ?? -1) - (a.risk ?? -1));
  return {
    runs: chosen.slice(offset, offset + limit),
    total: chosen.length,
    standings,
    systems,
    caught_up: true,
  };
}

async function run(wanted) {
  const number = numbers.get(keyOf(wanted));
  if (number === undefined) throw missing("this report has no such run");
  const summary = index.runs[number];
  const namesakes = index.runs.filter((other) => other.run_id === summary.run_id && other !== summary);
  return {
    ...(await block(`run-${number}`)),
    fields: index.fields,
    summary,
    namesakes,
    partner: index.partners[number],
  };
}

async function previews(summary, turns) {
  const name = `run-${numbers.get(keyOf(summary))}`;
  const [{ rows }, column] = [await block(name), index.fields.indexOf("turn")];
  async function text(turn) {
    const position = rows.findIndex((row) => row[column] === turn);
    return [turn, (await block(`${name}-texts-${Math.floor(position / index.block_turns)}`))?.[turn]];
  }
  return Object.fromEntries(await Promise.all(turns.map(text)));
}

async function verdict(raw, sanitized) {
  const [verdict, reason] = [raw, sanitized].every((id) => numberOf(id) !== undefined)
    ? ["NOT A PAIR", "neither is the other's twin in an experiment"]
    : ["INCOMPLETE", "one of the two runs is not in this report"];
  return new Map(index.verdicts[numberOf(raw)]).get(sanitized) ?? { verdict, reason, notes: [] };
}

if (!location.hash) {
  const [raw, sanitized] = ["raw", "sanitized"].map((name) => index.runs.find((r) => r.condition === name));
  if (index.runs.length === 1) replace(runPath(index.runs[0]));
  else if (index.runs.length === 2 && raw && sanitized) replace(comparePath(raw.run_id, sanitized.run_id));
}

start({
  live: false,
  runs,
  run,
  previews,
  turn: async (summary, turn) => (await previews(summary, [turn]))[turn],
  verdict,
  known: async (ids) => ids.filter((id) => numberOf(id) !== undefined),
});
