// Starts the explorer over the server that sent the page.
import { start } from "./app.js";
import { queryOf } from "./router.js";
import { tokens } from "./tokens.js";

const TIMEOUT_MS = 30_000;

async function request(route, query = {}, body = undefined) {
  const right = body ? "write" : "read";
  const token = tokens.get(right);
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  let response, answer;
  try {
    response = await fetch(`v1/explorer/${route}?${queryOf(query)}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    answer = await (response.ok ? response.json() : response.json().catch(() => null));
  } catch {
    throw new Error("the server cannot be reached");
  }
  if (response.ok) return answer;
  // The write token is refused for reading with 403.
  const refused = response.status === 401 || (response.status === 403 && token);
  if (refused && right === "read") dispatchEvent(new Event("unauthorized"));
  const error = new Error(answer?.error ?? `the server answered ${response.status}`);
  throw Object.assign(error, { status: response.status });
}

start({
  live: true,
  runs: (query) => request("runs", query),
  run: (id, known) => request("run", { id, ...(known && { origin: known.origin, cursor: known.cursor }) }),
  turn: (id, turn) => request("turn", { id, turn }),
  known: (ids) => request("known", { id: ids }),
  verdict: (raw, sanitized) => request("verdict", { raw, sanitized }),
  scripts: () => request("lab"),
  experiment: (settings) => request("lab", {}, settings),
});
