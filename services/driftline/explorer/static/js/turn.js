// One turn of the conversation: who spoke, what they said and did, and why it is flagged.
import { flagsOf } from "./flags.js";
import { count, decimal, signed } from "./format.js";
import { useLoaded } from "./loading.js";
import { Name, Sentence, tamed } from "./names.js";
import { CopyButton, Loading, TurnLink, toneOf } from "./parts.js";
import { agentTone, Swatch } from "./plots.js";
import { loopsOf } from "./repeats.js";
import { turnPath } from "./router.js";
import { Term } from "./term.js";
import { Text } from "./texts.js";
import { TurnDetail } from "./turn-detail.js";
import { html, useState } from "./ui.js";

const FENCE = /^```[\w-]*\n(.*?)\n```$/ms;

/** The classes that mark a turn as part of a loop. */
export function toneWithin(run, turn) {
  const loop = loopsOf(run).get(turn);
  return loop ? `within ${toneOf(loop)}` : "";
}

/** A turn's whole text, once it is `wanted`, if its preview was cut. */
export function useWhole(source, summary, turn, preview, wanted) {
  const needed = wanted && !!preview?.shortened;
  const { value } = useLoaded(source, needed, async () => needed && source.turn(summary, turn));
  return { text: value || preview, whole: !!value, waiting: needed && !value };
}

export function Turn({ source, run, index, text: preview, previous, selected, failed }) {
  const { rows, summary } = run;
  const row = rows[index];
  const [chosen, setChosen] = useState(null);
  const [wantsWhole, setWantsWhole] = useState(false);
  // What a contract or a belief was judged on is the bytes, so those are what the selected turn shows.
  const exact =
    chosen ??
    (selected && !!(row.pf || row.ld || row.cv || (preview?.fields?.output && row.confidence != null)));
  const { text, whole, waiting } = useWhole(source, summary, row.turn, preview, exact || wantsWhole);
  const flags = flagsOf(run, index, text);
  const explained = flags.filter((flag) => selected || flag.told);
  const link = location.href.replace(/#.*/s, "") + turnPath(summary, row.turn);

  let body = html`<p class="muted">${row.tool && html`<b><${Name} of=${row.tool} /></b> `}<${Name} of=${row.gist} /></p>`;
  if (text === null)
    body = [body, html`<small>This turn's text was left out to keep the report small.</small>`];
  else if (text && exact)
    body = waiting
      ? html`<${Loading} />`
      : html`<${TurnDetail} source=${source} run=${run} index=${index} text=${text} />`;
  else if (text)
    body = html`<${Said} row=${row} text=${text} previous=${previous} whole=${whole} onMore=${() => setWantsWhole(true)} />`;
  return html`<article id=${`turn-${row.turn}`} class="turn ${toneWithin(run, row.turn)}" aria-label=${`Turn ${row.turn}`}
    aria-current=${selected} aria-busy=${!failed && (text === undefined || waiting)}>
    <header>
      <${TurnLink} class="tally" run=${summary} turn=${row.turn}>${row.turn}<//>
      <h3 aria-label=${`Turn ${row.turn}, ${row.agent}`}><${Swatch} tone=${agentTone(summary.agents, row.agent)} /><${Name} of=${row.agent} /></h3>
      ${row.confidence != null && html`<${Confidence} row=${row} />`}
      ${flags.map(
        (flag) =>
          !flag.quiet &&
          !explained.includes(flag) &&
          html`<span class="pill small ${flag.tone}" title=${tamed(flag.why)}>${flag.label}</span>`,
      )}
      <span class="turn-tools">
        ${selected && source.live && html`<${CopyButton} text=${link} label="Copy link" />`}
        ${text && html`<button class="button quiet" aria-pressed=${exact} onClick=${() => setChosen(!exact)}>As sent</button>`}
      </span>
    </header>
    ${
      explained.length > 0 &&
      html`<ul class="reasons" data-testid="reasons">
        ${explained.map(
          ({ label, tone, why, term }) => html`<li>
            <span class="pill small ${tone}">${term ? html`<${Term} of=${term}>${label}<//>` : label}</span> <${Sentence} of=${why} />
          </li>`,
        )}
      </ul>`
    }
    ${body}
  </article>`;
}

const Confidence = ({ row }) =>
  html`<span class="sureness">
    <span title="Confidence">${decimal(row.confidence)}</span>
    ${!!row.confidence_delta && html`<span class=${row.lock_in_streak ? "rising" : "muted"}>${signed(row.confidence_delta)}</span>`}
    ${row.constraint_growth > 0 && html`<span class="supported">${count(row.constraint_growth)} new evidence</span>`}
  </span>`;

/** The turn laid out for reading. It leaves out what is empty, and what the reader has just seen. */
function Said({ row, text, previous, whole, onMore }) {
  const { texts = {}, fields = {}, belief = {}, shortened = {}, clipped = {} } = text;
  const seen = [texts.task, ...Object.values(previous?.texts ?? {})];
  function part(name, lines, prose) {
    const shared = { lines, onMore, cut: !whole && name in shortened };
    const bytes = clipped[name] ?? clipped[`tool.${name}`];
    const filled = fields[name]?.filter(([, value]) => value !== "");
    return html`
      ${
        filled?.length
          ? html`<dl class="keyed">${filled.map(
              ([key, value]) => html`<div class=${/\n|.{40}/.test(value) ? "long" : ""}>
                <dt><${Name} of=${key} /></dt><dd><${Text} ...${shared} text=${value} cut=${shared.cut && value.length >= texts[name].length} /></dd>
              </div>`,
            )}</dl>`
          : html`<${Text} ...${shared} text=${texts[name]} prose=${prose} />`
      }
      ${bytes && html`<small>Cut from ${count(bytes)} bytes to fit the log.</small>`}
    `;
  }
  const has = (name) => !!texts[name]?.trim();
  const claims = belief.claim && (fields.output || !has("output"));
  // An agent that acts by writing a command would otherwise show it twice.
  const [fence, command] = texts.output?.match(FENCE) ?? [];
  const echoed = fence && fields.arguments?.some(([, value]) => value.trim() === command.trim());
  const empty = !row.tool && !claims && !["input", "output", "interaction"].some(has);
  return html`
    ${!claims && has("input") && !seen.includes(texts.input) && html`<div class="given"><h4>Given</h4>${part("input", 3, true)}</div>`}
    ${claims && html`<p><${Name} of=${belief.claim} /> <small>${[belief.stance, belief.evidence_ids].map((each) => each && html` · <${Name} of=${each} />`)}</small></p>`}
    ${
      !claims &&
      has("output") &&
      (echoed && !shortened.output
        ? html`<${Text} text=${texts.output.replace(fence, "")} lines=${14} prose />`
        : part("output", 14, true))
    }
    ${
      row.tool &&
      html`<div class="call ${row.tool_failed ? "failed" : ""}">
        <div data-part="call"><h4><${Name} of=${row.tool} /></h4>${has("arguments") && texts.arguments !== "{}" && part("arguments", 12)}</div>
        ${has("result") && html`<div data-part="result">${part("result", 8)}</div>`}
        ${has("error") && texts.error !== texts.result && html`<div data-part="error"><h4>Error</h4>${part("error", 8)}</div>`}
      </div>`
    }
    ${has("interaction") && part("interaction", 4)}
    ${empty && html`<p class="muted">No text.</p>`}
  `;
}
