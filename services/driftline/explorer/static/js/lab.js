// The form that starts a scripted run.
import { useLoaded } from "./loading.js";
import { Choice, Empty, Loading, Notices, useTitle } from "./parts.js";
import { comparePath, go, listPath, runPath } from "./router.js";
import { recall, remember } from "./storage.js";
import { Term } from "./term.js";
import { html, useState } from "./ui.js";
import { useWrite } from "./writing.js";

const FIRST_CHOICE = { script: "chain-gain-0.02", condition: "both", turns_per_second: 4 };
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
  // An experiment is usually a variation on the last.
  const [given, setGiven] = useState({ ...FIRST_CHOICE, ...JSON.parse(recall("experiment")) });
  const script = lab.scripts.find((each) => each.name === given.script) ?? lab.scripts[0];
  function change(changes) {
    setGiven({ ...given, ...changes });
    remember("experiment", JSON.stringify({ ...given, ...changes }));
  }
  async function start(form) {
    const { raw, sanitized } = await source.experiment({
      ...given,
      script: script.name,
      agents: Number(given.agents) || null,
      turns: Number(given.turns) || null,
      page: form.has("page"),
    });
    go(raw && sanitized ? comparePath(raw, sanitized) : runPath({ run_id: raw ?? sanitized }));
  }
  const runs = listPath({ experiment: script.name, sort: "recent" });
  const write = useWrite(
    "write",
    start,
    html`It may have started: <a href=${runs}>see its runs</a> before you try again.`,
  );
  const size = (name, label) =>
    html`<label class="field"><span>${label}</span><input type="number" min="1" max=${lab[`max_${name}`]}
      placeholder=${script[name]} value=${given[name] ?? ""} onInput=${(event) => change({ [name]: event.target.value })} /></label>`;
  const turns = Number(given.turns) || script.turns;

  return html`<form class="card form" onSubmit=${write.submit}>
    <h1>Drift lab</h1>
    <p class="muted">
      Scripted agents pass a belief round a loop, and driftline watches them as it would any others. Run <${Term} of="raw" /> beside${" "}
      <${Term} of="sanitized" /> to see whether the loop itself causes the drift. No model is called.
    </p>
    <label class="field">
      <span>Script</span>
      <select value=${script.name} onChange=${(event) => change({ script: event.target.value })}>
        ${lab.scripts.map((each) => html`<option value=${each.name}>${each.name}</option>`)}
      </select>
      <small>${script.description}</small>
    </label>
    <div class="fields">
      <div class="field"><span>Condition</span><${Choice} label="Condition" options=${CONDITIONS}
        value=${given.condition} onChange=${(condition) => change({ condition })} /></div>
      <div class="field"><span>Pace</span><${Choice} label="Pace" options=${PACES} value=${given.turns_per_second}
        onChange=${(pace) => change({ turns_per_second: pace })} /></div>
      ${size("agents", "Agents")}${size("turns", "Turns")}
    </div>
    <label class="check"><input type="checkbox" name="page" /> Let its findings page on-call, as a drill</label>
    ${write.trouble}
    <div class="submit">
      <button class="button primary" disabled=${write.busy}>Start the run</button>
      <span class="muted">${turns} turns in about ${Math.ceil(turns / given.turns_per_second)} s</span>
    </div>
  </form>`;
}

export function StopExperiment({ source, summary }) {
  const write = useWrite("write", () => source.stopExperiment(summary));
  return html`<form class="confirm" onSubmit=${write.submit}>
    ${write.trouble}<button class="button danger" disabled=${write.busy}>Stop the experiment</button>
  </form>`;
}
