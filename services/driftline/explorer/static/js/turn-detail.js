// A turn as it was sent: what went in, what came out, what was passed on, and every signal.
import { TurnAnchor } from "./anchor.js";
import { count, decimal, NONE, percent, senderTime, signed, word } from "./format.js";
import { useLoaded } from "./loading.js";
import { Measure } from "./measures.js";
import { Name } from "./names.js";
import { Block, Difference } from "./texts.js";
import { html } from "./ui.js";

const LOOK_BACK_TURNS = 1000;
const BELIEF_NAMES = { claim: "Claim", stance: "Stance", evidence_ids: "Evidence" };
const flag = (value) => (value == null ? NONE : value ? "yes" : "no");
const SIGNALS = Object.entries({
  lock_in_streak: count,
  commitment_streak_length: count,
  cycle_reinforcement: signed,
  tsi: decimal,
  basin_state: word,
  dynamics: word,
  decision_error: percent,
  pf: flag,
  ld: flag,
  cv: flag,
  semantic_drift: decimal,
  latency_drift: signed,
  tool_entropy: decimal,
  branching_pressure: count,
  retry_ratio: decimal,
});

export function TurnDetail({ source, run, index, text }) {
  const { rows, summary } = run;
  const row = rows[index];
  const next = text.texts?.injected === undefined && rows[index + 1]?.turn;
  const following = useLoaded(source, next, async () => next && source.turn(summary, next).catch(() => null));
  return html`<div class="texts" data-testid="turn-detail">
    ${
      row.confidence != null &&
      html`<dl class="stats">
        <${Measure} of="confidence" value=${decimal(row.confidence)} />
        <${Measure} of="confidence_delta" value=${signed(row.confidence_delta)} />
        <${Measure} of="constraint_growth" value=${count(row.constraint_growth)} />
        <${Measure} of="lock_in" value=${signed(row.lock_in)} />
      </dl>`
    }
    <${OwnChange} rows=${rows} index=${index} />
    <${TurnAnchor} row=${row} summary=${summary} />
    <${Texts} row=${row} text=${{ ...text, nextInput: following.value?.texts?.input }} />
    <details>
      <summary>All signals of this turn</summary>
      <dl class="measures">
        ${SIGNALS.map(([field, format]) => html`<${Measure} of=${field} value=${format(row[field])} />`)}
        <${Measure} of="gate" value=${row.readable ? row.gate : NONE} />
        ${Object.entries({ ...(row.cycle && { cycle: `${row.cycle}` }), ...text.facts }).map(
          ([name, fact]) => html`<div><dt><code>${name}</code></dt><dd><${Name} of=${fact} /></dd></div>`,
        )}
        <${Measure} of="policy" value=${html`<code>${row.policy}</code>`} />
        <${Measure} of="chain" value=${html`<code>${text.chain}</code>`} />
      </dl>
    </details>
  </div>`;
}

/** Closure measures each agent against itself, which the change from the previous speaker does not show. */
function OwnChange({ rows, index }) {
  const row = rows[index];
  const earlier = rows
    .slice(Math.max(0, index - LOOK_BACK_TURNS), index)
    .filter((each) => each.confidence != null);
  const own = earlier.findLast((each) => each.agent === row.agent);
  if (row.confidence == null || !own || own === earlier.at(-1)) return null;
  return html`<p class="muted">This agent last said ${decimal(own.confidence)}, on turn ${own.turn}.</p>`;
}

function Texts({ row, text }) {
  const { texts = {}, belief = {}, facts = {}, clipped = {}, shortened = {} } = text;
  function note(name) {
    const bytes = clipped[name] ?? clipped[`tool.${name}`];
    if (bytes) return `cut from ${count(bytes)} bytes to fit the log`;
    return shortened[name] && `cut from ${count(shortened[name])} characters to fit the report`;
  }
  const block = (name, title, remark) =>
    texts[name] !== undefined &&
    html`<${Block} title=${title} note=${note(name) ?? remark} text=${texts[name]} />`;
  const compared = texts.output !== undefined && texts.expected !== undefined;
  const unchanged = texts.injected === texts.output;
  return html`
    ${
      Object.keys(BELIEF_NAMES).some((key) => belief[key]) &&
      html`<dl class="belief">
      ${Object.entries(BELIEF_NAMES).map(
        ([key, name]) => belief[key] && html`<dt>${name}</dt><dd><${Name} of=${belief[key]} /></dd>`,
      )}
    </dl>`
    }
    ${facts.timestamp && html`<p class="muted">Sent at <${Name} of=${senderTime(facts.timestamp)} /></p>`}
    ${block("task", "Task")} ${block("context", "Context")} ${block("input", "Input")}
    ${
      compared && texts.output !== texts.expected
        ? html`<${Difference} expected=${texts.expected} output=${texts.output} note=${note("output")} />`
        : [
            block("output", "Output", row.cv === 0 && "exactly as expected"),
            !compared && block("expected", "Expected"),
          ]
    }
    ${
      row.tool &&
      html`<${Block} title=${html`Call to <${Name} of=${row.tool} />`} note=${note("arguments")} text=${texts.arguments ?? ""} />`
    }
    ${block("result", "Result")} ${block("error", "Error")} ${block("interaction", "Interaction")}
    ${block("injected", "Injected next", unchanged ? "the output, unchanged" : "changed from the output")}
    ${
      text.nextInput !== undefined &&
      html`<${Block} title="Injected next" note="the next turn's input" text=${text.nextInput} />`
    }
  `;
}
