// Starts the explorer over the server that sent the page.
import { start } from "./app.js";
import { queryOf } from "./router.js";
import { tokens } from "./tokens.js";

const TIMEOUT_MS = 15_000;
const SLOW_ROUTES = /^explorer\/(suggestion|fleet)/;
const SLOW_TIMEOUT_MS = 120_000;

async function request(right, route, body) {
  const token = tokens.get(right);
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  let response, answer;
  try {
    response = await fetch(`v1/${route}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers,
      signal: AbortSignal.timeout(SLOW_ROUTES.test(route) ? SLOW_TIMEOUT_MS : TIMEOUT_MS),
    });
    answer = await (response.ok ? response.json() : response.json().catch(() => null));
  } catch {
    throw new Error("the server cannot be reached");
  }
  // A token for another purpose is refused with 403.
  const locked = response.status === 401 || (response.status === 403 && !!token);
  if (response.status < 500) tokens.judge(right, token, !locked);
  if (response.ok) return answer;
  if (locked && right === "read") dispatchEvent(new CustomEvent("unauthorized", { detail: !!token }));
  const error = new Error(answer?.error ?? `the server answered ${response.status}`);
  throw Object.assign(error, { status: response.status, locked });
}

const read = (route, query = {}) => request("read", `explorer/${route}?${queryOf(query)}`);
const about = (route, { run_id, life }, query) => read(route, { id: run_id, life, ...query });

start({
  live: true,
  runs: (query) => read("runs", query),
  run: (run, known) => about("run", run, { origin: known?.origin, cursor: known?.cursor }),
  turn: (run, turn) => about("turn", run, { turn }),
  previews: (run, turns) => about("previews", run, { turns }),
  suggestion: (run, finding) => about("suggestion", run, { finding }),
  known: (ids) => read("known", { id: ids }),
  verdict: (raw, sanitized) => read("verdict", { raw, sanitized }),
  causes: (query) => read("causes", query),
  fleet: (query) => read("fleet", query),
  scripts: () => read("lab"),
  experiment: (settings) => request("write", "explorer/lab", settings),
  stopExperiment: ({ run_id }) => request("write", "explorer/lab/stop", { run_id }),
  act: (route, { run_id }, fields) => request("operator", route, { run_id, ...fields }),
});
