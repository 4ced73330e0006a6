// A run's turns. Only the rows in view exist in the page, so a long run scrolls like a short one.
import { tableFlags } from "./flags.js";
import { count, decimal, signed } from "./format.js";
import { indexFrom } from "./loading.js";
import { useKeys, worstFirst } from "./parts.js";
import { agentTone, Swatch } from "./plots.js";
import { turnPath } from "./router.js";
import { Term } from "./term.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./ui.js";

const ROW_PX = 34;
const ROWS_IN_VIEW = 12;
const SPARE_ROWS = 8;

export function TurnTable({ run, selected, following, onSelect, onOpen, onFollow }) {
  const { rows, summary } = run;
  const [onlyFlagged, setOnlyFlagged] = useState(false);
  const [top, setTop] = useState(0);
  const scroller = useRef();
  const placed = useRef(false);
  const flagged = useMemo(
    () => rows.filter((_, index) => tableFlags(run, index).length),
    [rows, summary.findings.length],
  );
  const listed = onlyFlagged ? flagged : rows;
  const position = indexFrom(listed, selected);
  const present = listed[position]?.turn === selected;

  useLayoutEffect(() => {
    if (!present) return;
    const view = scroller.current;
    const [above, below] = [position * ROW_PX, (position + 1 - ROWS_IN_VIEW) * ROW_PX];
    const jumped =
      !placed.current || view.scrollTop > above + 2 * ROW_PX || view.scrollTop < below - 2 * ROW_PX;
    view.scrollTop = jumped ? (above + below + ROW_PX) / 2 : Math.min(above, Math.max(below, view.scrollTop));
    placed.current = true;
    setTop(Math.floor(view.scrollTop / ROW_PX));
  }, [selected, present, onlyFlagged]);

  function step(among, by) {
    const at = indexFrom(among, selected);
    const to = at + by - (by > 0 && among[at]?.turn !== selected ? 1 : 0);
    const row = Math.abs(by) === 1 ? among[to] : among[Math.max(0, Math.min(among.length - 1, to))];
    if (row) onSelect(row.turn);
  }
  const inTable = (by) => (event) => scroller.current.contains(event.target) && step(listed, by);
  useKeys({
    j: () => step(listed, 1),
    k: () => step(listed, -1),
    n: () => step(flagged, 1),
    p: () => step(flagged, -1),
    f: () => summary.findings.length > 0 && onSelect(worstFirst(summary.findings)[0].turn),
    ArrowDown: inTable(1),
    ArrowUp: inTable(-1),
    PageDown: inTable(ROWS_IN_VIEW),
    PageUp: inTable(-ROWS_IN_VIEW),
    End: inTable(Infinity),
    Home: inTable(-Infinity),
  });

  function jump(event) {
    event.preventDefault();
    const row = rows[indexFrom(rows, event.currentTarget.elements.turn.valueAsNumber)] ?? rows.at(-1);
    onOpen(row.turn);
    scroller.current.focus({ preventScroll: true });
  }

  const first = Math.max(0, Math.min(top, listed.length - ROWS_IN_VIEW) - SPARE_ROWS);
  const drawn = listed.slice(first, first + ROWS_IN_VIEW + 2 * SPARE_ROWS);
  const beliefs = summary.belief_coverage > 0;
  const head = useMemo(() => html`<${Head} beliefs=${beliefs} />`, [beliefs]);
  return html`<section class="card flush turn-list" aria-label="Turns">
    <div class="card-head">
      <h2>Turns <span class="tally">${count(rows.length)}${run.more && " so far"}</span></h2>
      ${
        onFollow &&
        html`<label class="check"><input type="checkbox" checked=${following}
          onChange=${onFollow} /> Follow</label>`
      }
      <label class="check">
        <input type="checkbox" checked=${onlyFlagged}
          onChange=${() => setOnlyFlagged(!onlyFlagged)} /> Flagged only <span
          class="tally">${count(flagged.length)}</span>
      </label>
      <form onSubmit=${jump}><input name="turn" type="number" min="1" required placeholder="Go to turn"
        aria-label="Go to turn" /></form>
    </div>
    <div ref=${scroller} class="turn-grid ${beliefs ? "beliefs" : ""}" role="grid" tabindex="0" aria-label="Turns"
      aria-rowcount=${listed.length + 1} data-testid="turn-table"
      aria-activedescendant=${drawn.some((row) => row.turn === selected) ? `turn-${selected}` : null}
      style=${{ "--row": `${ROW_PX}px`, height: `${(Math.min(ROWS_IN_VIEW, listed.length) + 1) * ROW_PX + 1}px` }}
      onScroll=${(event) => setTop(Math.floor(event.target.scrollTop / ROW_PX))}>
      ${head}
      <div role="rowgroup" style=${{ height: `${listed.length * ROW_PX}px`, paddingTop: `${first * ROW_PX}px` }}>
        ${drawn.map(
          (row, offset) =>
            html`<${Row} key=${row.turn} run=${run} row=${row} place=${first + offset} beliefs=${beliefs}
              selected=${row.turn === selected} onOpen=${onOpen} />`,
        )}
      </div>
    </div>
    <p class="keys">
      <span><kbd>j</kbd> <kbd>k</kbd> next and previous turn</span>
      <span><kbd>n</kbd> <kbd>p</kbd> flagged turns</span>
      <span><kbd>f</kbd> the finding</span>
    </p>
  </section>`;
}

