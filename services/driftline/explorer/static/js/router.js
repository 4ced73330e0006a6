// The page's addresses. Alerts and dashboards link to them, and not all encode an id alike.
import { useEffect, useState } from "./ui.js";

const MAX_GUESSES = 24;

export const runPath = (id) => `#/runs/${encodeURIComponent(id)}`;
export const turnPath = (id, turn) => `${runPath(id)}/turns/${turn}`;
export const comparePath = (raw, sanitized) =>
  `#/compare/${encodeURIComponent(raw)}/${encodeURIComponent(sanitized)}`;

/** A list is a parameter that repeats, and an empty value is left out. */
export const queryOf = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) =>
      [value].flat().flatMap((each) => (each ? [[name, each]] : [])),
    ),
  ).toString();

export const listPath = (filters) => `#/?${queryOf(filters)}`.replace(/\?$/, "");

export function go(path) {
  location.hash = path;
}

/** Changes the address without a new entry in the history. */
export function replace(path) {
  try {
    history.replaceState(null, "", path);
  } catch {
    // Safari limits how often this may be called, and a held arrow key goes past that.
  }
  dispatchEvent(new CustomEvent("replaced", { detail: path }));
}

export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const changed = () => setHash(location.hash);
    const replaced = (event) => setHash(event.detail);
    changed();
    addEventListener("hashchange", changed);
    addEventListener("replaced", replaced);
    return () => {
      removeEventListener("hashchange", changed);
      removeEventListener("replaced", replaced);
    };
  }, []);
  return parse(hash.replace(/^#\/?/, ""));
}

/** A route's `guesses` are the ways to read it, likeliest first. Each is `{ids, turn}`. */
function parse(path) {
  if (/^(runs\/?)?(\?|$)/.test(path)) {
    const query = new URLSearchParams(path.replace(/^[^?]*/, ""));
    return {
      page: "list",
      filters: { ...Object.fromEntries(query), ...(query.get("tag") && { tag: query.getAll("tag") }) },
    };
  }
  if (path.startsWith("runs/")) return { page: "run", guesses: runGuesses(path.slice("runs/".length)) };
  if (path.startsWith("compare/")) {
    const guesses = pairGuesses(path.slice("compare/".length));
    if (guesses.length) return { page: "compare", guesses };
  }
  return { page: /^lab\/?$/.test(path) ? "lab" : "unknown" };
}

function runGuesses(text) {
  const [, id, turn] = text.match(/^(.+)\/turns\/(\d+)\/?$/s) ?? [];
  if (id) return spellings(id).map((spelt) => ({ ids: [spelt], turn: Number(turn) }));
  const ids = [...spellings(text), ...spellings(text.replace(/\/(turns\/?)?$/, ""))];
  return [...new Set(ids)].filter(Boolean).map((spelt) => ({ ids: [spelt], turn: null }));
}

function pairGuesses(text) {
  return [...text.matchAll(/\//g)]
    .map(({ index }) => [text.slice(0, index), text.slice(index + 1)])
    .filter(([raw, sanitized]) => raw && sanitized)
    .flatMap(([raw, sanitized]) =>
      spellings(raw).flatMap((first) => spellings(sanitized).map((second) => ({ ids: [first, second] }))),
    )
    .slice(0, MAX_GUESSES);
}

/** A plus is a space to Prometheus and a plus to whoever types an address. */
const spellings = (text) => [...new Set([decode(text.replaceAll("+", " ")), decode(text)])];

/** A percent sign that starts no valid escape stands for itself. */
const decode = (text) =>
  text.replace(/(%[0-9a-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
