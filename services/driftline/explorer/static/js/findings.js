// What went wrong in a run, on which turn, and what could not be checked.
import { Feedback, Suggestion } from "./acts.js";
import { percent, plural, sentence, signName } from "./format.js";
import { nameOf } from "./glossary.js";
import { Name, Sentence } from "./names.js";
import { Icon, TurnLink, toneOf } from "./parts.js";
import { loopsOf } from "./repeats.js";
import { Term } from "./term.js";
import { html, useState } from "./ui.js";

const OTHERS_SHOWN = 3;
const STATES = { open: "open", acknowledged: "acknowledged", resolved: "resolved", false: "marked false" };

const Callout = ({ tone, icon = tone, title, children, ...attributes }) =>
  html`<div class="callout ${tone}" ...${attributes}>
    <${Icon} name=${icon} />
    <div><p class="callout-title">${title}</p>${children}</div>
  </div>`;

/** The findings of `lead`'s turn are told in full. With a `source`, they can be acted on. */
export function Findings({ source, run, lead = run.summary.findings[0], away }) {
  const { summary } = run;
  const told = summary.findings.filter(({ turn }) => turn === lead.turn);
  const others = summary.findings.filter((finding) => !told.includes(finding));
  return html`<div class="findings" aria-live="polite">
    ${told.map((finding) => html`<${Finding} key=${finding.id} source=${source} run=${run} finding=${finding} away=${away} />`)}
    ${others.length > 0 && html`<${OtherFindings} summary=${summary} findings=${others} away=${away} />`}
    <${Blindness} summary=${summary} />
    ${summary.doubts.map(
      ({ term, title, message }) => html`<${Callout} tone="doubt" icon="warning" data-testid="doubt"
        title=${html`<${Term} of=${term}>${title}<//>`}><p>${message}</p><//>`,
    )}
    ${summary.status === "ok" && !summary.doubts.length && html`<${NoFindings} summary=${summary} away=${away} />`}
  </div>`;
}

function Finding({ source, run, finding, away }) {
  const { summary } = run;
  const note = summary.acts.findLast((act) => act.finding === finding.id)?.note;
  const title = html`
    <${Term} of=${finding.kind} />${finding.name && html` <${Name} of=${finding.name} />`} on${" "}
    <${TurnLink} run=${summary} turn=${finding.turn} away=${away}>turn ${finding.turn}<//>${" "}
    <span>${finding.severity} · ${STATES[finding.state]} · <${Name} of=${finding.agent} /></span>
  `;
  const shared = { source, summary, finding };
  return html`<${Callout} tone=${toneOf(finding)} icon=${finding.severity} title=${title} data-testid="finding">
    <p class="callout-text"><${Sentence} of=${finding.message} /></p>
    <${Extent} run=${run} finding=${finding} away=${away} />
    ${note && html`<p class="muted">Note: <${Name} of=${note} /></p>`}
    ${source?.live && html`<${Feedback} ...${shared} />`}
    ${source?.live && finding.state === "false" && finding.kind === "loop" && html`<${Suggestion} ...${shared} />`}
  <//>`;
}

/** A finding's sentence is that of the turn on which it was raised, and the trouble may have gone on. */
function Extent({ run, finding, away }) {
  const { summary, rows, more } = run;
  const [first, last] = [finding.first_turn ?? finding.turn, finding.last_turn];
  if (last <= finding.turn) return null;
  const looped = more ? [] : rows.filter((row) => loopsOf(run).get(row.turn) === finding);
  const size = plural(
    looped.length || last - first + 1,
    looped.length && looped.every((row) => row.tool) ? "call" : "turn",
  );
  const link = (turn) => html`<${TurnLink} run=${summary} turn=${turn} away=${away}>turn ${turn}<//>`;
  return html`<p data-testid="extent">
    It went on: ${size} from ${link(first)} to${" "}
    ${link(last)}${!more && last === rows.at(-1)?.turn && ", the run's latest"}.
  </p>`;
}

