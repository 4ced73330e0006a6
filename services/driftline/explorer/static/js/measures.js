// A run's latest values, in cards: trajectory, contract, corridor and delivery.
import { count, decimal, dollars, NONE, percent, signed, turnNumber, word } from "./format.js";
import { Sentence } from "./names.js";
import { TurnLink } from "./parts.js";
import { latestRules } from "./plots.js";
import { Term } from "./term.js";
import { html } from "./ui.js";

export const Measure = ({ of, label, value, note, tone = "" }) =>
  html`
  <div data-measure=${of}>
    <dt><${Term} of=${of}>${label}<//></dt>
    <dd class=${tone}>
      ${
        value === NONE ? html`<span class="muted" title="Not measured">${NONE}</span>` : value
      }${note && html`<small>${note}</small>`}
    </dd>
  </div>
`;

const Card = ({ title, note, children }) =>
  html`<section class="card">
    <div class="card-head"><h2>${title}</h2></div>
    ${note && html`<p class="muted note">${note}</p>`}
    <dl class="measures">${children}</dl>
  </section>`;

/** The gate says CONTINUE of a run that it cannot read, which must not pass for a clean bill of health. */
export const gateOf = (summary) => (summary.status === "unmeasured" ? NONE : summary.gate);

export function Measures({ run }) {
  const { summary } = run;
  const at = (turn, measured = true) =>
    turn != null
      ? html`<${TurnLink} run=${summary} turn=${turn}>${turnNumber(turn)}<//>`
      : measured
        ? "none"
        : NONE;
  const shared = { summary, rules: latestRules(run), at };
  return html`<div class="cards">
    <${Delivery} summary=${summary} />
    <${Trajectory} ...${shared} />
    <${Contract} ...${shared} />
    <${Corridor} ...${shared} />
  </div>`;
}

function Trajectory({ summary, rules, at }) {
  const gate = html`
    <${Measure}
      of="gate"
      value=${gateOf(summary)}
      tone=${{ YIELD: "critical", PAUSE: "warning" }[summary.gate]}
    />
  `;
  if (!summary.belief_coverage)
    return html`<${Card} title="Trajectory" note="Not measured: no turn gave a confidence.">${gate}<//>`;
  const peak = (value, format = decimal) => value != null && `peak ${format(value)}`;
  return html`
    <${Card} title="Trajectory" note=${rules && `Latest values. The closure rule is ${rules.closure_rule}.`}>
      ${gate}
      <${Measure} of="dynamics" value=${word(summary.dynamics)} />
      <${Measure} of="basin_state" value=${word(summary.basin_state)} />
      <${Measure} of="basin_strength" value=${word(summary.basin_strength)} />
      <${Measure} of="basin_depth" value=${decimal(summary.basin_depth)} />
      <${Measure} of="basin_score" value=${decimal(summary.basin_score)} />
      <${Measure}
        of="lock_in"
        value=${signed(summary.lock_in)}
        note=${`longest streak ${count(summary.lock_in_streak_max)}`}
      />
      <${Measure} of="lock_in_onset_turn" value=${at(summary.lock_in_onset_turn)} />
      <${Measure}
        of="cycle_reinforcement"
        value=${decimal(summary.cycle_reinforcement)}
        note=${peak(summary.cycle_reinforcement_peak)}
      />
      <${Measure} of="tsi" value=${decimal(summary.tsi)} note=${peak(summary.tsi_peak)} />
      <${Measure}
        of="decision_error"
        value=${percent(summary.decision_error)}
        note=${peak(summary.decision_error_peak, percent)}
      />
      <${Measure} of="amplification_slope" value=${signed(summary.amplification_slope)} />
    <//>
  `;
}

