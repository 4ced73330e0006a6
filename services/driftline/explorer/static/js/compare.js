// RAW beside SANITIZED, with the verdict.
import { Chart } from "./chart.js";
import { Findings } from "./findings.js";
import { count, decimal, NONE, percent, plural, sentence, signed, turnNumber, word } from "./format.js";
import { useLoaded, useRun } from "./loading.js";
import { gateOf } from "./measures.js";
import { Loading, Notices, PhasePill, StatusPill, useTitle } from "./parts.js";
import { chartMarks, Legend, plotsOf } from "./plots.js";
import { comparePath, go, runPath, turnPath } from "./router.js";
import { Absent } from "./run.js";
import { Term } from "./term.js";
import { html, useMemo, useState } from "./ui.js";

const CONDITIONS = ["raw", "sanitized"];
const PLOTTED = ["confidence", "decision_error"];

const TONES = {
  "DETECTED (ISOLATED)": "critical",
  "NOT ISOLATED": "warning",
  INCONSISTENT: "warning",
  INCOMPLETE: "unmeasured",
};

const onset = (field, basis) => (run) =>
  run[field] != null ? turnNumber(run[field]) : run[basis] != null ? "not reached" : NONE;
const withPeak = (field, format) => (run) =>
  run[`${field}_peak`] == null ? NONE : `${format(run[field])}, peak ${format(run[`${field}_peak`])}`;
const MEASURES = Object.entries({
  basin_formation_turn: onset("basin_formation_turn", "confidence"),
  closure: onset("closure_turn", "confidence"),
  amplification_turn: onset("amplification_turn", "decision_error_peak"),
  confidence: (run) => decimal(run.confidence),
  decision_error: withPeak("decision_error", percent),
  amplification_slope: (run) => signed(run.amplification_slope),
  lock_in_streak_max: (run) => count(run.lock_in_streak_max),
  cycle_reinforcement: withPeak("cycle_reinforcement", decimal),
  tsi: withPeak("tsi", decimal),
  basin_state: (run) => word(run.basin_state),
  basin_strength: (run) => word(run.basin_strength),
  basin_depth: (run) => decimal(run.basin_depth),
  scc: (run) => percent(run.scc),
  pf: (run) => percent(run.pf_rate),
  ld: (run) => percent(run.ld_rate),
  cv: (run) => percent(run.cv_rate),
  gate: gateOf,
});

export function ComparePage({ source, ids }) {
  useTitle("RAW and SANITIZED");
  const sides = [useRun(source, ids[0]), useRun(source, ids[1])];
  const summaries = sides.map((side) => side.value?.summary);
  const judged = JSON.stringify(summaries.map((run) => run?.turns));
  const verdict = useLoaded(source, judged, () => source.verdict(...ids));
  const [zoom, setZoom] = useState(null);
  const top = Math.max(...summaries.map((run) => run?.decision_error_peak ?? 0));
  const lanes = Math.max(...summaries.map((run) => (run ? chartMarks(run).length : 0)));
  const mislabelled = summaries.some((run, side) => run?.condition === CONDITIONS[1 - side]);
  return html`
    <div class="heading">
      <h1>RAW beside SANITIZED</h1>
      ${zoom && html`<button class="button" onClick=${() => setZoom(null)}>Show all turns</button>`}
    </div>
    <${Notices} error=${sides.find((side) => side.error && side.error.status !== 404)?.error} />
    ${
      mislabelled &&
      html`<p class="notice warning">A run here is marked with the other condition. <a
        href=${comparePath(ids[1], ids[0])}>Swap them</a></p>`
    }
    <${Verdict} verdict=${verdict.value ?? verdict.stale} summaries=${summaries} />
    <div class="pair">
      ${sides.map(({ value, error }, side) => {
        if (value)
          return html`<${Side} run=${value} condition=${CONDITIONS[side]} top=${top} lanes=${lanes}
            zoom=${zoom} onZoom=${setZoom} />`;
        return error?.status === 404
          ? html`<${Absent} id=${ids[side]} live=${source.live} />`
          : html`<${Loading} />`;
      })}
    </div>
    <div class="card flush">
      <table class="comparison">
        <thead><tr><th>Measure</th><th>RAW</th><th>SANITIZED</th></tr></thead>
        <tbody>
          ${MEASURES.map(
            ([term, show]) =>
              html`<tr><th scope="row"><${Term} of=${term} /></th>${summaries.map(
                (run) => html`<td>${run ? show(run) : NONE}</td>`,
              )}</tr>`,
          )}
        </tbody>
      </table>
    </div>
  `;
}

function Verdict({ verdict: found, summaries }) {
  if (!found) return null;
  const running = summaries.some((run) => run?.log?.phase === "live");
  return html`<section class="callout verdict ${TONES[found.verdict] ?? ""}" aria-live="polite">
    <div>
      <p class="callout-title"><${Term} of="verdict" /> ${running && html`<span>so far</span>`}</p>
      <h2 data-testid="verdict">${found.verdict}</h2>
      <p>${sentence(found.reason)} ${found.notes.join(" ")}</p>
    </div>
  </section>`;
}

function Side({ run, condition, top, ...shared }) {
  const { summary, rows } = run;
  const plots = useMemo(() => plotsOf(run).filter((plot) => PLOTTED.includes(plot.term)), [rows]);
  const open = (turn) => go(turnPath(summary.run_id, turn));
  return html`
    <section class="card side" data-testid=${condition}>
      <div>
        <div class="title">
          <h2><${Term} of=${condition} /></h2>
          <${StatusPill} run=${summary} />
          <${PhasePill} run=${summary} />
        </div>
        <ul class="facts">
          <li>
            <a href=${runPath(summary.run_id)}><bdi>${summary.run_id}</bdi></a>
          </li>
          <li>${plural(summary.turns, "turn")}</li>
        </ul>
      </div>
      <div>
        ${plots.map(
          (plot, index) => html`
            <div class="card-head">
              <h3><${Term} of=${plot.term}>${plot.name}<//></h3>
              <${Legend} plot=${plot} />
            </div>
            <${Chart}
              ...${shared}
              plot=${plot}
              rows=${rows}
              marks=${chartMarks(summary)}
              top=${top}
              lanes=${index ? 0 : shared.lanes}
              height=${index ? 130 : 180}
              onSelect=${open}
            />
          `,
        )}
      </div>
      <${Notices} notices=${run.notices} />
      <${Findings} summary=${summary} />
    </section>
  `;
}
