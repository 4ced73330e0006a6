// Small pieces that several pages share.
import { Name, Sentence, tamed } from "./names.js";
import { listPath, replace, turnPath } from "./router.js";
import { Term } from "./term.js";
import { html, useEffect, useRef, useState } from "./ui.js";

const ICONS = {
  critical: "M8 1.75l6.5 11.75h-13zM8 6.25v3.25M8 11.5v.01",
  warning: "M8 1.75a6.25 6.25 0 100 12.5 6.25 6.25 0 000-12.5zM8 4.75v4M8 11v.01",
  ok: "M3.25 8.5l3 3 6.5-7",
  unmeasured: "M8 1.75a6.25 6.25 0 100 12.5 6.25 6.25 0 000-12.5zM3.6 12.4l8.8-8.8",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
  moon: "M13.5 9.5a5.75 5.75 0 01-7-7 5.75 5.75 0 107 7z",
  sun: "M8 5.25a2.75 2.75 0 100 5.5 2.75 2.75 0 000-5.5zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1.1 1.1M11.9 11.9L13 13M3 13l1.1-1.1M11.9 4.1L13 3",
};

export const Icon = ({ name }) =>
  html`<svg class="glyph" viewBox="0 0 16 16" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

/** How a run stands: by its most urgent finding's state, or else by its status. */
export const STANDINGS = {
  open: "Alerting",
  acknowledged: "Acknowledged",
  resolved: "Resolved",
  false: "Marked false",
  unmeasured: "Unmeasured",
  ok: "OK",
};

/** Only an open finding has its severity's colour. */
export const toneOf = (finding) => (finding.state === "open" ? finding.severity : "past");

export function StatusPill({ run }) {
  const [worst] = run.findings;
  const [tone, icon] = worst ? [toneOf(worst), worst.severity] : [run.status, run.status];
  return html`
    <span class="pill ${tone === "ok" && run.doubts.length ? "" : tone}" data-testid="status">
      <${Icon} name=${tone === "ok" && run.doubts.length ? "warning" : icon} />${STANDINGS[run.standing]}
    </span>
  `;
}

export const QuietPill = ({ run }) =>
  run.backfill && html`<span class="pill small quiet"><${Term} of="backfill" /></span>`;

/** Within a run, going to a turn is no new entry in the history. */
export function TurnLink({ run, turn, away, children, ...attributes }) {
  function move(event) {
    if (away || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    replace(turnPath(run, turn));
  }
  return html`<a href=${turnPath(run, turn)} onClick=${move} ...${attributes}>${children}</a>`;
}

export const Select = ({ label, value, options, onChange }) =>
  html`<select aria-label=${label} value=${value ?? ""} onChange=${(event) => onChange(event.target.value)}>
    ${options.map(([own, name]) => html`<option value=${own}>${tamed(name)}</option>`)}
  </select>`;

export function SystemSelect({ systems = [], value, onChange }) {
  const names = [...new Set([...systems, value].filter(Boolean))];
  const options = [["", "All systems"], ...names.map((name) => [name, name])];
  return html`<${Select} label="System" value=${value} options=${options} onChange=${onChange} />`;
}

export const PhasePill = ({ run }) =>
  run.log &&
  html`
    <span class="pill ${run.log.phase}">
      ${{ live: "Live", ended: "Ended", idle: "Idle" }[run.log.phase]}
    </span>
  `;

/** Each opens the list under `filters`, narrowed to that tag. */
export const Tags = ({ run, filters = {} }) =>
  Object.entries(run.tags).map(([key, value]) => {
    const tag = [...new Set([...(filters.tag ?? []), `${key}:${value}`])];
    return html`<a class="pill small tag" href=${listPath({ ...filters, page: null, tag })}><${Name} of=${key} />:<${Name} of=${value} /></a>`;
  });

export const Empty = ({ title, children }) =>
  html`<section class="card empty"><h2>${title}</h2>${children}</section>`;

export const Loading = () => html`<p class="loading" role="status">Loading…</p>`;

/** That the page is out of date stays in view, however far it is scrolled. */
export function Notices({ notices = [], outdated, error }) {
  const cause = error?.message ?? outdated;
  return html`
    ${cause && html`<p class="notice critical outage" role="alert">Not up to date: <${Sentence} of=${cause} />. Trying again.</p>`}
    ${notices.map((text) => html`<p class="notice warning" role="status"><${Sentence} of=${text} /></p>`)}
  `;
}

/** Browsers keep the clipboard from pages that are not served securely, and then there is no button. */
export function CopyButton({ text, label }) {
  const [copied, setCopied] = useState(null);
  if (!navigator.clipboard) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      () => setCopied(null),
    );
  return html`<button class="button quiet" onClick=${copy} onBlur=${() => setCopied(null)}>
    ${copied === text ? "Copied" : label}
  </button>`;
}

/** Buttons of which one is pressed. Each option is `[value, label]`. */
export const Choice = ({ label, options, value, onChange }) =>
  html`<div class="choice" role="group" aria-label=${label}>
    ${options.map(
      ([own, text]) =>
        html`<button type="button" aria-pressed=${own === value} onClick=${() => onChange(own)}>${text}</button>`,
    )}
  </div>`;

export function useTitle(title) {
  useEffect(() => {
    document.title = `${tamed(title)} · driftline`;
  }, [title]);
}

/** `actions` maps a key to what it does. An action that returns false leaves the key to the browser. */
export function useKeys(actions) {
  const latest = useRef();
  latest.current = actions;
  useEffect(() => {
    function pressed(event) {
      const typing = event.target.matches?.("input:not([type=checkbox], [type=radio]), select, textarea");
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const action = latest.current[event.key];
      if (action && action(event) !== false) event.preventDefault();
    }
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, []);
}
