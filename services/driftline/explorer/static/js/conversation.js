// A run's turns from top to bottom. Only a stretch of them is in the page, so a long run opens like a short one.
import { listedFlags, onsetRows } from "./flags.js";
import { count, plural } from "./format.js";
import { indexFrom, useLoaded } from "./loading.js";
import { Name } from "./names.js";
import { useKeys } from "./parts.js";
import { fold } from "./repeats.js";
import { Text } from "./texts.js";
import { Turn, toneWithin, useWhole } from "./turn.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "./ui.js";

const STRETCH = 30;
const MAX_STRETCH = 300;
const PREVIEWS_AT_ONCE = 60;
// A turn that starts any nearer to the bottom of the screen cannot be read there.
const READABLE_PX = 160;
const NARROW_PX = 720;

/** `start` is the turn to begin with. Each change of `moves` brings the selected turn into view. */
export function Conversation({ source, run, start, selected, moves, following, onSelect, onFollow }) {
  const { rows, summary } = run;
  const [onlyFlagged, setOnlyFlagged] = useState(false);
  const [unfolded, setUnfolded] = useState([]);
  const marks = JSON.stringify([summary.findings, summary.signs]);
  const flagged = useMemo(() => rows.filter((_, index) => listedFlags(run, index).length), [rows, marks]);
  const listed = onlyFlagged ? flagged : rows;
  const items = useMemo(() => {
    const kept = new Set([selected, ...[...summary.findings, ...summary.signs].map(({ turn }) => turn)]);
    return fold(
      listed,
      (turn) => kept.has(turn) || unfolded.some(([from, to]) => turn >= from && turn <= to),
    );
  }, [listed, selected, unfolded, marks]);
  const stretch = useStretch(items, start, selected, `${moves} ${onlyFlagged} ${selected}`);
  const single = stretch.items.filter((item) => item.rows.length === 1).map((item) => item.turn);
  const [texts, error] = usePreviews(source, run, [rows[0].turn, ...single]);
  useReveal(selected, moves, following, texts.size);

  function step(among, by) {
    const at = indexFrom(among, selected ?? 0);
    const row = among[at + by - (by > 0 && among[at]?.turn !== selected ? 1 : 0)];
    if (row) onSelect(row.turn);
  }
  useKeys({
    j: () => step(listed, 1),
    k: () => step(listed, -1),
    n: () => step(onsetRows(run, flagged), 1),
    p: () => step(onsetRows(run, flagged), -1),
    f: () => summary.findings.length > 0 && onSelect(summary.findings[0].turn),
    Home: () => listed.length > 0 && onSelect(listed[0].turn),
    End: () => listed.length > 0 && onSelect(listed.at(-1).turn),
  });
  function jump(event) {
    event.preventDefault();
    const field = event.currentTarget.elements.turn;
    onSelect((rows[indexFrom(rows, field.valueAsNumber)] ?? rows.at(-1)).turn);
    field.blur();
  }

  const before = stretch.items.length && indexFrom(listed, stretch.items[0].turn);
  const after = listed.length - before - stretch.items.reduce((sum, item) => sum + item.rows.length, 0);
  return html`<section class="card flush conversation" aria-label="Turns" data-testid="conversation">
    <div class="card-head">
      <h2>${plural(rows.length, "turn")}${run.more && " so far"}</h2>
      ${onFollow && html`<label class="check"><input type="checkbox" checked=${following} onChange=${onFollow} /> Follow</label>`}
      <label class="check">
        <input type="checkbox" checked=${onlyFlagged} onChange=${() => setOnlyFlagged(!onlyFlagged)} />
        Flagged <span class="tally">${count(flagged.length)}</span>
      </label>
      <form onSubmit=${jump}><input name="turn" type="number" min="1" required placeholder="Go to" aria-label="Go to turn" /></form>
    </div>
    <${Asked} source=${source} run=${run} preview=${texts.get(rows[0].turn)} hidden=${before > 0} />
    ${before > 0 && html`<button class="more" onClick=${stretch.earlier}>${plural(before, "earlier turn")}</button>`}
    ${stretch.items.map((item) => {
      if (item.rows.length > 1) {
        const unfold = () => setUnfolded([...unfolded, [item.turn, item.rows.at(-1).turn]]);
        return html`<${Fold} key=${`fold ${item.turn}`} run=${run} rows=${item.rows} onOpen=${unfold} />`;
      }
      const index = indexFrom(rows, item.turn);
      return html`<${Turn} key=${item.turn} source=${source} run=${run} index=${index} text=${texts.get(item.turn)}
        previous=${texts.get(rows[index - 1]?.turn)} selected=${item.turn === selected} failed=${!!error} />`;
    })}
    ${after > 0 && html`<${Later} key=${stretch.items.at(-1).turn} turns=${after} onReach=${stretch.later} />`}
    <p class="keys">
      <span><kbd>j</kbd> <kbd>k</kbd> next and previous turn</span>
      <span><kbd>n</kbd> <kbd>p</kbd> where a flag begins</span>
      <span><kbd>f</kbd> the finding</span>
    </p>
  </section>`;
}

