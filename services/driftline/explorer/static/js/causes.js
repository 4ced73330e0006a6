// Findings grouped by cause, and how often each kind has proved false.
import { ago, count, dateTime, percent, plural } from "./format.js";
import { nameOf } from "./glossary.js";
import { usePolled } from "./loading.js";
import { Name, Sentence } from "./names.js";
import { Empty, Loading, Notices, SystemSelect, useTitle } from "./parts.js";
import { listPath, pagePath, replace, turnPath } from "./router.js";
import { Term } from "./term.js";
import { html } from "./ui.js";

export function CausesPage({ source, filters }) {
  useTitle("Findings");
  const { system } = filters;
  const { value, stale, error } = usePolled(source, `${system}`, () => source.causes({ system }));
  const found = value ?? stale;
  return html`
    <div class="heading">
      <h1>Findings by cause</h1>
      <${SystemSelect} systems=${found?.systems} value=${system} onChange=${(chosen) => replace(pagePath("findings", { system: chosen }))} />
    </div>
    <${Notices} error=${error} outdated=${found?.outdated} />
    ${!found && !error && html`<${Loading} />`}
    ${found?.total === 0 && html`<${Empty} title="No findings" />`}
    ${
      found?.total > 0 &&
      html`
        <dl class="card stats kinds">${found.kinds.map((kind) => html`<${Kind} ...${kind} />`)}</dl>
        <div class="card flush">
          <table class="runs causes">
            <thead><tr><th class="status">Runs</th><th class="name">Cause</th><th>Latest finding</th><th class="seen">First and last</th></tr></thead>
            <tbody>${found.causes.map((cause) => html`<${Cause} key=${cause.id} cause=${cause} />`)}</tbody>
          </table>
        </div>
        ${found.total > found.causes.length && html`<p class="muted">The first ${found.causes.length} of ${count(found.total)} causes.</p>`}
      `
    }
  `;
}

const Kind = ({ kind, findings, judged, mistaken }) =>
  html`<div data-kind=${kind}>
    <dt><${Term} of=${kind} /></dt>
    <dd>
      ${judged ? `${percent(mistaken / findings)} false` : plural(findings, "finding")}
      <small>${judged ? `${count(mistaken)} of ${plural(findings, "finding")}; ${count(judged)} looked at` : "none looked at yet"}</small>
    </dd>
  </div>`;

function Cause({ cause }) {
  const seen = (label, run) =>
    html`<a href=${turnPath(run, run.turn)} title=${dateTime(run.at)}>${label} ${ago(run.at)}</a>`;
  return html`<tr data-testid="cause">
    <td class="status">
      <b>${plural(cause.runs, "run")}</b>${" "}
      ${cause.open > 0 && html`<span class="pill small ${cause.critical ? "critical" : "warning"}">${count(cause.open)} open</span>`}
    </td>
    <td class="name">
      <a class="run-link" href=${listPath({ system: cause.system, kind: cause.kind, cause: cause.id })}>
        ${nameOf(cause.kind)}${cause.name && html` <${Name} of=${cause.name} />`}${cause.tool && html` on <${Name} of=${cause.tool} />`}
      </a>
      <small><${Name} of=${cause.system} /> · <${Name} of=${cause.agent} /></small>
    </td>
    <td class="story"><small><${Sentence} of=${cause.last.message} /></small></td>
    <td class="seen">${seen("first", cause.first)} ${seen("last", cause.last)}</td>
  </tr>`;
}
