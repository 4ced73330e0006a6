// The frame around every page.
import { CausesPage } from "./causes.js";
import { ComparePage } from "./compare.js";
import { FleetPage } from "./fleet.js";
import { LabPage } from "./lab.js";
import { useBestGuess } from "./loading.js";
import { Empty, Icon } from "./parts.js";
import { useRoute } from "./router.js";
import { RunPage } from "./run.js";
import { RunList } from "./run-list.js";
import { toggleTheme, useTheme } from "./theme.js";
import { ForgetTokens, SignIn } from "./tokens.js";
import { html, render, useEffect, useLayoutEffect, useRef, useState } from "./ui.js";

// A report has only the first.
const SECTIONS = {
  runs: ["Runs", RunList],
  findings: ["Findings", CausesPage],
  fleet: ["Fleet", FleetPage],
  lab: ["Lab", LabPage],
};

export function start(source) {
  const root = document.getElementById("app");
  root.replaceChildren();
  // The list puts itself back where it was, once it has its rows.
  history.scrollRestoration = "manual";
  render(html`<${App} source=${source} />`, root);
}

function App({ source }) {
  const route = useRoute();
  const [lock, setLock] = useState(null);
  useEffect(() => {
    const locked = ({ detail }) => setLock((known) => ({ refused: detail || known?.refused }));
    addEventListener("unauthorized", locked);
    return () => removeEventListener("unauthorized", locked);
  }, []);
  return html`
    <${Header} live=${source.live} route=${route} />
    <main>
      ${
        lock
          ? html`<${SignIn} refused=${lock.refused} onDone=${() => setLock(null)} />`
          : html`<${Page} key=${route.visit} source=${source} route=${route} />`
      }
    </main>
  `;
}

function Header({ live, route }) {
  const dark = useTheme() === "dark";
  // A section's link leads back to it as it was left.
  const left = useRef({ runs: "#/" }).current;
  if (SECTIONS[route.page]) left[route.page] = route.hash || "#/";
  const current = SECTIONS[route.page] ? route.page : "runs";
  useLayoutEffect(() => scrollTo(0, 0), [route.visit]);
  return html`
    <header class="top">
      <a class="brand" href="#/" aria-label="driftline">
        <img src=${document.querySelector("link[rel=icon]").href} alt="" /><span>driftline</span>
      </a>
      <nav aria-label="Sections">
        ${Object.entries(SECTIONS)
          .slice(0, live ? undefined : 1)
          .map(
            ([page, [name]]) =>
              html`<a href=${left[page] ?? `#/${page}`} aria-current=${page === current ? "page" : null}>${name}</a>`,
          )}
      </nav>
      ${live ? html`<${ForgetTokens} />` : html`<span class="pill">Report</span>`}
      <button class="button quiet icon" onClick=${toggleTheme} aria-label=${`Use the ${dark ? "light" : "dark"} theme`}>
        <${Icon} name=${dark ? "sun" : "moon"} />
      </button>
    </header>
  `;
}

function Page({ source, route }) {
  const section = (source.live || route.page === "runs") && SECTIONS[route.page];
  if (section) return html`<${section[1]} source=${source} filters=${route.filters} />`;
  if (route.guesses?.length) return html`<${LinkedPage} source=${source} route=${route} />`;
  return html`<${Empty} title="There is no such page"><a href="#/">See all runs</a><//>`;
}

function LinkedPage({ source, route }) {
  const guess = useBestGuess(source, route.guesses);
  const key = JSON.stringify(guess?.ids);
  if (!guess) return null;
  return route.page === "run"
    ? html`<${RunPage} key=${key} source=${source} id=${guess.ids[0]} life=${route.life} turn=${guess.turn}
        moves=${route.moves} />`
    : html`<${ComparePage} key=${key} source=${source} ids=${guess.ids} />`;
}
