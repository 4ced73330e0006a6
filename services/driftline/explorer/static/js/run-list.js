// All runs, findings first.
import { ago, count, dateTime, decimal, dollars, percent, plural, sentence, signName } from "./format.js";
import { KINDS, nameOf } from "./glossary.js";
import { usePolled } from "./loading.js";
import { Name, Sentence } from "./names.js";
import {
  Choice,
  CopyButton,
  Empty,
  Loading,
  Notices,
  QuietPill,
  Select,
  STANDINGS,
  StatusPill,
  SystemSelect,
  Tags,
  useKeys,
  useTitle,
} from "./parts.js";
import { listPath, replace, runPath, turnPath } from "./router.js";
import { Term } from "./term.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./ui.js";

const PAGE_RUNS = 50;
const MAX_PAGE = 1e9;
const TYPING_MS = 150;
const FILTERS = [
  "q",
  "standing",
  "status",
  "system",
  "kind",
  "tag",
  "phase",
  "experiment",
  "condition",
  "cause",
];
const RARE_STANDINGS = ["acknowledged", "resolved", "false"];
const MENUS = {
  kind: ["Finding", [["", "Any finding"], ...Object.keys(KINDS).map((kind) => [kind, nameOf(kind)])]],
  phase: [
    "Phase",
    [
      ["", "Any phase"],
      ["live", "Live"],
      ["ended", "Ended"],
      ["idle", "Idle"],
    ],
  ],
  sort: [
    "Order",
    [
      ["", "Findings first"],
      ["recent", "Latest turn first"],
      ["risk", "Highest risk first"],
    ],
  ],
};
// A report knows nothing of time.
const REPORT_MENUS = {
  kind: MENUS.kind,
  sort: ["Order", MENUS.sort[1].filter(([order]) => order !== "recent")],
};
// Each is shown if a run on the page has it.
const COLUMNS = { confidence: decimal, cost_usd: dollars, risk: percent };

/** The list as it was when a run was last opened from it. */
let left = null;

export function RunList({ source, filters }) {
  useTitle("Runs");
  const path = listPath(filters);
  const number = Math.min(MAX_PAGE, Math.max(1, Number.parseInt(filters.page, 10) || 1));
  const query = Object.fromEntries(
    [...FILTERS, "sort"].filter((key) => filters[key]).map((key) => [key, filters[key]]),
  );
  const load = () => source.runs({ ...query, limit: PAGE_RUNS, offset: (number - 1) * PAGE_RUNS });
  const { value, stale, error } = usePolled(source, path, load);
  const [returned] = useState(left?.path === path && left);
  useLayoutEffect(() => {
    if (!returned) return;
    document.querySelector(`.runs a[href="${CSS.escape(returned.link)}"]`)?.focus({ preventScroll: true });
    scrollTo(0, returned.top);
  }, []);
  const refused = error?.status === 400;
  const page = refused ? null : (value ?? stale ?? (returned ? returned.page : null));
  const filtered = FILTERS.some((key) => filters[key]) || number > 1;
  const change = (changes) => replace(listPath({ ...filters, page: null, ...changes }));
  function leave({ target }) {
    const link = target.closest("a")?.getAttribute("href");
    if (link) left = { path, page, link, top: scrollY };
  }

  if (value && !value.total && !filtered && value.caught_up) {
    return html`<${Notices} error=${error} outdated=${value.outdated} /><${FirstTurn} live=${source.live} />`;
  }
  return html`
    <div class="heading"><h1>Runs</h1></div>
    <${Filters} page=${page} filters=${filters} live=${source.live} onChange=${change} />
    <${Notices} error=${refused ? null : error} outdated=${page?.outdated} />
    ${page?.caught_up === false && html`<p class="notice" role="status">Still reading the log: more runs will appear.</p>`}
    ${!page && !error && html`<${Loading} />`}
    ${
      page?.runs.length > 0 &&
      html`
        <${Table} runs=${page.runs} busy=${!value} timed=${source.live} filters=${filters} onClick=${leave} />
        <${Pager} number=${number} total=${page.total} filters=${filters} />
      `
    }
    ${
      refused &&
      html`<${Empty} title="The list has no such filter">
        <p class="muted"><${Sentence} of=${error.message} /></p><a href="#/">Clear the filters</a>
      <//>`
    }
    ${filtered && value?.runs.length === 0 && html`<${NoRuns} number=${number} total=${value.total} filters=${filters} />`}
  `;
}

function NoRuns({ number, total, filters }) {
  if (!total) return html`<${Empty} title="No run matches"><a href="#/">Clear the filters</a><//>`;
  const last = Math.ceil(total / PAGE_RUNS);
  return html`<${Empty} title=${`There is no page ${count(number)}`}>
    <a href=${listPath({ ...filters, page: last > 1 && last })}>Go to the last, page ${count(last)}</a>
  <//>`;
}