const Head = ({ beliefs }) =>
  html`<div class="turn-row head" role="row" aria-rowindex="1">
    <span role="columnheader" class="number">Turn</span>
    <span role="columnheader">Agent</span>
    <span role="columnheader" class="gist">Said or did</span>
    ${
      beliefs &&
      html`
      <span role="columnheader" class="number"><${Term} of="confidence">Conf.<//></span>
      <span role="columnheader" class="number wide"><${Term} of="confidence_delta" /></span>
      <span role="columnheader" class="number wide"><${Term} of="constraint_growth">Evidence<//></span>
    `
    }
    <span role="columnheader">Flags</span>
  </div>`;

/** Scrolling draws only the rows that come into view. */
function Row(props) {
  const { run, row, place, selected } = props;
  return useMemo(() => drawRow(props), [run, row, place, selected]);
}

function drawRow({ run, row, place, beliefs, selected, onOpen }) {
  function open(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    onOpen(row.turn);
  }
  const [flag, ...others] = tableFlags(run, indexFrom(run.rows, row.turn));
  return html`
    <div
      id=${`turn-${row.turn}`}
      class="turn-row"
      role="row"
      aria-rowindex=${place + 2}
      aria-selected=${selected}
      onClick=${open}
    >
      <span role="gridcell" class="number">
        <a href=${turnPath(run.summary.run_id, row.turn)} tabindex="-1">${row.turn}</a>
      </span>
      <span role="gridcell" class="agent">
        <${Swatch} tone=${agentTone(run.summary.agents, row.agent)} />
        <bdi>${row.agent}</bdi>
      </span>
      <span role="gridcell" class="gist">
        ${row.tool && html`<b><bdi>${row.tool}</bdi></b>`}
        <bdi>${row.gist}</bdi>
      </span>
      ${
        beliefs &&
        html`
          <span role="gridcell" class="number">${decimal(row.confidence)}</span>
          <span role="gridcell" class="number wide ${row.lock_in_streak ? "rising" : "muted"}">
            ${signed(row.confidence_delta)}
          </span>
          <span role="gridcell" class="number wide ${row.constraint_growth ? "supported" : "muted"}">
            ${row.constraint_growth > 0 && "+"}${count(row.constraint_growth)}
          </span>
        `
      }
      <span role="gridcell" class="flags">
        ${flag && html`<span class="pill small ${flag.tone}">${flag.label}</span>`}
        ${
          others.length > 0 &&
          html`<span class="muted" title=${others.map(({ label }) => label).join(", ")}>+${others.length}</span>`
        }
      </span>
    </div>
  `;
}
