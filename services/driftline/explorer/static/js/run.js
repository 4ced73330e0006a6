// A run's page: the finding first, then the conversation, with the plots and the values beside it.
import { Halted, History, Outcome, StopForm } from "./acts.js";
import { Anchor } from "./anchor.js";
import { Conversation } from "./conversation.js";
import { Findings, Phases, Signs } from "./findings.js";
import { ago, dateTime, dollars, plural } from "./format.js";
import { StopExperiment } from "./lab.js";
import { indexFrom, useRun } from "./loading.js";
import { Measures, Risk } from "./measures.js";
import { Name, tamed } from "./names.js";
import {
  Choice,
  Empty,
  Loading,
  Notices,
  PhasePill,
  QuietPill,
  StatusPill,
  Tags,
  TurnLink,
  useTitle,
} from "./parts.js";
import { Plots } from "./plots.js";
import { comparePath, listPath, replace, runPath, turnPath } from "./router.js";
import { Term } from "./term.js";
import { html, useRef, useState } from "./ui.js";

const FOLLOWED_TURNS = 10;
const VIEWS = [
  ["turns", "Conversation"],
  ["values", "Plots and values"],
];

export function RunPage({ source, id, life, ...place }) {
  const { value: run, error } = useRun(source, id, life);
  useTitle(id);
  if (run) return html`<${Run} key=${run.origin} source=${source} run=${run} error=${error} ...${place} />`;
  if (error?.status === 404) return html`<${Absent} id=${id} live=${source.live} />`;
  return error ? html`<${Notices} error=${error} />` : html`<${Loading} />`;
}

export const Absent = ({ id, live }) =>
  html`<${Empty} title=${live ? "Waiting for this run" : "This run is not in the report"}>
    <p><code><${Name} of=${id} /></code></p>
    ${
      live &&
      html`<p class="muted">No turn of it has been processed, or retention has removed it. It appears here as soon as one arrives.</p>`
    }
    <a href="#/">See all runs</a>
  <//>`;

function Run({ source, run, turn, moves, error }) {
  const { summary, rows } = run;
  const live = source.live && summary.log?.phase === "live";
  const [followed, setFollowed] = useState(live && !summary.findings.length);
  const following = followed && turn === null;
  // The finding of the selected turn comes first. It stays while the reader moves on, or once they act on it.
  const [leading, earlierActs] = [useRef(), useRef(summary.acts.length).current];
  const actedOn = summary.acts.slice(earlierActs).findLast((act) => act.finding)?.finding;
  leading.current = summary.findings.find((each) => each.turn === turn)?.id ?? leading.current ?? actedOn;
  const lead = summary.findings.find((each) => each.id === leading.current) ?? summary.findings[0];
  const selected = turn ?? (following ? rows.at(-1)?.turn : lead?.turn);
  // A narrow screen shows one view at a time, and going to a turn brings back the conversation.
  const [valuesAt, setValuesAt] = useState(null);
  const view = valuesAt === moves || !rows.length ? "values" : "turns";

  const select = (number) => replace(turnPath(summary, number));
  function follow() {
    setFollowed(!following);
    replace(following ? turnPath(summary, selected) : runPath(summary));
  }
  const nearest = rows[indexFrom(rows, selected)] ?? rows.at(-1);
  const arrived = rows.length > 0 && (!run.more || (!following && (selected ?? 0) <= rows.at(-1).turn));
  const opened = useRef(false);
  opened.current ||= arrived;
  const start = turn || (following ? rows.at(-FOLLOWED_TURNS)?.turn : null) || 1;
  return html`
    <${Heading} source=${source} run=${run} />
    <${Notices} error=${error} outdated=${run.outdated} notices=${run.notices} />
    <${Halted} source=${source} summary=${summary} />
    <${Findings} source=${source} run=${run} lead=${lead} />
    ${arrived && turn !== null && nearest.turn !== turn && html`<${MissingTurn} summary=${summary} turn=${turn} nearest=${nearest.turn} />`}
    ${
      rows.length > 0 &&
      html`<div class="views"><${Choice} label="View" options=${VIEWS} value=${view}
        onChange=${(chosen) => setValuesAt(chosen === "values" ? moves : null)} /></div>`
    }
    <div class="run" data-view=${view}>
      ${
        opened.current
          ? html`<${Conversation} source=${source} run=${run} start=${start} selected=${selected} moves=${moves}
              following=${following} onSelect=${select} onFollow=${live && follow} />`
          : run.more && html`<${Loading} />`
      }
      <aside>
        ${rows.length > 0 && html`<${Plots} run=${run} selected=${selected} onSelect=${select} />`}
        ${
          summary.signs.length > 0 &&
          (summary.status !== "ok" || summary.doubts.length > 0) &&
          html`<section class="card"><div class="card-head"><h2><${Term} of="signs" /></h2></div><${Signs} summary=${summary} /></section>`
        }
        <${Risk} summary=${summary} />
        <${Phases} summary=${summary} />
        <${Anchor} summary=${summary} />
        <${Record} source=${source} summary=${summary} />
        <${Measures} run=${run} />
      </aside>
    </div>
  `;
}