function Filters({ page, filters, live, onChange }) {
  const counts = page?.standings ?? {};
  const all = page && Object.values(counts).reduce((sum, each) => sum + each, 0);
  const tab = (value, name, total) => [value, html`${name} <span class="tally">${count(total)}</span>`];
  const tabs = Object.entries(STANDINGS)
    .filter(([key]) => !RARE_STANDINGS.includes(key) || counts[key] || key === filters.standing)
    .map(([key, name]) => tab(key, name, page && (counts[key] ?? 0)));
  const menus = Object.entries(live ? MENUS : REPORT_MENUS);
  // Whatever no control shows is a button that removes it, so that no filter is ever hidden.
  const offered = {
    standing: tabs,
    ...Object.fromEntries(menus.map(([key, [, options]]) => [key, options])),
  };
  const loose = FILTERS.filter(
    (key) =>
      filters[key] &&
      !["q", "system", "tag"].includes(key) &&
      !offered[key]?.some(([value]) => value === filters[key]),
  );
  const chip = (text, changes) =>
    html`<button class="button chip" aria-label=${`Remove the filter ${text}`} onClick=${() => onChange(changes)}><${Name} of=${text} /> ×</button>`;
  return html`<div class="filters">
    <${Choice} label="Status" options=${[tab("", "All", all), ...tabs]} value=${filters.standing ?? (filters.status ? null : "")}
      onChange=${(standing) => onChange({ standing, status: null })} />
    <${Search} text=${filters.q ?? ""} onChange=${(q) => onChange({ q })} />
    <${SystemSelect} systems=${page?.systems} value=${filters.system} onChange=${(system) => onChange({ system })} />
    ${menus.map(
      ([key, [label, options]]) =>
        html`<${Select} label=${label} options=${options} value=${options.find(([own]) => own === filters[key])?.[0]}
          onChange=${(value) => onChange({ [key]: value })} />`,
    )}
    ${loose.map((key) => chip(key === "cause" ? "one cause" : `${key} ${filters[key]}`, { [key]: null }))}
    ${(filters.tag ?? []).map((tag) => chip(tag, { tag: filters.tag.filter((other) => other !== tag) }))}
  </div>`;
}

