// The frame around every page.
import { ComparePage } from "./compare.js";
import { LabPage } from "./lab.js";
import { useBestGuess } from "./loading.js";
import { Empty, Icon } from "./parts.js";
import { useRoute } from "./router.js";
import { RunPage } from "./run.js";
import { RunList } from "./run-list.js";
import { toggleTheme, useTheme } from "./theme.js";
import { SignIn, tokens } from "./tokens.js";
import { html, render, useEffect, useState } from "./ui.js";

export function start(source) {
  const root = document.getElementById("app");
  root.replaceChildren();
  render(html`<${App} source=${source} />`, root);
}

function App({ source }) {
  const route = useRoute();
  const [locked, setLocked] = useState(false);
  useEffect(() => {
    const lock = () => setLocked(true);
    addEventListener("unauthorized", lock);
    return () => removeEventListener("unauthorized", lock);
  }, []);
  return html`
    <${Header}
      live=${source.live}
      page=${route.page}
      signedIn=${!locked && source.live && tokens.get("read")}
    />
    <main>
      ${
        locked
          ? html`<${SignIn} onDone=${() => setLocked(false)} />`
          : html`<${Page} source=${source} route=${route} />`
      }
    </main>
  `;
}

function Header({ live, page, signedIn }) {
  const dark = useTheme() === "dark";
  const signOut = () => {
    tokens.forget();
    location.reload();
  };
  return html`
    <header class="top">
      <a class="brand" href="#/">
        <img src=${document.querySelector("link[rel=icon]").href} alt="" />
        driftline
      </a>
      <nav aria-label="Sections">
        <a href="#/" aria-current=${page === "lab" ? null : "page"}>Runs</a>
        ${live && html`<a href="#/lab" aria-current=${page === "lab" ? "page" : null}>Lab</a>`}
      </nav>
      ${!live && html`<span class="pill">Report</span>`}
      ${signedIn && html`<button class="button quiet" onClick=${signOut}>Forget token</button>`}
      <button
        class="button quiet icon"
        onClick=${toggleTheme}
        aria-label=${`Use the ${dark ? "light" : "dark"} theme`}
      >
        <${Icon} name=${dark ? "sun" : "moon"} />
      </button>
    </header>
  `;
}

function Page({ source, route }) {
  if (route.page === "list") return html`<${RunList} source=${source} filters=${route.filters} />`;
  if (route.page === "lab" && source.live) return html`<${LabPage} source=${source} />`;
  if (route.guesses?.length) return html`<${LinkedPage} source=${source} route=${route} />`;
  return html`<${Empty} title="There is no such page"><a href="#/">See all runs</a><//>`;
}

function LinkedPage({ source, route }) {
  const guess = useBestGuess(source, route.guesses);
  const key = JSON.stringify(guess?.ids);
  useEffect(() => void scrollTo(0, 0), [key]);
  if (!guess) return null;
  return route.page === "run"
    ? html`<${RunPage} key=${key} source=${source} id=${guess.ids[0]} turn=${guess.turn} />`
    : html`<${ComparePage} key=${key} source=${source} ids=${guess.ids} />`;
}
