// The page's addresses. Alerts and dashboards link to them, and not all encode an id alike.
import { useEffect, useState } from "./ui.js";

const MAX_GUESSES = 24;

/** `life` tells a run from a later one with the same id. */
export const runPath = ({ run_id, life }) =>
  `#/${life ? `earlier/${life}/` : ""}runs/${encodeURIComponent(run_id)}`;
export const turnPath = (run, turn) => `${runPath(run)}/turns/${turn}`;
export const comparePath = (raw, sanitized) =>
  `#/compare/${encodeURIComponent(raw)}/${encodeURIComponent(sanitized)}`;

/** A list is a parameter that repeats, and an empty value is left out. */
export const queryOf = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) =>
      [value].flat().flatMap((each) => (each ? [[name, each]] : [])),
    ),
  ).toString();

export const pagePath = (page, filters) => `#/${page}?${queryOf(filters)}`.replace(/\?$/, "");
export const listPath = (filters) => pagePath("", filters);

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

/** `visit` counts the arrivals by a link or the history, and `moves` the replacements since the last. */
export function useRoute() {
  const [place, setPlace] = useState({ hash: location.hash, visit: 0, moves: 0 });
  useEffect(() => {
    const arrived = () => setPlace(({ visit }) => ({ hash: location.hash, visit: visit + 1, moves: 0 }));
    const replaced = ({ detail }) => setPlace((old) => ({ ...old, hash: detail, moves: old.moves + 1 }));
    if (location.hash !== place.hash) arrived();
    addEventListener("hashchange", arrived);
    addEventListener("replaced", replaced);
    return () => {
      removeEventListener("hashchange", arrived);
      removeEventListener("replaced", replaced);
    };
  }, []);
  return { ...place, ...parse(place.hash.replace(/^#\/?/, "")) };
}

/** A route's `guesses` are the ways to read it, the most literal first. Each is `{ids, turn}`. */
function parse(path) {
  const [whole, page, search] = path.match(/^(runs|findings|fleet|lab)?\/?(\?.*)?$/s) ?? [];
  if (whole !== undefined) {
    const query = new URLSearchParams(search);
    const tag = query.getAll("tag").filter(Boolean);
    return { page: page ?? "runs", filters: { ...Object.fromEntries(query), tag: tag.length ? tag : null } };
  }
  const [, life, run] = path.match(/^(?:earlier\/(\d{1,18})\/)?runs\/(.+)/s) ?? [];
  if (run) return { page: "run", life, guesses: tidyings(run).flatMap(runGuesses) };
  const [, pair] = path.match(/^compare\/(.+)/s) ?? [];
  if (pair) return { page: "compare", guesses: tidyings(pair).flatMap(pairGuesses) };
  return { page: "unknown" };
}

/** Mail and chat programs add a query or a slash to a link, but a bare id may have either of its own. */
const tidyings = (text) =>
  [...new Set([text, text.replace(/\/$/, ""), text.replace(/\/?(\?[^?]*)?$/s, "")])].filter(Boolean);

function runGuesses(text) {
  const [, id, turn] = text.match(/^(.+)\/turns(?:\/([^/?]*))?$/s) ?? [];
  const whole = /^\d+$/.test(turn) ? [] : spellings(text).map((spelt) => ({ ids: [spelt], turn: null }));
  if (!id) return whole;
  return [...whole, ...spellings(id).map((spelt) => ({ ids: [spelt], turn: turn ? Number(turn) : null }))];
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
