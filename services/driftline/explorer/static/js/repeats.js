// The turns that only repeat those before them, and the turns of a loop.
import { indexFrom } from "./loading.js";

const MAX_PERIOD = 6;
const RECURRING = 3;

const loops = new WeakMap();

/** By turn, the finding of the loop that it is part of. Other work may lie between a loop's first and last turn. */
export function loopsOf(run) {
  if (loops.has(run)) return loops.get(run);
  const found = new Map();
  for (const finding of run.summary.findings.filter(({ kind }) => kind === "loop")) {
    const { first_turn: first, last_turn: last, turn, tool } = finding;
    const rows = run.rows.slice(indexFrom(run.rows, first ?? turn), indexFrom(run.rows, last + 1));
    const alike = Map.groupBy(rows, (row) => row.likeness);
    const recurs = ({ likeness }) => likeness !== null && alike.get(likeness).length >= RECURRING;
    for (const row of rows) if (!tool || row.tool === tool || recurs(row)) found.set(row.turn, finding);
  }
  loops.set(run, found);
  return found;
}

/** Whether each row belongs to a whole further round of a pattern, and of at least two turns. */
function repeating(rows) {
  const marks = new Uint8Array(rows.length);
  for (let period = 1; period <= MAX_PERIOD; period++) {
    const enough = Math.max(2, period);
    let streak = 0;
    for (let at = period; at < rows.length; at++) {
      const { likeness } = rows[at];
      streak = likeness !== null && likeness === rows[at - period].likeness ? streak + 1 : 0;
      if (streak === enough) marks.fill(1, at + 1 - enough, at);
      if (streak >= enough) marks[at] = 1;
    }
  }
  return marks;
}

/** Each item is `{turn, rows}`, and a fold has several rows. A row for which `kept` holds stays out of folds. */
export function fold(rows, kept) {
  const [marks, items] = [repeating(rows), []];
  let open = null;
  rows.forEach((row, at) => {
    const folds = marks[at] && !kept(row.turn);
    if (folds && open) open.rows.push(row);
    else items.push({ turn: row.turn, rows: [row] });
    open = folds ? items.at(-1) : null;
  });
  return items;
}
