// The form that starts a scripted run.
import { useLoaded } from "./loading.js";
import { Choice, Empty, Loading, Notices, useTitle } from "./parts.js";
import { comparePath, go, runPath } from "./router.js";
import { Term } from "./term.js";
import { TokenField, tokens } from "./tokens.js";
import { html, useState } from "./ui.js";

const FIRST_CHOICE = "chain-gain-0.02";
const CONDITIONS = [
  ["both", "Both"],
  ["raw", "RAW"],
  ["sanitized", "SANITIZED"],
];
const PACES = [
  [1, "Slow"],
  [4, "Steady"],
  [40, "Fast"],
];

export function LabPage({ source }) {
  useTitle("Lab");
  const { value: lab, error } = useLoaded(source, "scripts", source.scripts);
  if (lab) return html`<${Form} source=${source} lab=${lab} />`;
  if (error?.status === 404)
    return html`
      <${Empty} title="The lab is off here">
        <p class="muted">This explorer has no write token, so it only reads.</p>
      <//>
    `;
  return error ? html`<${Notices} error=${error} />` : html`<${Loading} />`;
}

function Form({ source, lab }) {
  const [name, setName] = useState(FIRST_CHOICE);
  const [condition, setCondition] = useState("both");
  const [pace, setPace] = useState(4);
  const [attempt, setAttempt] = useState({});
  const script = lab.scripts.find((each) => each.name === name) ?? lab.scripts[0];

  async function submit(event) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    if (form.has("token")) tokens.set("write", form.get("token").trim());
    setAttempt({ ...attempt, busy: true });
    try {
      const { raw, sanitized } = await source.experiment({
        script: script.name,
        condition,
        agents: Number(form.get("agents")) || null,
        turns_per_second: pace,
        page: form.has("page"),
      });
      go(raw && sanitized ? comparePath(raw, sanitized) : runPath(raw ?? sanitized));
    } catch (error) {
      const locked = error.status === 401 || (error.status === 403 && !!tokens.get("write"));
      const asked = form.has("token")
        ? "The server did not accept that token."
        : "Starting a run needs the write token.";
      setAttempt({ locked, problem: error.status === 401 ? asked : `It did not start: ${error.message}.` });
    }
  }

  return html`<form class="card form" onSubmit=${submit}>
    <h1>Drift lab</h1>
    <p class="muted">
      Scripted agents pass a belief round a loop, and driftline watches them as it would any others. Run <${Term} of="raw" /> beside${" "}
      <${Term} of="sanitized" /> to see whether the loop itself causes the drift. No model is called.
    </p>
    <label class="field">
      <span>Script</span>
      <select value=${script.name} onChange=${(event) => setName(event.target.value)}>
        ${lab.scripts.map((each) => html`<option value=${each.name}>${each.name}</option>`)}
      </select>
      <small>${script.description}</small>
    </label>
    <div class="fields">
      <div class="field"><span>Condition</span><${Choice} label="Condition" options=${CONDITIONS}
        value=${condition} onChange=${setCondition} /></div>
      <div class="field"><span>Pace</span><${Choice} label="Pace" options=${PACES} value=${pace}
        onChange=${setPace} /></div>
      <label class="field"><span>Agents</span><input name="agents" type="number" min="1"
        max=${lab.max_agents} placeholder=${script.agents} /></label>
    </div>
    <label class="check"><input type="checkbox" name="page" /> Let its findings page on-call, as a drill</label>
    ${attempt.problem && html`<p class="notice warning" role="alert">${attempt.problem}</p>`}
    ${attempt.locked && html`<${TokenField} right="write" />`}
    <div class="submit">
      <button class="button primary" disabled=${attempt.busy}>Start the run</button>
      <span class="muted">${script.turns} turns in about ${Math.ceil(script.turns / pace)} s</span>
    </div>
  </form>`;
}