/** The run's task. Without one, and while the first turn is out of sight, the words that it began with. */
function Asked({ source, run, preview, hidden }) {
  const [wanted, setWanted] = useState(false);
  const { text, whole } = useWhole(source, run.summary, run.rows[0].turn, preview, wanted);
  const name = (hidden ? ["task", "input", "output"] : ["task"]).find((each) => text?.texts?.[each]);
  if (!name) return null;
  const claim = name !== "task" && text.fields?.[name] && text.belief?.claim;
  return html`<div class="asked" data-testid="asked">
    <h3>${name === "task" ? "Task" : "It began"}</h3>
    <${Text} text=${claim || text.texts[name]} lines=${hidden ? (innerWidth < NARROW_PX ? 1 : 3) : 6} prose dense
      cut=${!whole && !!text.shortened?.[name]} onMore=${() => setWanted(true)} />
  </div>`;
}

/** The items that are in the page. Each change of `occasion` makes it take in the selected turn. */
function useStretch(items, start, selected, occasion) {
  const [, redraw] = useState();
  const shown = useRef({ from: start, size: STRETCH }).current;
  const place = (turn) => Math.max(0, indexFrom(items, turn + 1) - 1);
  function show(first, size) {
    Object.assign(shown, { from: items[first]?.turn ?? start, size });
  }
  if (shown.occasion !== occasion && items.at(-1)?.rows.at(-1).turn >= selected && selected != null) {
    const [first, at] = [place(shown.from), place(selected)];
    const last = first + shown.size;
    if (at < first - 1 || at > last + STRETCH) show(at, STRETCH);
    else if (at < first) show(at, Math.min(MAX_STRETCH, shown.size + 1));
    else if (at >= last) show(Math.max(first, at + 1 - MAX_STRETCH), Math.min(MAX_STRETCH, at + 1 - first));
    shown.occasion = occasion;
  }
  const first = place(shown.from);
  function grow(from, to) {
    show(from, to - from);
    redraw({});
  }
  const last = first + shown.size;
  return {
    items: items.slice(first, last),
    earlier: () => grow(Math.max(0, first - STRETCH), Math.min(last, first - STRETCH + MAX_STRETCH)),
    later: () => grow(Math.max(first, last + STRETCH - MAX_STRETCH), last + STRETCH),
  };
}

/** The beginnings of those turns' texts, by turn. Null is a text that a report left out. */
function usePreviews(source, run, turns) {
  const texts = useRef(new Map()).current;
  const wanted = [...new Set(turns)].filter((turn) => !texts.has(turn)).slice(0, PREVIEWS_AT_ONCE);
  const { error } = useLoaded(source, wanted.join(), async () => {
    const found = wanted.length ? await source.previews(run.summary, wanted) : {};
    for (const turn of wanted) texts.set(turn, found[turn] ?? null);
    return found;
  });
  return [texts, error];
}

function useReveal(selected, moves, following, loaded) {
  const pending = useRef(null);
  const last = useRef({ selected, moves });
  const element = (turn) => document.getElementById(`turn-${turn}`);
  useLayoutEffect(() => {
    // Following keeps up only with a reader who is at the end, and leaves alone one who has scrolled back.
    const atEnd = element(last.current.selected)?.getBoundingClientRect().top < innerHeight;
    if (moves !== last.current.moves || (following && atEnd && selected !== last.current.selected))
      pending.current = selected;
    last.current = { selected, moves };
    const turn = element(pending.current);
    if (!turn) return;
    const { top } = turn.getBoundingClientRect();
    if (top < parseFloat(getComputedStyle(turn).scrollMarginTop) || top > innerHeight - READABLE_PX)
      turn.scrollIntoView();
    // The texts above it may yet come and push it down.
    if (!document.querySelector(".turn[aria-busy=true]")) pending.current = null;
  }, [selected, moves, loaded]);
}

function Fold({ run, rows, onOpen }) {
  const tools = [...new Set(rows.map((row) => row.tool))];
  return html`<button class="more fold ${toneWithin(run, rows[0].turn)}" data-testid="fold" onClick=${onOpen}>
    Turns ${rows[0].turn} to ${rows.at(-1).turn}:${" "}
    ${
      tools.length === 1 && tools[0]
        ? html`${count(rows.length)} more calls to <${Name} of=${tools[0]} />, with the same arguments and results`
        : `${count(rows.length)} more that repeat those before them`
    }
  </button>`;
}

function Later({ turns, onReach }) {
  const button = useRef();
  useEffect(() => {
    const watching = new IntersectionObserver(([entry]) => entry.isIntersecting && button.current.click(), {
      rootMargin: "400px",
    });
    watching.observe(button.current);
    return () => watching.disconnect();
  }, []);
  return html`<button ref=${button} class="more" onClick=${onReach}>${plural(turns, "later turn")}</button>`;
}
