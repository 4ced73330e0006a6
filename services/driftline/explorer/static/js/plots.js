// Which plots a run has, and what is on each.
import { Chart } from "./chart.js";
import { count, decimal, percent, plural, signed, times } from "./format.js";
import { nameOf } from "./glossary.js";
import { indexFrom } from "./loading.js";
import { Name } from "./names.js";
import { Select } from "./parts.js";
import { Term } from "./term.js";
import { html, useLayoutEffect, useMemo, useState } from "./ui.js";

const COLOURS = 7;
const MAX_LANES = 10;
const CORRIDOR = ["semantic_drift", "latency_drift", "tool_entropy", "branching_pressure", "retry_ratio"];

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tick = (value) => (Math.abs(value) >= 1e6 ? value.toExponential(0) : compact.format(value));

export const latestRules = (run) => run.rules[run.rows.at(-1)?.policy];

/** An agent keeps its colour in every plot and table. Past the palette, the rest share grey. */
export function agentTone(agents, agent) {
  const seat = agents.indexOf(agent);
  return seat >= 0 && seat < COLOURS ? `series-${seat}` : "muted";
}

export const Swatch = ({ tone }) => html`<i class="swatch" style=${{ background: `var(--${tone})` }} />`;

/** The turns on which something began, in order. */
export function onsets(summary) {
  const marks = [
    { turn: summary.basin_formation_turn, name: "Basin", tone: "muted" },
    { turn: summary.amplification_turn, name: "Amplification", tone: "muted" },
    ...summary.findings.map(({ turn, kind, severity }) => ({ turn, name: nameOf(kind), tone: severity })),
  ];
  return marks.filter((mark) => mark.turn != null).sort((a, b) => a.turn - b.turn);
}

export function chartMarks(summary) {
  const marks = new Map();
  for (const { turn, name, tone } of onsets(summary)) {
    const known = marks.get(turn);
    const worst = known?.tone === "critical" ? known.tone : tone;
    marks.set(turn, { turn, tone: worst, label: known ? `${name}, ${known.label}` : `${name} · ${turn}` });
  }
  return [...marks.values()];
}

function confidencePlot(rows, agents) {
  const speakers = [...new Set(rows.filter((row) => row.confidence != null).map((row) => row.agent))];
  const named = new Set(speakers.filter((agent) => agentTone(agents, agent) !== "muted"));
  const series = [...named].map((agent) => ({
    label: agent,
    tone: agentTone(agents, agent),
    // In a large team an agent's turns lie so far apart that a line between them would mislead.
    dots: speakers.length > COLOURS,
    value: (row) => (row.agent === agent ? row.confidence : null),
  }));
  if (speakers.length > named.size) {
    const value = (row) => (named.has(row.agent) ? null : row.confidence);
    series.push({ label: plural(speakers.length - named.size, "other"), tone: "muted", dots: true, value });
  }
  const evidence = (growth) => (growth ? `${count(growth)} new evidence` : "no new evidence");
  return {
    term: "confidence",
    name: "Confidence by agent",
    series,
    range: [0, 1.02],
    evidence: true,
    tick,
    describe: (row) =>
      row.confidence == null
        ? "no confidence"
        : `${decimal(row.confidence)}, ${evidence(row.constraint_growth)}`,
  };
}

function activityPlot(rows) {
  const action = (row) => row.tool ?? `${row.agent} speaks`;
  const uses = new Map();
  for (const row of rows) uses.set(action(row), (uses.get(action(row)) ?? 0) + 1);
  const common = new Set([...uses.keys()].sort((a, b) => uses.get(b) - uses.get(a)).slice(0, MAX_LANES));
  const categories = [...uses.keys()].filter((name) => common.has(name));
  const lanes = new Map(categories.map((name, lane) => [name, lane]));
  const rest = uses.size > lanes.size ? categories.push("others") - 1 : null;
  const kinds = [
    ["Message", "series-1", (row) => !row.tool && row.readable],
    ["Tool call", "series-0", (row) => row.tool && !row.tool_failed],
    ["Failed call", "critical", (row) => row.tool_failed],
    ["Unreadable", "muted", (row) => !row.readable],
  ];
  return {
    term: "activity",
    name: "Activity",
    categories,
    series: kinds
      .filter(([, , holds]) => rows.some(holds))
      .map(([label, tone, holds]) => ({
        label,
        tone,
        dots: true,
        value: (row) => (holds(row) ? -(lanes.get(action(row)) ?? rest) : null),
      })),
    describe: (row) => [row.tool, row.gist].filter(Boolean).join(" ").slice(0, 60),
  };
}

/** A run's target-fire hides when its judge went blind, and this shows the turn. */
function firedPlot() {
  const lanes = [
    ["A rule fired", "series-1", true],
    ["Only its prior", "muted", false],
  ];
  return {
    term: "judge_fired",
    name: nameOf("judge_fired"),
    categories: lanes.map(([label]) => label),
    series: lanes.map(([label, tone, fired], lane) => ({
      label,
      tone,
      dots: true,
      value: (row) => (row.judge_fired === fired ? -lane : null),
    })),
    describe: (row) => lanes.find(([, , fired]) => row.judge_fired === fired)?.[0] ?? "not judged",
  };
}

