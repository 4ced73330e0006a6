// Keeps what is on the page up to date.
import { useEffect, useState } from "./ui.js";

const RETRY_MS = 1000;
const POLL_MS = 2000;
const LIVE_MS = 500;
const RESTING_MS = 3000;
// An act takes a moment to come back through the log.
const HURRIED_MS = 250;
const HURRY_FOR_MS = 3000;

/**
 * Calls `load(previous value)` now, and again after `pause(value)` milliseconds unless that is null.
 * A failure keeps the last value. `stale` marks a value that belongs to an earlier `key`.
 */
export function useLoaded(source, key, load, pause = () => null) {
  const [state, setState] = useState({});
  useEffect(() => {
    let value, timer;
    let [stopped, hurryUntil] = [false, 0];
    async function refresh() {
      let wait = RETRY_MS;
      timer = null;
      if (value === undefined || !document.hidden || pause(value) === 0) {
        try {
          value = await load(value);
          wait = pause(value);
          if (!stopped) setState({ key, value });
        } catch (error) {
          if (error.status === 404) value = undefined;
          if (!stopped) setState({ key, value, error });
          if (error.status === 400) wait = null;
        }
      }
      if (stopped || wait === null || !source.live) return;
      timer = setTimeout(refresh, Date.now() < hurryUntil ? Math.min(wait, HURRIED_MS) : wait);
    }
    function hurry() {
      hurryUntil = Date.now() + HURRY_FOR_MS;
      if (!timer) return;
      clearTimeout(timer);
      refresh();
    }
    refresh();
    addEventListener("acted", hurry);
    return () => {
      stopped = true;
      clearTimeout(timer);
      removeEventListener("acted", hurry);
    };
  }, [source, key]);
  return state.key === key ? state : { stale: state.value };
}

/** As `useLoaded`, over and over. An answer that is slow for the server is asked for less often. */
export function usePolled(source, key, load) {
  async function timed() {
    const began = performance.now();
    return { ...(await load()), took: performance.now() - began };
  }
  return useLoaded(source, key, timed, ({ took }) => Math.max(POLL_MS, 10 * took));
}

/** A run's summary and rows. Each request after the first brings only the rows that are new or changed. */
export function useRun(source, id, life) {
  const load = async (run) => merge(run, await source.run({ run_id: id, life }, run));
  function pause({ more, summary, rows }) {
    if (more) return 0;
    // New turns redraw the plots, which takes longer the more there are.
    return summary.log?.phase === "live" ? Math.max(LIVE_MS, rows.length / 20) : RESTING_MS;
  }
  return useLoaded(source, `${life} ${id}`, load, pause);
}

function merge(known, update) {
  let rows = known && known.origin === update.origin ? known.rows : [];
  if (update.rows.length) rows = rows.slice();
  for (const values of update.rows) {
    const row = Object.fromEntries(update.fields.map((field, column) => [field, values[column]]));
    const index = indexFrom(rows, row.turn);
    rows.splice(index, rows[index]?.turn === row.turn ? 1 : 0, row);
  }
  return { ...update, rows, rules: { ...known?.rules, ...update.rules } };
}

/** The index of the first row whose turn is at least `turn`. */
export function indexFrom(rows, turn) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle].turn < turn) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The reading of an address under which its runs exist; failing that, the tidiest. */
export function useBestGuess(source, guesses) {
  const named = [...new Set(guesses.flatMap((guess) => guess.ids))];
  const ids = named.length > guesses[0].ids.length ? named : [];
  const load = async () => (ids.length ? source.known(ids) : []);
  const pause = (known) => (ids.length && !known.length ? RETRY_MS : null);
  const { value: known, error } = useLoaded(source, JSON.stringify(ids), load, pause);
  if (!ids.length || error) return guesses.at(-1);
  if (!known) return null;
  if (!known.length) return guesses.at(-1);
  const hits = (guess) => guess.ids.filter((id) => known.includes(id)).length;
  return guesses.reduce((best, guess) => (hits(guess) > hits(best) ? guess : best));
}
