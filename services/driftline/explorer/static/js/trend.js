// One measure across the groups: each one's value and interval, over the baseline.
import { amount, dollars, NONE, percent, plural } from "./format.js";
import { Name, tamed } from "./names.js";
import { html } from "./ui.js";

const HEIGHT = 96;
const MARGIN = 6;
const LABELLED = 5;

export const VERDICT_TONES = { worse: "critical", better: "ok" };

export const formatOf = ({ name, unit }) =>
  unit === "share" ? percent : name === "cost_usd" ? dollars : amount;
export const intervalOf = (measure) => [measure.low, measure.high].map(formatOf(measure)).join(" to ");

/** `series` has a `{group, measure}` for each group, oldest first. A group may lack the measure. */
export function Trend({ series, chosen, onChoose }) {
  const measures = series.flatMap(({ measure }) => measure ?? []);
  const own = series.find(({ group }) => group === chosen).measure;
  const format = formatOf(measures[0]);
  const baseline = measures.find(({ verdict }) => verdict === "baseline")?.value;
  // The wide interval of a group with few runs would flatten all the others, so it may run off the top.
  const top =
    Math.min(
      Math.max(...measures.map(({ high }) => high)),
      3 * Math.max(...measures.map(({ value }) => value)),
    ) || 1;
  const x = (index) => `${((index + 0.5) * 100) / series.length}%`;
  const y = (value) => HEIGHT - MARGIN - Math.min(1, value / top) * (HEIGHT - 2 * MARGIN);
  const labels = series.length > LABELLED ? [series[0], series.at(-1)] : series;
  return html`<section class="card trend" data-trend=${measures[0].name}>
    <h3>${measures[0].title}</h3>
    <p>
      <b>${own ? format(own.value) : NONE}</b>${" "}
      ${own && html`<span class="pill small ${VERDICT_TONES[own.verdict] ?? ""}">${own.verdict}</span>`}
      <small>${own ? `${intervalOf(own)}, in ${plural(own.runs, "run")}` : "not measured in this group"}</small>
    </p>
    <svg height=${HEIGHT} role="img" aria-label=${`${measures[0].title}, by group`}>
      ${[0, top].map((value) => html`<line class="grid" x2="100%" y1=${y(value)} y2=${y(value)} />`)}
      <text y=${y(top) + 12}>${format(top)}</text>
      ${baseline !== undefined && html`<line class="baseline" x2="100%" y1=${y(baseline)} y2=${y(baseline)} />`}
      ${series.map(({ group, measure }, index) => {
        if (!measure) return null;
        const before = series[index - 1]?.measure;
        return html`<g class=${VERDICT_TONES[measure.verdict] ?? ""} onClick=${() => onChoose(group)}>
          <title>${tamed(group)}: ${format(measure.value)} (${intervalOf(measure)}), ${measure.verdict}</title>
          <rect x=${x(index - 0.5)} width=${x(0.5)} height=${HEIGHT} class=${group === chosen ? "chosen" : ""} />
          ${before && html`<line class="join" x1=${x(index - 1)} x2=${x(index)} y1=${y(before.value)} y2=${y(measure.value)} />`}
          <line x1=${x(index)} x2=${x(index)} y1=${y(measure.low)} y2=${y(measure.high)} />
          <circle cx=${x(index)} cy=${y(measure.value)} r=${series.length > 40 ? 1.5 : 3.5} />
        </g>`;
      })}
    </svg>
    <ul class=${series.length > LABELLED ? "ends" : ""}>${labels.map(({ group }) => html`<li><${Name} of=${group} /></li>`)}</ul>
  </section>`;
}