function Search({ text, onChange }) {
  const [typed, setTyped] = useState(text);
  const [field, latest] = [useRef(), useRef()];
  latest.current = onChange;
  useEffect(() => {
    if (document.activeElement !== field.current || !text) setTyped(text);
  }, [text]);
  useEffect(() => {
    const timer = typed !== text && setTimeout(() => latest.current(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useKeys({ "/": () => field.current.focus() });
  return html`
    <input
      ref=${field}
      type="search"
      aria-label="Search runs"
      maxlength="1000"
      placeholder="Search runs, agents and findings"
      value=${typed}
      onInput=${(event) => setTyped(event.target.value)}
    />
  `;
}

function Table({ runs, busy, timed, filters, onClick }) {
  const table = useRef();
  function move(step) {
    const links = [...table.current.querySelectorAll("a.run-link")];
    const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
    links[Math.max(0, at + step)]?.focus();
  }
  useKeys({ j: () => move(1), k: () => move(-1) });
  const columns = Object.entries(COLUMNS).filter(([field]) => runs.some((run) => run[field] != null));
  return html`<div class="card flush">
    <table class="runs" ref=${table} aria-busy=${busy} onClick=${onClick}>
      <thead>
        <tr>
          <th class="status">Status</th>
          <th class="name">Run</th>
          <th>Finding</th>
          <th class="number figure">Turns</th>
          ${columns.map(([field]) => html`<th class="number figure"><${Term} of=${field} /></th>`)}
          ${timed && html`<th class="number when">Last turn</th>`}
        </tr>
      </thead>
      <tbody>${runs.map((run) => html`<${Row} key=${runPath(run)} run=${run} columns=${columns} timed=${timed} filters=${filters} />`)}</tbody>
    </table>
  </div>`;
}

function Row({ run, columns, timed, filters }) {
  const facts = [
    plural(run.agents.length, "agent"),
    run.condition?.toUpperCase(),
    run.outcome != null && (run.outcome ? "succeeded" : "failed"),
    run.life && "an earlier run of this id",
  ];
  return html`<tr data-testid="run-row">
    <td class="status"><${StatusPill} run=${run} />${run.findings.length > 0 && html` <${QuietPill} run=${run} />`}</td>
    <td class="name">
      <a class="run-link" href=${runPath(run)}><${Name} of=${run.run_id} /></a>
      <small><${Name} of=${run.system} /> · ${facts.filter(Boolean).join(" · ")}</small>
      <${Tags} run=${run} filters=${filters} />
    </td>
    <td class="story"><${Story} run=${run} /></td>
    <td class="number figure">${count(run.turns)}</td>
    ${columns.map(([field, format]) => html`<td class="number figure ${field}">${format(run[field])}</td>`)}
    ${
      timed &&
      html`<td class="number when" title=${dateTime(run.log.updated_at)}>
        ${run.log.phase === "live" && html`<span class="pulse" role="img" aria-label="Live" />`}${ago(run.log.updated_at)}
      </td>`
    }
  </tr>`;
}

/** The one thing most worth knowing of a run. */
function Story({ run }) {
  const [[finding], [sign], [blind], [doubt]] = [run.findings, run.signs, run.blind, run.doubts];
  const tell = (title, others, message) =>
    html`${title}${others.length > 1 && html`<span class="muted"> · and ${others.length - 1} more</span>`}
      <small><${Sentence} of=${message} /></small>`;
  const link = (name, turn) => html`<a href=${turnPath(run, turn)}>${name} on turn ${turn}</a>`;
  if (finding) {
    const extent =
      finding.last_turn > finding.turn &&
      html`<span class="muted"> · went on to turn ${finding.last_turn}</span>`;
    return tell([link(nameOf(finding.kind), finding.turn), extent], run.findings, finding.message);
  }
  if (blind) return tell(sentence(blind.message), run.blind, sentence(blind.cure));
  if (doubt) return tell(doubt.title, run.doubts, doubt.message);
  if (sign)
    return tell(link(`Sign: ${signName(sign.name).toLowerCase()}`, sign.turn), run.signs, sign.message);
  return html`<span class="muted">No findings</span>`;
}

function Pager({ number, total, filters }) {
  const last = Math.min(total, number * PAGE_RUNS);
  const link = (to, label) =>
    html`
    <a class="button" href=${listPath({ ...filters, page: to > 1 && to })}>
      ${label}
    </a>
  `;
  return html`<nav class="pager" aria-label="Pages">
    <span class="muted">${count((number - 1) * PAGE_RUNS + 1)} to ${count(last)} of ${plural(total, "run")}</span>
    ${number > 1 && link(number - 1, "Previous")} ${last < total && link(number + 1, "Next")}
  </nav>`;
}

function FirstTurn({ live }) {
  if (!live) return html`<${Empty} title="This report has no runs" />`;
  const turn = {
    run_id: "first-run",
    agent: "planner",
    belief: { claim: "The cache is the cause", confidence: 0.6, evidence_ids: ["log-1"] },
  };
  const command = [
    `curl '${new URL("v1/turns", location.href).href.replaceAll("'", "%27")}'`,
    "-H 'Content-Type: application/json'",
    `-d '${JSON.stringify(turn)}'`,
  ].join(" \\\n  ");
  return html`<section class="card form welcome">
    <h1>No runs yet</h1>
    <p class="muted">Send one turn, and its run appears here. Only <code>run_id</code> and <code>agent</code> are required.</p>
    <div class="block">
      <div class="block-head"><span>From a terminal</span><${CopyButton} text=${command} label="Copy" /></div>
      <pre data-testid="first-turn">${command}</pre>
    </div>
    <p class="muted">
      If the gateway runs apart or has a write token, use its address and add an <code>Authorization: Bearer</code> header.
      OpenTelemetry spans go to <code>/v1/traces</code>.
    </p>
    <a class="button primary" href="#/lab">Or watch a scripted run drift</a>
  </section>`;
}
