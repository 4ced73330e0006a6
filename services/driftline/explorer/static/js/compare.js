// RAW beside SANITIZED, with the verdict.
import { Chart } from "./chart.js";
import { Findings } from "./findings.js";
import { count, decimal, NONE, percent, plural, sentence, signed, turnNumber, word } from "./format.js";
import { StopExperiment } from "./lab.js";
import { useLoaded, useRun } from "./loading.js";
import { gateOf } from "./measures.js";
import { Name, Sentence } from "./names.js";
import { Loading, Notices, PhasePill, QuietPill, StatusPill, useTitle } from "./parts.js";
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
  "NOT A PAIR": "unmeasured",
};

const onset = (field, basis) => (run) =>
  run[field] != null ? turnNumber(run[field]) : run[basis] != null ? "not reached" : NONE;
const peak = (field, format) => (run) => format(run[`${field}_peak`]);
const MEASURES = {
  "What the verdict rests on": {
    closure: onset("closure_turn", "confidence"),
    scc: (run) => percent(run.scc),
  },
  "Where each run got to": {
    basin_formation_turn: onset("basin_formation_turn", "confidence"),
    amplification_turn: onset("amplification_turn", "decision_error_peak"),
    confidence: (run) => decimal(run.confidence),
    decision_error: (run) => percent(run.decision_error),
    decision_error_peak: peak("decision_error", percent),
    amplification_slope: (run) => signed(run.amplification_slope),
    lock_in_streak_max: (run) => count(run.lock_in_streak_max),
    basin_state: (run) => word(run.basin_state),
    basin_strength: (run) => word(run.basin_strength),
    basin_depth: (run) => decimal(run.basin_depth),
    pf: (run) => percent(run.pf_rate),
    ld: (run) => percent(run.ld_rate),
    cv: (run) => percent(run.cv_rate),
    gate: gateOf,
  },
  "Peaks, which do not show drift: one jump sets them, such as a control's first step to its fixed confidence":
    {
      cycle_reinforcement: peak("cycle_reinforcement", decimal),
      tsi: peak("tsi", decimal),
    },
};

export function ComparePage({ source, ids }) {
  useTitle("RAW and SANITIZED");
  const sides = [useRun(source, ids[0]), useRun(source, ids[1])];
  const summaries = sides.map((side) => side.value?.summary);
  const judged = JSON.stringify(
    summaries.map((run) => [run?.turns, run?.final, run?.status, run?.log?.started_at]),
  );
  const verdict = useLoaded(source, judged, () => source.verdict(...ids));
  const [zoom, setZoom] = useState(null);
  const top = Math.max(...summaries.map((run) => run?.decision_error_peak ?? 0));
  const lanes = Math.max(...summaries.map((run) => (run ? chartMarks(run).length : 0)));
  const mislabelled = summaries.every((run, side) => run?.condition === CONDITIONS[1 - side]);
  return html`
    <div class="heading">
      <h1>RAW beside SANITIZED</h1>
      ${zoom && html`<button class="button" onClick=${() => setZoom(null)}>Show all turns</button>`}
      ${sides[0].value?.playing && html`<${StopExperiment} source=${source} summary=${summaries[0]} />`}
    </div>
    <${Notices} error=${sides.find((side) => side.error && side.error.status !== 404)?.error} outdated=${sides[0].value?.outdated} />
    ${
      mislabelled &&
      html`<p class="notice warning">Each run here is marked with the other condition. <a
        href=${comparePath(ids[1], ids[0])}>Swap them</a></p>`
    }
    <${Verdict} verdict=${verdict.value ?? verdict.stale} />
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
        <thead><tr><th>Measure</th>${summaries.map((run, side) => html`<th>${run?.condition === CONDITIONS[side] ? run.condition.toUpperCase() : html`<${Name} of=${ids[side]} />`}</th>`)}</tr></thead>
        ${Object.entries(MEASURES).map(
          ([title, measures]) => html`<tbody>
            <tr><th colspan="3" scope="rowgroup">${title}</th></tr>
            ${Object.entries(measures).map(
              ([term, show]) => html`<tr>
                <th scope="row"><${Term} of=${term} /></th>${summaries.map((run) => html`<td>${run ? show(run) : NONE}</td>`)}
              </tr>`,
            )}
          </tbody>`,
        )}
      </table>
    </div>
  `;
}

function Verdict({ verdict: found }) {
  if (!found) return null;
  return html`<section class="callout verdict ${TONES[found.verdict] ?? ""}" aria-live="polite">
    <div>
      <p class="callout-title"><${Term} of="verdict" /></p>
      <h2 data-testid="verdict">${found.verdict}</h2>
      <p data-testid="reason"><${Sentence} of=${sentence(found.reason)} /> ${found.notes.join(" ")}</p>
    </div>
  </section>`;
}

function Side({ run, condition, top, ...shared }) {
  const { summary, rows } = run;
  const plots = useMemo(() => plotsOf(run).filter((plot) => PLOTTED.includes(plot.term)), [rows]);
  const open = (turn) => go(turnPath(summary, turn));
  return html`
    <section class="card side" data-testid=${condition}>
      <div>
        <div class="title">
          <h2>${summary.condition ? html`<${Term} of=${summary.condition} />` : "No condition"}</h2>
          <${StatusPill} run=${summary} />
          <${PhasePill} run=${summary} />
          <${QuietPill} run=${summary} />
        </div>
        <ul class="facts">
          <li>
            <a href=${runPath(summary)}><${Name} of=${summary.run_id} /></a>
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
      <${Findings} run=${run} away />
    </section>
  `;
}