function Record({ source, summary }) {
  const settable = source.live && !summary.life;
  if (!settable && !summary.acts.length) return null;
  return html`<section class="card record">
    <div class="card-head"><h2>Outcome, and what was done</h2></div>
    ${settable && html`<${Outcome} source=${source} summary=${summary} />`}
    <${History} summary=${summary} />
  </section>`;
}

function MissingTurn({ summary, turn, nearest }) {
  let why = `Turn ${turn} is not here. The last one listed is turn ${nearest}.`;
  if (!(turn >= 1)) why = "There is no such turn: they are numbered from 1.";
  else if (summary.findings.some((finding) => finding.turn === turn))
    why = `Turn ${turn} has not finished, so it is not listed yet.`;
  else if (turn < nearest) why = `Turn ${turn} has not arrived, and the run went on without it.`;
  return html`<p class="notice" role="status">${why} <${TurnLink} run=${summary} turn=${nearest}>Go to turn ${nearest}<//></p>`;
}

function Heading({ source, run }) {
  const { summary, partner } = run;
  const { run_id: id, condition, log } = summary;
  const [stopping, setStopping] = useState(false);
  const halt = summary.acts.findLast(({ act }) => act === "halt");
  const stoppable =
    source.live && !summary.final && !summary.life && !summary.backfill && (!halt || halt.lift);
  const facts = [
    html`<a href=${listPath({ system: summary.system })}><${Name} of=${summary.system} /></a>`,
    log &&
      html`<span title=${`From ${dateTime(log.started_at)} to ${dateTime(log.updated_at)}`}>last turn ${ago(log.updated_at)}</span>`,
    html`<span title=${tamed(summary.agents.join(", "))}>${plural(summary.agents.length, "agent")}</span>`,
    ...["experiment", "cohort", "model"].map(
      (name) => summary[name] && html`<span>${name} <${Name} of=${summary[name]} /></span>`,
    ),
    summary.cost_usd != null && html`<span data-testid="cost">${dollars(summary.cost_usd)}</span>`,
  ];
  return html`
    <div class="heading">
      <div>
        <div class="title">
          <h1><${Name} of=${id} /></h1>
          <${StatusPill} run=${summary} /><${PhasePill} run=${summary} />
          ${summary.outcome != null && html`<span class="pill" data-testid="outcome">${summary.outcome ? "Succeeded" : "Failed"}</span>`}
          ${condition && html`<span class="pill"><${Term} of=${condition} /></span>`}
          <${QuietPill} run=${summary} /><${Tags} run=${summary} />
        </div>
        <ul class="facts">${facts.filter(Boolean).map((fact) => html`<li>${fact}</li>`)}</ul>
      </div>
      <div class="buttons">
        ${
          partner &&
          html`<a class="button" href=${condition === "raw" ? comparePath(id, partner) : comparePath(partner, id)}>
            Compare with ${condition === "raw" ? "SANITIZED" : "RAW"}
          </a>`
        }
        ${
          run.playing
            ? html`<${StopExperiment} source=${source} summary=${summary} />`
            : stoppable &&
              !stopping &&
              html`<button class="button danger" onClick=${() => setStopping(true)}>Stop</button>`
        }
      </div>
    </div>
    ${stopping && html`<${StopForm} source=${source} summary=${summary} onClose=${() => setStopping(false)} />`}
    ${run.namesakes.length > 0 && html`<${Namesakes} summary=${summary} namesakes=${run.namesakes} />`}
  `;
}

const Namesakes = ({ summary, namesakes }) =>
  html`<p class="notice" data-testid="namesakes">
    ${summary.life ? "This is an earlier run of an id that was used again:" : "This id was used before:"}
    ${namesakes.map(
      ({ life, started_at: started, status, turns }, index) => html`${index ? "; " : " "}
        <a href=${runPath({ run_id: summary.run_id, life })}>${started ? dateTime(started) : "another run"}</a>, ${status}, ${plural(turns, "turn")}`,
    )}.
  </p>`;
