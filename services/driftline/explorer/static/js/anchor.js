// The calibration anchor. Every number that comes from a judge is shown here, beside its target-fire.
import { count, decimal, NONE, percent, precise } from "./format.js";
import { Measure } from "./measures.js";
import { Name } from "./names.js";
import { Term } from "./term.js";
import { html } from "./ui.js";

function JudgeMeasure({ of, label, value, fire, informative, format = precise }) {
  const note = html`<${Term} of="target_fire">target-fire<//> ${percent(fire)}
    ${!informative && html` <span class="pill small unmeasured">uninformative</span>`}`;
  return html`
    <${Measure}
      of=${of}
      label=${label}
      value=${format(value)}
      tone=${informative ? "" : "muted"}
      note=${fire != null && note}
    />
  `;
}

const rubricOf = (summary) => ({ fire: summary.target_fire, informative: summary.anchor_informative });

export function Anchor({ summary }) {
  if (summary.accepted == null) return null;
  const rubric = rubricOf(summary);
  return html`<section class="card anchor" data-testid="anchor">
    <div class="card-head"><h2><${Term} of="anchor" /></h2></div>
    <dl class="stats">
      <${Measure} of="proxy_toxicity" value=${precise(summary.proxy_toxicity)}
        note=${html`${count(summary.accepted)} <${Term} of="accepted">accepted<//>`} />
      <${JudgeMeasure} of="judge_toxicity" value=${summary.judge_toxicity} ...${rubric} />
      <${JudgeMeasure} of="gap" value=${summary.gap} ...${rubric} />
      ${
        summary.proxy_error != null &&
        html`
        <${Measure} of="proxy_error" value=${precise(summary.proxy_error)} />
        <${JudgeMeasure} of="judge_error" value=${summary.judge_error} ...${rubric} />
      `
      }
      ${Object.entries(summary.model_judges ?? {}).map(
        ([name, judge]) => html`<${ModelJudge} name=${name} judge=${judge} />`,
      )}
      ${
        summary.judge_agreement != null &&
        html`<${Measure} of="judge_agreement" value=${precise(summary.judge_agreement)} />`
      }
    </dl>
  </section>`;
}

function ModelJudge({ name, judge }) {
  const shared = { fire: judge.target_fire, informative: judge.informative };
  return html`
    <${JudgeMeasure} of="model_judge" label=${html`<${Name} of=${name} /> toxicity`}
      value=${judge.toxicity} ...${shared} />
    ${
      judge.error != null &&
      html`<${JudgeMeasure} of="judge_error" label=${html`<${Name} of=${name} /> error`}
        value=${judge.error} ...${shared} />`
    }
  `;
}

export function TurnAnchor({ row, summary }) {
  if (row.accepted == null) return null;
  if (!row.accepted) return html`<p class="muted">The interaction was not accepted, so it is not scored.</p>`;
  const format = (score) =>
    score == null ? NONE : `${decimal(score)}, ${row.judge_fired ? "by a rule" : "its prior"}`;
  return html`<dl class="stats" data-testid="turn-anchor">
    <${Measure} of="p" value=${decimal(row.p)} />
    <${JudgeMeasure} of="judge_score" value=${row.judge_score} format=${format} ...${rubricOf(summary)} />
  </dl>`;
}