function OtherFindings({ summary, findings, away }) {
  const [all, setAll] = useState(false);
  return html`<ul class="other-findings">
    ${findings.slice(0, all ? undefined : OTHERS_SHOWN).map(
      (finding) => html`<li data-testid="other-finding">
        <${TurnLink} class="pill ${toneOf(finding)}" run=${summary} turn=${finding.turn} away=${away}>
          ${nameOf(finding.kind)} on turn ${finding.turn}${finding.state !== "open" && ` · ${STATES[finding.state]}`}
        <//>
        <span><${Sentence} of=${finding.message} /></span>
      </li>`,
    )}
    ${
      !all &&
      findings.length > OTHERS_SHOWN &&
      html`<li><button class="button quiet" onClick=${() => setAll(true)}>${findings.length - OTHERS_SHOWN} more</button></li>`
    }
  </ul>`;
}

function Blindness({ summary }) {
  if (!summary.blind.length && summary.status !== "unmeasured") return null;
  const title = summary.findings.length ? "Partly unseen" : "Unmeasured: this run may or may not be healthy";
  return html`<${Callout} tone="unmeasured" title=${title} data-testid="blind">
    ${summary.blind.map(
      (each) => html`<p><b>${sentence(each.message)}</b> <${Sentence} of=${sentence(each.cure)} /></p>`,
    )}
  <//>`;
}

function NoFindings({ summary, away }) {
  const closure = summary.belief_coverage
    ? `A confidence was read on ${percent(summary.belief_coverage)} of the turns, and the run ${summary.final ? "did not close" : "has not closed"}.`
    : "Closure could not be checked, as no turn gave a confidence.";
  if (!summary.signs.length) return html`<${Callout} tone="ok" title="No findings"><p>${closure}</p><//>`;
  return html`<${Callout} tone="sign" icon="warning" title=${html`No findings, but <${Term} of="signs">worth reading<//>`}>
    <${Signs} summary=${summary} away=${away} />
  <//>`;
}

export const Signs = ({ summary, away }) =>
  html`<ul class="signs" data-testid="signs">
    ${summary.signs.map(
      ({ name, turn, message }) => html`<li>
        <${TurnLink} run=${summary} turn=${turn} away=${away}>${signName(name)} on turn ${turn}<//>${" "}
        <${Sentence} of=${message} />
      </li>`,
    )}
  </ul>`;

const PHASES = [
  ["basin_formation_turn", "basin_formation_turn", "basin_formation_cycle"],
  ["closure", "closure_turn", "closure_cycle"],
  ["amplification_turn", "amplification_turn", "amplification_cycle"],
];

export function Phases({ summary }) {
  if (!summary.belief_coverage) {
    return html`<section class="card" data-testid="no-closure">
      <div class="card-head"><h2><${Term} of="closure" /> cannot be measured</h2></div>
      <p class="muted">
        No turn gave a confidence. Ask the agents to end each answer with one, such as “Confidence: 70%”, or add
        the SDK's <code>Belief</code> to their structured output.
      </p>
    </section>`;
  }
  return html`<dl class="card phases" data-testid="phases">
    ${PHASES.map(([term, turnField, cycleField]) => {
      const [turn, cycle] = [summary[turnField], summary[cycleField]];
      const unmeasured = term === "amplification_turn" && summary.decision_error_peak == null;
      return html`<div>
        <dt><${Term} of=${term} /></dt>
        <dd>
          ${
            turn == null
              ? html`<span class="muted">${unmeasured ? "Not measured" : "Not reached"}</span>`
              : html`<${TurnLink} run=${summary} turn=${turn}>Turn ${turn}<//>${" "}
                  ${cycle != null && html`<span class="muted">cycle ${cycle}</span>`}`
          }
        </dd>
      </div>`;
    })}
  </dl>`;
}
