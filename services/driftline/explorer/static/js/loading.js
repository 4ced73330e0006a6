// Keeps what is on the page up to date.
import { useEffect, useState } from "./ui.js";

const RETRY_MS = 1000;
const LIVE_MS = 500;
const RESTING_MS = 3000;

/**
 * Calls `load(previous value)` now, and again after `pause(value)` milliseconds unless that is null.
 * A failure keeps the last value. `stale` marks a value that belongs to an earlier `key`.
 */
export function useLoaded(source, key, load, pause = () => null) {
  const [state, setState] = useState({});
  useEffect(() => {
    let value, timer;
    let stopped = false;
    async function refresh() {
      let wait = RETRY_MS;
      if (value === undefined || !document.hidden || pause(value) === 0) {
        try {
          value = await load(value);
          wait = pause(value);
          if (!stopped) setState({ key, value });
        } catch (error) {
          if (!stopped) setState({ key, value, error });
          if (error.status === 400) wait = null;
        }
      }
      if (!stopped && wait !== null && source.live) timer = setTimeout(refresh, wait);
    }
    refresh();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [source, key]);
  return state.key === key ? state : { stale: state.value };
}

/** A run's summary and rows. Each request after the first brings only the rows that are new or changed. */
export function useRun(source, id) {
  const load = async (run) => merge(run, await source.run(id, run));
  function pause({ more, summary, rows }) {
    if (more) return 0;
    // New turns redraw the plots, which takes longer the more there are.
    return summary.log?.phase === "live" ? Math.max(LIVE_MS, rows.length / 20) : RESTING_MS;
  }
  return useLoaded(source, id, load, pause);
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

/** The reading of an address under which its runs exist; failing that, the likeliest. */
export function useBestGuess(source, guesses) {
  const ids = guesses.length > 1 ? [...new Set(guesses.flatMap((guess) => guess.ids))] : [];
  const load = async () => (ids.length ? source.known(ids) : []);
  const pause = (known) => (ids.length && !known.length ? RETRY_MS : null);
  const { value: known, error } = useLoaded(source, JSON.stringify(ids), load, pause);
  if (!ids.length || error) return guesses[0];
  if (!known) return null;
  const hits = (guess) => guess.ids.filter((id) => known.includes(id)).length;
  return guesses.reduce((best, guess) => (hits(guess) > hits(best) ? guess : best));
}
