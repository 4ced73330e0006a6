// Light or dark: the system's choice until the reader makes one.
import { recall, remember } from "./storage.js";
import { useEffect, useState } from "./ui.js";

const systemDark = matchMedia("(prefers-color-scheme: dark)");
let chosen = recall("theme");

const systemTheme = () => (systemDark.matches ? "dark" : "light");
const current = () => chosen ?? systemTheme();

function apply() {
  document.documentElement.dataset.theme = current();
  dispatchEvent(new Event("themed"));
}

export function toggleTheme() {
  const next = current() === "dark" ? "light" : "dark";
  chosen = next === systemTheme() ? null : next;
  remember("theme", chosen, true);
  apply();
}

export function useTheme() {
  const [theme, setTheme] = useState(current);
  useEffect(() => {
    const changed = () => setTheme(current());
    addEventListener("themed", changed);
    return () => removeEventListener("themed", changed);
  }, []);
  return theme;
}

systemDark.addEventListener("change", apply);
apply();