function Contract({ summary, rules, at }) {
  const checked = summary.scc != null;
  const terms = rules && `The contract is ${rules.contract}, and the objective ${rules.objective}.`;
  const rate = (name) =>
    html`
    <${Measure}
      of=${name}
      value=${percent(summary[`${name}_rate`])}
      tone=${summary[`${name}_rate`] ? "warning" : ""}
    />
  `;
  return html`
    <${Card}
      title=${html`<${Term} of="contract" />`}
      note=${checked ? terms : "Not measured: no output was held to a contract."}
    >
      <${Measure} of="scc" value=${percent(summary.scc)} />
      ${["pf", "ld", "cv"].map(rate)}
      <${Measure} of="ftf_total" value=${at(summary.ftf_total, summary.objective_failure_rate != null)} />
      <${Measure} of="ftf_parse" value=${at(summary.ftf_parse, checked)} />
      <${Measure} of="ftf_logic" value=${at(summary.ftf_logic, checked)} />
      <${Measure} of="ftf_structural" value=${at(summary.ftf_structural, summary.belief_coverage > 0)} />
    <//>
  `;
}

const CORRIDOR = Object.entries({
  semantic_drift: decimal,
  latency_drift: signed,
  tool_entropy: decimal,
  branching_pressure: count,
  retry_ratio: decimal,
  step_count: count,
});

function Corridor({ summary, rules }) {
  const enforced = rules?.corridor_enforced;
  const note =
    rules &&
    (enforced
      ? "Latest values against the policy's limits."
      : "The policy sets no corridor, so these default limits raise no finding.");
  const unread = summary.status === "unmeasured" && summary.corridor_status === "stable";
  const breached = enforced && summary.corridor_breaches.length > 0;
  const aside = !enforced && summary.corridor_breaches.length > 0 && "if it were enforced";
  return html`
    <${Card}
      title=${html`<${Term} of="corridor" />`}
      note=${note}
    >
      <${Measure}
        of="corridor_status"
        value=${unread ? NONE : word(summary.corridor_status)}
        note=${aside}
        tone=${breached ? "warning" : ""}
      />
      ${enforced && html`<${Measure} of="route" value=${word(summary.route)} />`}
      ${CORRIDOR.map(([field, format]) => {
        const [value, limit] = [summary[field], rules?.limits[field]];
        const over = value != null && limit != null && value > limit;
        const gauge = html`
          ${
            value != null && limit != null && html`<${Gauge} share=${over ? 1 : value / (limit || 1)} />`
          }${format(value)}
        `;
        return html`
          <${Measure}
            of=${field}
            value=${value == null ? NONE : gauge}
            note=${limit != null && `${over ? "over" : "limit"} ${limit}`}
            tone=${over && enforced ? "warning" : ""}
          />
        `;
      })}
    <//>
  `;
}

const Gauge = ({ share }) =>
  html`<span class="gauge" aria-hidden="true"><i style=${{ width: `${Math.max(0, share) * 100}%` }} /></span>`;

const Delivery = ({ summary }) =>
  html`
  <${Card} title="What arrived">
    ${["coverage", "belief_coverage"].map(
      (field) => html`<${Measure} of=${field} value=${percent(summary[field])} />`,
    )}
    ${["gaps", "late", "duplicates", "tool_calls", "tokens"].map(
      (field) => html`<${Measure} of=${field} value=${count(summary[field])} />`,
    )}
    <${Measure} of="cost_usd" value=${dollars(summary.cost_usd)} />
  <//>
`;

export function Risk({ summary: { risk, risk_reasons: reasons } }) {
  if (risk == null) return null;
  const largest = Math.max(...reasons.map(([, weight]) => Math.abs(weight)));
  return html`<${Card} title=${html`<${Term} of="risk" /> ${percent(risk)}`} note="What moved it most, against this system's usual run.">
    ${reasons.map(
      ([text, weight]) => html`<div data-testid="risk-reason">
        <dt><${Sentence} of=${text} /></dt>
        <dd class=${weight > 0 ? "warning" : ""}><${Gauge} share=${Math.abs(weight) / largest} />${weight > 0 ? "raises" : "lowers"}</dd>
      </div>`,
    )}
  <//>`;
}
