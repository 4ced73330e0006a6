// Groups of a system's runs, such as releases or days, against a baseline.
import { amount, count, plural, sentence } from "./format.js";
import { KINDS } from "./glossary.js";
import { usePolled } from "./loading.js";
import { Name, Sentence } from "./names.js";
import { Empty, Icon, Loading, Notices, Select, useTitle } from "./parts.js";
import { listPath, pagePath, replace, runPath } from "./router.js";
import { formatOf, intervalOf, Trend, VERDICT_TONES } from "./trend.js";
import { html } from "./ui.js";

const PERIODS = [
  ["", "All runs"],
  ["30", "Last 30 days"],
  ["7", "Last 7 days"],
  ["1", "Last day"],
];
const NOT_TAGS = ["model", "day", "hour"];
const GROUPS_LISTED = 30;

export function FleetPage({ source, filters }) {
  useTitle("Fleet");
  const { by, baseline, days, system } = filters;
  const query = { by, baseline, days, system };
  const { value, stale, error } = usePolled(source, pagePath("fleet", query), () => source.fleet(query));
  const refused = error?.status === 400;
  const fleet = value ?? stale;
  const change = (changes) => replace(pagePath("fleet", { ...filters, group: null, ...changes }));
  const groups = (!refused && fleet?.groups.filter(({ group }) => group !== null)) || [];
  const chosen =
    groups.find(({ group }) => group === filters.group) ??
    groups.findLast((each) => each.regressed.length) ??
    groups.at(-1);
  return html`
    <div class="heading"><h1>Fleet</h1>${value?.behind && html`<span class="muted" role="status">The latest runs are not counted yet.</span>`}</div>
    ${fleet && html`<${Controls} fleet=${fleet} filters=${filters} groups=${groups} onChange=${change} />`}
    <${Notices} error=${refused ? null : error} outdated=${fleet?.outdated} />
    ${fleet?.caught_up === false && html`<p class="notice" role="status">Still reading the log: more runs will count.</p>`}
    ${!value && !error && html`<${Loading} />`}
    ${
      refused &&
      html`<${Empty} title="These runs cannot be compared">
        <p class="muted"><${Sentence} of=${sentence(error.message)} /></p>
        <a href=${pagePath("fleet", { days: 7 })}>Try the last 7 days</a>
      <//>`
    }
    ${
      value &&
      !chosen &&
      html`<${Empty} title=${html`No run here has a <${Name} of=${value.by} />`}>
        <p class="muted">Tag runs, as with <code>send --tag release=v2</code>, or group them another way.</p>
      <//>`
    }
    ${
      value &&
      chosen &&
      html`
        <${Headline} fleet=${value} group=${chosen} />
        <${Trends} groups=${groups} chosen=${chosen} onChoose=${(group) => change({ group })} />
        <${Groups} fleet=${value} chosen=${chosen} onChoose=${(group) => change({ group })} />
      `
    }
  `;
}

function Controls({ fleet, filters, groups, onChange }) {
  const menu = (label, value, options, changes) =>
    html`<${Select} label=${label} value=${value} options=${options} onChange=${(chosen) => onChange(changes(chosen))} />`;
  const systems = [...new Set([...fleet.systems, fleet.system].filter(Boolean))];
  const baselines = [...new Set([...groups.map(({ group }) => group), filters.baseline].filter(Boolean))];
  const periods = PERIODS.some(([days]) => days === (filters.days ?? ""))
    ? PERIODS
    : [...PERIODS, [filters.days, `Last ${filters.days} days`]];
  return html`<div class="filters wide">
    ${menu(
      "System",
      fleet.system,
      systems.map((name) => [name, fleet.worse.includes(name) ? `${name} (worse)` : name]),
      (system) => ({ system, baseline: null }),
    )}
    ${menu(
      "Group by",
      filters.by ?? fleet.by,
      [...new Set([...fleet.keys, filters.by ?? fleet.by])].map((key) => [key, `By ${key}`]),
      (by) => ({ by, baseline: null }),
    )}
    ${menu("Baseline", filters.baseline, [["", "Against the oldest"], ...baselines.map((name) => [name, `Against ${name}`])], (baseline) => ({ baseline, system: fleet.system }))}
    ${menu("Period", filters.days, periods, (days) => ({ days }))}
  </div>`;
}

const findingsFirst = (a, b) => Object.hasOwn(KINDS, b.name) - Object.hasOwn(KINDS, a.name);

function Headline({ fleet, group }) {
  const [own, base] = [group.group, group.baseline ?? "the baseline"].map(
    (name) => html`<${Name} of=${name} />`,
  );
  const title = {
    worse: html`${own} is worse than ${base}`,
    better: html`${own} is better than ${base}`,
    "no clear change": html`${own} shows no clear change from ${base}`,
    "too few runs": html`Too few runs to compare ${own} with ${base}`,
    baseline: html`${own} is the baseline${fleet.groups.length === 1 && ", and there is nothing yet to compare with it"}`,
    "not compared": html`${own} was not compared, as this system has no such baseline`,
  };
  const changed = group.measures.filter(({ verdict }) => verdict === group.verdict && VERDICT_TONES[verdict]);
  const tone = VERDICT_TONES[group.verdict] ?? "";
  return html`<section class="callout headline ${tone}" data-testid="headline">
    ${tone && html`<${Icon} name=${tone} />`}
    <div>
      <h2 class="callout-title">${title[group.verdict]}</h2>
      ${changed.sort(findingsFirst).map((measure) => html`<${Change} measure=${measure} />`)}
    </div>
  </section>`;
}

function Change({ measure }) {
  const format = formatOf(measure);
  const commas = (items) => items.map((item, index) => [index > 0 && ", ", item]);
  const culprits = measure.culprits.map(
    ({ role, name, value, baseline }) =>
      html`${role} <b><${Name} of=${name} /></b> (${amount(value)} a run, from ${amount(baseline)})`,
  );
  const examples = measure.examples.map(
    (run_id) => html`<a href=${runPath({ run_id })}><${Name} of=${run_id} /></a>`,
  );
  return html`<p data-measure=${measure.name}>
    <b>${measure.title}</b> is ${format(measure.value)} (${intervalOf(measure)}), from ${format(measure.baseline)}.
    ${culprits.length > 0 && html` Behind it: ${commas(culprits)}.`}
    ${examples.length > 0 && html` Read ${commas(examples)}.`}
  </p>`;
}

/** The measures that changed come first, and one that is nothing in every group has no plot. */
function Trends({ groups, chosen, onChoose }) {
  const all = new Map(
    groups
      .flatMap((group) => group.measures)
      .sort(findingsFirst)
      .map(({ name, title }) => [name, title]),
  );
  const seriesOf = (name) =>
    groups.map(({ group, measures }) => ({ group, measure: measures.find((each) => each.name === name) }));
  const rank = (name) =>
    ["better", "worse"].indexOf(chosen.measures.find((each) => each.name === name)?.verdict);
  const isFlat = (name) => name !== "success" && seriesOf(name).every(({ measure }) => !measure?.value);
  const names = [...all.keys()].sort((a, b) => rank(b) - rank(a));
  const flat = names.filter(isFlat).map((name) => all.get(name));
  return html`
    <div class="trends">
      ${names
        .filter((name) => !isFlat(name))
        .map(
          (name) =>
            html`<${Trend} key=${name} series=${seriesOf(name)} chosen=${chosen.group} onChoose=${onChoose} />`,
        )}
    </div>
    <p class="muted note">
      A bar is a 95% interval, and the dashed line the baseline. A verdict allows for the number of measures.
      ${flat.length > 0 && ` Nothing in any group: ${flat.join("; ")}.`}
    </p>
  `;
}

function Groups({ fleet: { by, system, groups }, chosen, onChoose }) {
  const listed = groups.filter(
    (each, index) => index >= groups.length - GROUPS_LISTED || each.regressed.length,
  );
  function runs({ group, runs }) {
    const text = plural(runs, "run");
    return group === null || NOT_TAGS.includes(by)
      ? text
      : html`<a href=${listPath({ system, tag: `${by}:${group}` })}>${text}</a>`;
  }
  const name = ({ group }) =>
    group === null
      ? html`<span class="muted">none</span>`
      : html`<button class="rest" aria-pressed=${group === chosen.group} onClick=${() => onChoose(group)}><${Name} of=${group} /></button>`;
  return html`<div class="card flush">
    <table class="groups">
      <thead><tr><th><${Name} of=${by} /></th><th>Runs</th><th>Against the baseline</th></tr></thead>
      <tbody>
        ${listed
          .toReversed()
          .sort((a, b) => (a.group === null) - (b.group === null))
          .map(
            (each) => html`<tr data-testid="group">
            <td>${name(each)}</td>
            <td>${runs(each)}</td>
            <td>
              <span class="pill small ${VERDICT_TONES[each.verdict] ?? ""}">${each.verdict}</span>${" "}
              ${each.measures.flatMap(({ verdict, title }) => (verdict === "worse" ? [title] : [])).join("; ")}
            </td>
          </tr>`,
          )}
        ${listed.length < groups.length && html`<tr><td colspan="3" class="muted">${count(groups.length - listed.length)} older ones are no worse.</td></tr>`}
      </tbody>
    </table>
  </div>`;
}
