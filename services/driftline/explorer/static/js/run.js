// A run's page: the finding first, then the plots, the turns and the values.
import { Anchor } from "./anchor.js";
import { Findings, Phases } from "./findings.js";
import { ago, dateTime, plural } from "./format.js";
import { indexFrom, useRun } from "./loading.js";
import { Measures } from "./measures.js";
import { Empty, Loading, Notices, PhasePill, StatusPill, Tags, useTitle, worstFirst } from "./parts.js";
import { Plots } from "./plots.js";
import { comparePath, listPath, replace, runPath, turnPath } from "./router.js";
import { Term } from "./term.js";
import { TurnDetail } from "./turn-detail.js";
import { TurnTable } from "./turn-table.js";
import { html, useRef, useState } from "./ui.js";

export function RunPage({ source, id, turn }) {
  const { value: run, error } = useRun(source, id);
  useTitle(id);
  if (run) return html`<${Run} source=${source} run=${run} turn=${turn} error=${error} />`;
  if (error?.status === 404) return html`<${Absent} id=${id} live=${source.live} />`;
  return error ? html`<${Notices} error=${error} />` : html`<${Loading} />`;
}

export const Absent = ({ id, live }) =>
  html`
  <${Empty} title=${live ? "Waiting for this run" : "This run is not in the report"}>
    <p>
      <code><bdi>${id}</bdi></code>
    </p>
    ${
      live &&
      html`
        <p class="muted">
          No turn of it has been processed, or retention has removed it. It appears here as soon as one
          arrives.
        </p>
      `
    }
    <a href="#/">See all runs</a>
  <//>
`;

function Run({ source, run, turn, error }) {
  const { summary, rows } = run;
  const live = summary.log?.phase === "live";
  const [asked, setAsked] = useState(false);
  const detail = useRef();
  // With no turn in the address: the worst finding's, or else the latest.
  const finding = asked ? null : worstFirst(summary.findings)[0];
  const selected = turn ?? finding?.turn ?? rows.at(-1)?.turn;
  const following = turn === null && !finding;
  const index = indexFrom(rows, selected);

  const select = (number) => replace(turnPath(summary.run_id, number));
  function reveal() {
    const top = detail.current?.getBoundingClientRect().top;
    if (top < 0 || top > innerHeight - 200) detail.current.scrollIntoView();
  }
  function open(number) {
    select(number);
    reveal();
  }
  function follow() {
    setAsked(!following);
    replace(following ? turnPath(summary.run_id, selected) : runPath(summary.run_id));
  }

  return html`
    <${Heading} run=${run} />
    <${Notices} error=${error} notices=${run.notices} />
    <${Findings} summary=${summary} onJump=${reveal} />
    ${
      rows.length > 0
        ? html`
            <div class="run">
              <${Phases} summary=${summary} onJump=${reveal} />
              <${Anchor} summary=${summary} />
              <${Plots} run=${run} selected=${selected} onSelect=${select} />
              <div class="beside" ref=${detail}>
                ${
                  rows[index]?.turn === selected
                    ? html`<${TurnDetail} source=${source} run=${run} index=${index} onSelect=${select} />`
                    : html`<${MissingTurn} run=${run} turn=${selected} nearest=${rows[index] ?? rows.at(-1)} />`
                }
              </div>
              <${TurnTable}
                run=${run}
                selected=${selected}
                following=${following}
                onSelect=${select}
                onOpen=${open}
                onFollow=${live && follow}
              />
            </div>
          `
        : run.more
          ? html`<${Loading} />`
          : html`
              <${Phases} summary=${summary} />
              <${Anchor} summary=${summary} />
            `
    }
    <${Measures} run=${run} onJump=${reveal} />
  `;
}

function MissingTurn({ run, turn, nearest }) {
  if (run.more) return html`<${Loading} />`;
  return html`
    <${Empty} title=${`Turn ${turn} is not here`}>
      <p class="muted">
        ${turn < nearest.turn ? "It did not arrive in time, and the run went on without it." : `The last one listed is turn ${nearest.turn}.`}
      </p>
      <a href=${turnPath(run.summary.run_id, nearest.turn)}>Go to turn ${nearest.turn}</a>
    <//>
  `;
}

function Heading({ run }) {
  const { summary, partner } = run;
  const { run_id: id, condition, log } = summary;
  const facts = [
    html`<a href=${listPath({ system: summary.system })}><bdi>${summary.system}</bdi></a>`,
    plural(summary.turns, "turn"),
    html`<span title=${summary.agents.join(", ")}>${plural(summary.agents.length, "agent")}</span>`,
    ...["experiment", "cohort", "model"].map(
      (name) => summary[name] && html`<span>${name} <bdi>${summary[name]}</bdi></span>`,
    ),
    log &&
      html`
        <span title=${`From ${dateTime(log.started_at)} to ${dateTime(log.updated_at)}`}>
          last turn ${ago(log.updated_at)}
        </span>
      `,
  ];
  return html`<div class="heading">
    <div>
      <div class="title">
        <h1><bdi>${id}</bdi></h1>
        <${StatusPill} run=${summary} /><${PhasePill} run=${summary} />
        ${condition && html`<span class="pill"><${Term} of=${condition} /></span>`}
        ${summary.backfill && html`<span class="pill"><${Term} of="backfill" /></span>`}
        <${Tags} run=${summary} />
      </div>
      <ul class="facts">${facts.filter(Boolean).map((fact) => html`<li>${fact}</li>`)}</ul>
    </div>
    ${
      partner &&
      html`<a class="button" href=${condition === "raw" ? comparePath(id, partner) : comparePath(partner, id)}>
      Compare with ${condition === "raw" ? "SANITIZED" : "RAW"}
    </a>`
    }
  </div>`;
}
