// All runs, findings first.
import { ago, count, dateTime, decimal, plural, unreadText } from "./format.js";
import { KINDS, nameOf } from "./glossary.js";
import { useLoaded } from "./loading.js";
import {
  Choice,
  CopyButton,
  Empty,
  isResolved,
  Loading,
  Notices,
  STATUS_NAMES,
  StatusPill,
  Tags,
  useKeys,
  useTitle,
  worstFirst,
} from "./parts.js";
import { listPath, replace, runPath, turnPath } from "./router.js";
import { Term } from "./term.js";
import { html, useEffect, useRef, useState } from "./ui.js";

const PAGE_RUNS = 50;
const REFRESH_MS = 2000;
const TYPING_MS = 150;
const FILTERS = ["q", "status", "system", "kind", "tag", "phase", "experiment", "condition"];

export function RunList({ source, filters }) {
  useTitle("Runs");
  const number = Math.max(1, Number.parseInt(filters.page, 10) || 1);
  const query = Object.fromEntries(
    [...FILTERS, "sort"].filter((key) => filters[key]).map((key) => [key, filters[key]]),
  );
  async function load() {
    const began = performance.now();
    const page = await source.runs({ ...query, limit: PAGE_RUNS, offset: (number - 1) * PAGE_RUNS });
    return { ...page, took: performance.now() - began };
  }
  // A search that is slow for the server is repeated less often.
  const pause = (page) => Math.max(REFRESH_MS, 10 * page.took);
  const { value, stale, error } = useLoaded(source, listPath(filters), load, pause);
  const page = value ?? stale;
  const filtered = FILTERS.some((key) => filters[key]) || number > 1;
  const change = (changes) => replace(listPath({ ...filters, page: null, ...changes }));

  if (value && !value.total && !filtered && value.caught_up) {
    return html`<${Notices} error=${error} notices=${value.notices} /><${FirstTurn} live=${source.live} />`;
  }
  return html`
    <div class="heading"><h1>Runs</h1></div>
    <${Filters} page=${page} filters=${filters} live=${source.live} onChange=${change} />
    <${Notices} error=${error} notices=${page?.notices} />
    ${
      page?.caught_up === false &&
      html`<p class="notice" role="status">Still reading the log: more runs will appear.</p>`
    }
    ${!page && !error && html`<${Loading} />`}
    ${
      page?.runs.length > 0 &&
      html`
        <${Table} runs=${page.runs} busy=${!value} timed=${source.live} filters=${filters} />
        <${Pager} number=${number} total=${page.total} filters=${filters} />
      `
    }
    ${
      filtered &&
      (page ? !page.runs.length : error) &&
      html`<${Empty} title="No run matches"><a href="#/">Clear the filters</a><//>`
    }
  `;
}

function Filters({ page, filters, live, onChange }) {
  const counts = page?.counts ?? {};
  const all = page && counts.alerting + counts.unmeasured + counts.ok;
  const tab = (value, name, total) => [value, html`${name} <span class="tally">${count(total)}</span>`];
  const statuses = [
    tab("", "All", all),
    ...Object.entries(STATUS_NAMES).map(([key, name]) => tab(key, name, counts[key])),
  ];
  const systems = [...new Set([...(page?.systems ?? []), filters.system].filter(Boolean))];
  const select = (key, label, any, options) =>
    html`
    <select
      aria-label=${label}
      value=${filters[key] ?? ""}
      onChange=${(event) => onChange({ [key]: event.target.value })}
    >
      <option value="">${any}</option>
      ${options.map(([value, name]) => html`<option value=${value}>${name}</option>`)}
    </select>
  `;
  return html`
    <div class="filters">
      <${Choice}
        label="Status"
        options=${statuses}
        value=${filters.status ?? ""}
        onChange=${(status) => onChange({ status })}
      />
      <${Search} text=${filters.q ?? ""} onChange=${(q) => onChange({ q })} />
      ${select(
        "system",
        "System",
        "All systems",
        systems.map((name) => [name, name]),
      )}
      ${select(
        "kind",
        "Finding",
        "Any finding",
        Object.keys(KINDS).map((kind) => [kind, nameOf(kind)]),
      )}
      ${
        live &&
        select("phase", "Phase", "Any phase", [
          ["live", "Live"],
          ["ended", "Ended"],
          ["idle", "Idle"],
        ])
      }
      ${filters.tag?.map(
        (tag) => html`<button class="button" aria-label=${`Remove the filter ${tag}`}
        onClick=${() => onChange({ tag: filters.tag.filter((other) => other !== tag) })}><bdi>${tag}</bdi> ×</button>`,
      )}
      ${live && select("sort", "Order", "Findings first", [["recent", "Latest turn first"]])}
    </div>
  `;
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

function Table({ runs, busy, timed, filters }) {
  const table = useRef();
  function move(step) {
    const links = [...table.current.querySelectorAll("a.run-link")];
    links[Math.max(0, links.indexOf(document.activeElement) + step)]?.focus();
  }
  useKeys({ j: () => move(1), k: () => move(-1) });
  return html`<div class="card flush">
    <table class="runs" ref=${table} aria-busy=${busy}>
      <thead>
        <tr>
          <th class="status">Status</th>
          <th class="name">Run</th>
          <th>Finding</th>
          <th class="number turns">Turns</th>
          <th class="number confidence"><${Term} of="confidence" /></th>
          ${timed && html`<th class="number when">Last turn</th>`}
        </tr>
      </thead>
      <tbody>${runs.map((run) => html`<${Row} key=${run.run_id} run=${run} timed=${timed} filters=${filters} />`)}</tbody>
    </table>
  </div>`;
}

const Row = ({ run, timed, filters }) =>
  html`<tr data-testid="run-row">
    <td class="status"><${StatusPill} run=${run} /></td>
    <td class="name">
      <a class="run-link" href=${runPath(run.run_id)} title=${run.run_id}>${run.run_id}</a>
      <small><bdi>${run.system}</bdi> · ${plural(run.agents.length, "agent")}${run.condition && ` · ${run.condition.toUpperCase()}`}</small>
      <${Tags} run=${run} filters=${filters} />
    </td>
    <td class="story"><${Story} run=${run} /></td>
    <td class="number turns">${count(run.turns)}</td>
    <td class="number confidence">${decimal(run.confidence)}</td>
    ${
      timed &&
      html`<td class="number when" title=${dateTime(run.log.updated_at)}>
      ${
        run.log.phase === "live" && html`<span class="pulse" role="img" aria-label="Live" />`
      }${ago(run.log.updated_at)}
    </td>`
    }
  </tr>`;

function Story({ run }) {
  const [worst, ...others] = worstFirst(run.findings);
  if (!worst) {
    if (run.status === "ok") {
      return html`
        <span class="muted">
          No findings${run.anchor_informative === false && "; the anchor's judge is uninformative"}
        </span>
      `;
    }
    return unreadText(run);
  }
  const notes = [
    others.length > 0 && `and ${others.length} more`,
    run.findings.every((finding) => isResolved(run, finding)) && "resolved",
  ];
  return html`<a href=${turnPath(run.run_id, worst.turn)}>${nameOf(worst.kind)} on turn ${worst.turn}</a>
    ${notes.filter(Boolean).map((note) => html`<span class="muted"> · ${note}</span>`)}
    <small title=${worst.message}>${worst.message}</small>`;
}

function Pager({ number, total, filters }) {
  const last = Math.min(total, number * PAGE_RUNS);
  const link = (to, label) =>
    html`
    <a class="button" href=${listPath({ ...filters, page: to > 1 && to })} onClick=${() => scrollTo(0, 0)}>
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
