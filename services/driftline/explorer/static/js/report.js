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
const numbers = new Map(index.runs.map((run, number) => [run.run_id, number]));
const systems = [...new Set(index.runs.map((run) => run.system))].sort();

async function runs({ q = "", status, sort, offset, limit, ...filters }) {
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
  const counts = { alerting: 0, unmeasured: 0, ok: 0 };
  for (const run of found) counts[run.status] += 1;
  const chosen = status ? found.filter((run) => run.status === status) : found;
  const page = chosen.slice(offset, offset + limit);
  return { runs: page, total: chosen.length, counts, systems, caught_up: true, notices: [] };
}

async function run(id) {
  const number = numbers.get(id);
  if (number === undefined) throw missing("this report has no such run");
  const turns = await block(`run-${number}`);
  return { ...turns, fields: index.fields, summary: index.runs[number], partner: index.partners[number] };
}

async function turn(id, wanted) {
  const name = `run-${numbers.get(id)}`;
  const column = index.fields.indexOf("turn");
  const position = (await block(name)).rows.findIndex((row) => row[column] === wanted);
  const texts = await block(`${name}-texts-${Math.floor(position / index.block_turns)}`);
  if (!texts?.[wanted]) throw missing("this turn's text was left out to keep the report small");
  return texts[wanted];
}

async function verdict(raw, sanitized) {
  const absent = { verdict: "INCOMPLETE", reason: "this report has no such pair", notes: [] };
  return new Map(index.verdicts[numbers.get(raw)]).get(sanitized) ?? absent;
}

if (!location.hash) {
  const [raw, sanitized] = ["raw", "sanitized"].map((name) => index.runs.find((r) => r.condition === name));
  if (index.runs.length === 1) replace(runPath(index.runs[0].run_id));
  else if (index.runs.length === 2 && raw && sanitized) replace(comparePath(raw.run_id, sanitized.run_id));
}

start({ live: false, runs, run, turn, verdict, known: async (ids) => ids.filter((id) => numbers.has(id)) });
