// What a person can do about a run, and what was done.
import { count, dateTime, plural } from "./format.js";
import { nameOf } from "./glossary.js";
import { useLoaded } from "./loading.js";
import { Name, Sentence } from "./names.js";
import { CopyButton, Loading, Notices } from "./parts.js";
import { runPath } from "./router.js";
import { html, useEffect, useRef, useState } from "./ui.js";
import { useWrite } from "./writing.js";

const VERBS = { acknowledged: "Acknowledge", resolved: "Resolve", false: "Mark false", open: "Reopen" };
const DONE = { acknowledged: "Acknowledged", resolved: "Resolved", false: "Marked false", open: "Reopened" };
const CHANGES_SHOWN = 5;

/** Asks for a line of text before it acts. `send` is given the text. */
function Confirm({ label, hint, verb, send, onClose }) {
  const field = useRef();
  useEffect(() => field.current.focus(), []);
  const write = useWrite("operator", (form) => send(form.get("text").trim()).then(onClose));
  return html`<form class="confirm" onSubmit=${write.submit}>
    <label class="field">
      <span>${label}</span>
      <input ref=${field} name="text" maxlength="1000" autocomplete="off" placeholder="Optional" />
    </label>
    ${hint && html`<small>${hint}</small>`}
    ${write.trouble}
    <div class="buttons">
      <button class="button primary" disabled=${write.busy}>${verb}</button>
      <button type="button" class="button" onClick=${onClose}>Cancel</button>
    </div>
  </form>`;
}

export function Feedback({ source, summary, finding }) {
  const [state, setState] = useState(null);
  if (state) {
    const send = (note) => source.act("feedback", summary, { finding: finding.id, state, note });
    return html`<${Confirm} label="Note" verb=${VERBS[state]} send=${send} onClose=${() => setState(null)} />`;
  }
  const marked = summary.acts.findLast((act) => act.finding === finding.id)?.state ?? "open";
  const offered = {
    open: finding.state === "open" ? ["acknowledged", "resolved", "false"] : ["false"],
    acknowledged: ["resolved", "false", "open"],
    resolved: ["false", "open"],
    false: ["open"],
  };
  return html`<div class="buttons">
    ${offered[marked].map((each) => html`<button class="button" onClick=${() => setState(each)}>${VERBS[each]}</button>`)}
  </div>`;
}

/** The policy lines that would have kept a false loop quiet. */
export function Suggestion({ source, summary, finding }) {
  const { value, error } = useLoaded(source, finding.id, () => source.suggestion(summary, finding.id));
  if (!value) return error ? html`<${Notices} error=${error} />` : html`<${Loading} />`;
  const { suggestion, policy_file: file } = value;
  if (!suggestion)
    return html`<p class="muted">There are no policy lines to offer: today's policy would not raise it, or the run is too large or too old to replay.</p>`;
  const { lines, checked, changed } = suggestion;
  return html`<div class="suggestion" data-testid="suggestion">
    <div class="block">
      <div class="block-head"><h3>These lines would have kept it quiet</h3><${CopyButton} text=${lines} label="Copy" /></div>
      <pre>${lines}</pre>
    </div>
    <p>Merge them into ${file ? html`<code>${file}</code>` : "the workers' policy file"}. They hold once it is saved.</p>
    <p>In ${plural(checked, "recent run")} of this system, they would have changed ${plural(changed.length, "finding")}${changed.length ? ":" : "."}</p>
    <ul>
      ${changed
        .slice(0, CHANGES_SHOWN)
        .map(
          (change) =>
            html`<li><a href=${runPath(change)}><${Name} of=${change.run_id} /></a>: ${changeText(change)}</li>`,
        )}
      ${changed.length > CHANGES_SHOWN && html`<li>and ${count(changed.length - CHANGES_SHOWN)} more</li>`}
    </ul>
  </div>`;
}

function changeText({ change, before, after }) {
  const name = nameOf((before ?? after).kind);
  if (change === "moved") return `${name} on turn ${after.turn}, not ${before.turn}`;
  return `${name} on turn ${(before ?? after).turn} ${change === "gone" ? "goes" : "is new"}`;
}

export const StopForm = ({ source, summary, onClose }) =>
  html`<div class="card">
    <${Confirm} label="Why stop it?" verb="Stop the run" onClose=${onClose}
      hint="This closes the run's gate. An agent stops at its next step only if its client or hook obeys the gate."
      send=${(reason) => source.act("halts", summary, reason ? { reason } : {})} />
  </div>`;

export function Halted({ source, summary }) {
  const write = useWrite("operator", () => source.act("halts", summary, { lift: true }));
  const halt = summary.acts.findLast(({ act }) => act === "halt");
  if (!halt || halt.lift) return null;
  return html`<form class="notice halted" data-testid="halted" onSubmit=${write.submit}>
    <p><b>Told to stop</b> on ${dateTime(halt.at)}${halt.reason && html`: <${Name} of=${halt.reason} />`}</p>
    ${write.trouble}
    ${source.live && html`<button class="button" disabled=${write.busy}>Let it go on</button>`}
  </form>`;
}

export function Outcome({ source, summary }) {
  const write = useWrite("operator", (form) =>
    source.act("outcomes", summary, { success: form.get("success") === "true" }),
  );
  const option = (success, label) =>
    html`<label class="check"><input type="radio" name="success" value=${success} required
      defaultChecked=${summary.outcome === success} /> ${label}</label>`;
  return html`<form key=${summary.outcome} class="confirm" aria-label="Outcome" onSubmit=${write.submit}>
    <div class="buttons">
      ${option(true, "It succeeded")}${option(false, "It failed")}
      <button class="button" disabled=${write.busy}>Set outcome</button>
    </div>
    ${write.trouble}
    ${write.locked && html`<small>The write token will do as well.</small>`}
  </form>`;
}

function actText(act, findings) {
  if (act.act === "outcome") return `Outcome: it ${act.success ? "succeeded" : "failed"}`;
  if (act.act === "halt") return act.lift ? "Allowed to go on" : "Told to stop";
  const finding = findings.find(({ id }) => id === act.finding);
  return `${DONE[act.state]}: ${finding ? `${nameOf(finding.kind)} on turn ${finding.turn}` : "a finding"}`;
}

export const History = ({ summary }) =>
  html`<ol class="history" data-testid="history">
    ${summary.acts.map(
      (act) => html`<li>
        <b>${actText(act, summary.findings)}</b> <small>${dateTime(act.at)}</small>
        ${(act.note || act.reason) && html`<p><${Sentence} of=${act.note || act.reason} /></p>`}
      </li>`,
    )}
  </ol>`;