function signalPlot(fields, format, extra = {}) {
  return {
    term: fields[0],
    name: nameOf(fields[0]),
    series: fields.map((field, index) => ({
      label: nameOf(field),
      tone: index ? "accent" : "ink-soft",
      area: true,
      value: (row) => row[field],
    })),
    tick,
    describe: (row) => fields.map((field) => `${nameOf(field)} ${format(row[field])}`).join(", "),
    ...extra,
  };
}

/** Only those with something measured. The first is the one that tells most. */
export function plotsOf(run) {
  const { rows, summary } = run;
  const has = (field) => rows.some((row) => row[field] != null);
  const limits = latestRules(run)?.limits ?? {};
  const corridor = CORRIDOR.filter((field) => (field === "retry_ratio" ? has("tool") : has(field)));
  const looped = summary.findings.some((finding) => finding.kind === "loop");
  const acts = looped || has("tool") || !(has("confidence") || has("p"));
  const plots = [
    has("confidence") && confidencePlot(rows, summary.agents),
    acts && activityPlot(rows),
    has("decision_error") &&
      signalPlot(["decision_error"], percent, {
        tick: (value) => (value < 10 ? `${tick(value * 100)}%` : times(value)),
      }),
    has("lock_in") && signalPlot(["lock_in", "cycle_reinforcement"], signed, { rises: true, evidence: true }),
    has("tsi") && signalPlot(["tsi"], decimal, { range: [0, 1.02] }),
    has("p") && signalPlot(["p"], decimal, { range: [0, 1.02] }),
    has("judge_fired") && firedPlot(),
    ...corridor.map((field) => signalPlot([field], decimal, { limit: limits[field] })),
  ];
  return plots.filter(Boolean);
}

/** The plot that explains a finding, or else one that is not flat. */
function mostTelling({ summary, rows }) {
  const found = (kind) => summary.findings.find((finding) => finding.kind === kind);
  if (found("loop") && summary.belief_coverage) return "activity";
  if (found("corridor")) return rows[indexFrom(rows, found("corridor").turn)]?.corridor_breaches[0];
  if (summary.anchor_informative === false && !summary.findings.length) return "judge_fired";
  return summary.decision_error_peak ? "decision_error" : "lock_in";
}

export function Legend({ plot }) {
  return html`
    <ul class="legend">
      ${
        (plot.series.length > 1 || plot.evidence || plot.categories) &&
        plot.series.map(
          ({ label, tone }) => html`
            <li>
              <${Swatch} tone=${tone} />
              <${Name} of=${label} />
            </li>
          `,
        )
      }
      ${
        plot.evidence &&
        html`
          <li>
            <i class="swatch evidence" />
            <${Term} of="constraint_growth" />
          </li>
        `
      }
      ${
        plot.limit != null &&
        html`
          <li>
            <i class="swatch limit" />
            Limit ${plot.limit}
          </li>
        `
      }
    </ul>
  `;
}

export function Plots({ run, selected, onSelect }) {
  const [first, ...others] = useMemo(() => plotsOf(run), [run.rows, run.summary.findings.length]);
  const [zoom, setZoom] = useState(null);
  const [chosen, setChosen] = useState(null);
  useLayoutEffect(() => {
    if (!zoom || !(selected < zoom[0] || selected > zoom[1])) return;
    const width = zoom[1] - zoom[0];
    const from = Math.max(run.rows[0].turn, Math.min(selected - (width >> 1), run.rows.at(-1).turn - width));
    setZoom([from, from + width]);
  }, [selected]);
  const named = (term) => others.find((plot) => plot.term === term);
  const second = named(chosen) ?? named(mostTelling(run)) ?? others[0];
  const shared = {
    rows: run.rows,
    marks: chartMarks(run.summary),
    zoom,
    onZoom: setZoom,
    selected,
    onSelect,
  };
  const height = (plot, usual) => (plot.categories ? 40 + 30 * Math.max(2, plot.categories.length) : usual);
  const near = () =>
    setZoom([Math.max(run.rows[0].turn, selected - 30), Math.min(run.rows.at(-1).turn, selected + 30)]);
  return html`
    <section class="card plots" aria-label="Plots">
      <div class="card-head">
        <h2><${Term} of=${first.term}>${first.name}<//></h2>
        <${Legend} plot=${first} />
        ${zoom && html`<button class="button quiet" onClick=${() => setZoom(null)}>Show all turns</button>`}
        ${
          !zoom &&
          run.rows.length > 150 &&
          selected &&
          html`<button class="button quiet" onClick=${near}>Zoom to turn ${selected}</button>`
        }
      </div>
      <${Chart} ...${shared} plot=${first} height=${height(first, 190)} lanes=${shared.marks.length} />
      ${
        second &&
        html`
          <div class="card-head">
            <h2><${Term} of=${second.term}>${second.name}<//></h2>
            <${Legend} plot=${second} />
            ${
              others.length > 1 &&
              html`<${Select} label="Second plot" options=${others.map((plot) => [plot.term, plot.name])}
                value=${second.term} onChange=${setChosen} />`
            }
          </div>
          <${Chart} ...${shared} plot=${second} height=${height(second, 130)} />
        `
      }
    </section>
  `;
}
