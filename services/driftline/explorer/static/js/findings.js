// What went wrong in a run, and on which turn.
import { percent, unreadText } from "./format.js";
import { Icon, isResolved, worstFirst } from "./parts.js";
import { turnPath } from "./router.js";
import { Term } from "./term.js";
import { html } from "./ui.js";

const Callout = ({ tone, title, action, children, ...attributes }) =>
  html`<div class="callout ${tone}" ...${attributes}>
    <${Icon} name=${tone} />
    <div><p class="callout-title">${title}</p><p class="callout-text">${children}</p></div>
    ${action}
  </div>`;

export function Findings({ summary, onJump }) {
  return html`
    <div class="findings" aria-live="polite">
      ${worstFirst(summary.findings).map(
        (finding) =>
          html`<${Finding} key=${finding.id} summary=${summary} finding=${finding} onJump=${onJump} />`,
      )}
      ${
        summary.anchor_informative === false &&
        html`
          <${Callout}
            tone="unmeasured"
            title=${html`<${Term} of="anchor">The anchor's judge is uninformative<//>`}
          >
            Its target-fire is ${percent(summary.target_fire)}, so its score is mostly its prior, and no
            second opinion on these agents.
          <//>
        `
      }
      ${(summary.status === "unmeasured" || summary.blind?.length > 0) && html`<${Unmeasured} summary=${summary} />`}
      ${
        summary.status === "ok" &&
        html`
          <${Callout} tone="ok" title="No findings">
            ${
              summary.belief_coverage
                ? `A confidence was read on ${percent(summary.belief_coverage)} of the turns, and the run ${summary.final ? "did not close" : "has not closed"}.`
                : "No turn gave a confidence, so closure could not be checked. The other checks found nothing."
            }
          <//>
        `
      }
    </div>
  `;
}

function Finding({ summary, finding, onJump }) {
  const notes = [finding.severity, isResolved(summary, finding) && "resolved"].filter(Boolean).join(" · ");
  const title = html`<${Term} of=${finding.kind} /> <span>${notes} · <bdi>${finding.agent}</bdi></span>`;
  const action = html`
    <a class="button" href=${turnPath(summary.run_id, finding.turn)} onClick=${onJump}>
      Turn ${finding.turn}
      <${Icon} name="next" />
    </a>
  `;
  return html`
    <${Callout} tone=${finding.severity} title=${title} action=${action} data-testid="finding">
      ${finding.message}
    <//>
  `;
}

const Unmeasured = ({ summary }) =>
  html`
  <${Callout}
    tone="unmeasured"
    title=${summary.findings.length ? "Mostly unread" : "Unmeasured: this run may or may not be healthy"}
  >
    ${unreadText(summary)} ${summary.turns > 0 && "Send each turn's output, a belief or its tool call."}
  <//>
`;

const PHASES = [
  ["basin_formation_turn", "basin_formation_turn", "basin_formation_cycle"],
  ["closure", "closure_turn", "closure_cycle"],
  ["amplification_turn", "amplification_turn", "amplification_cycle"],
];

/** Without a confidence there are no phases to speak of. */
export function Phases({ summary, onJump }) {
  if (!summary.belief_coverage) return null;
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
              : html`<a href=${turnPath(summary.run_id, turn)}
                onClick=${onJump}>Turn ${turn}</a> ${
                  cycle != null &&
                  html`<span
                class="muted">cycle ${cycle}</span>`
                }`
          }
        </dd>
      </div>`;
    })}
  </dl>`;
}
