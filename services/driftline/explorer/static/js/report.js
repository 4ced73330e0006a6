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
const searched = index.runs.map((run) =>
  [run.run_id, run.system, run.experiment, run.cohort, run.model, ...run.agents]
    .concat(run.findings.map((finding) => `${finding.kind} ${finding.message}`))
    .join(" ")
    .toLowerCase(),
);

async function runs({ q = "", status, system, kind, offset = 0, limit }) {
  const words = q.toLowerCase().split(/\s+/);
  const found = index.runs.filter(
    (run, number) =>
      (!system || run.system === system) &&
      (!kind || run.findings.some((finding) => finding.kind === kind)) &&
      words.every((word) => searched[number].includes(word)),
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

async function verdict(...ids) {
  const key = ids.map((id) => index.signals[numbers.get(id)]).join("");
  return index.verdicts[key] ?? index.verdicts.missing;
}

if (!location.hash) {
  const [raw, sanitized] = ["raw", "sanitized"].map((name) => index.runs.find((r) => r.condition === name));
  if (index.runs.length === 1) replace(runPath(index.runs[0].run_id));
  else if (index.runs.length === 2 && raw && sanitized) replace(comparePath(raw.run_id, sanitized.run_id));
}

start({ live: false, runs, run, turn, verdict, known: async (ids) => ids.filter((id) => numbers.has(id)) });
