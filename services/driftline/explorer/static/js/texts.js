// A turn's texts, and the output against what was expected.
import { codePoint, tamed } from "./names.js";
import { html, useMemo, useState } from "./ui.js";

const LINE_CHARS = 90;
const EXACT_LINES = 30;
const WRAPPED_CHARS = 4000;
const DIFF_MS = 200;
const UNSEEN = /[\s\p{Cc}\p{Cf}]/gu;
const SPELT = { " ": "·", "\t": "→", "\n": "↵\n", "\r": "␍" };

/** Compact JSON has no spaces, and reads better wrapped after a comma than inside a word. */
const breakable = (text) =>
  text.length > WRAPPED_CHARS
    ? tamed(text)
    : tamed(text)
        .split(/(?<=,)(?=")/)
        .map((piece) => html`${piece}<wbr />`);

/** Its first `lines`, until more is asked for. With `cut`, it is itself a beginning, and `onMore` gets the rest. */
export function Text({ text, lines, prose, dense, exact, cut, onMore }) {
  const [open, setOpen] = useState(false);
  const whole = exact ? text : text.replace(/^\s*\n/, "").trimEnd();
  const first = whole.slice(0, lines * LINE_CHARS);
  const start = dense ? first.replace(/\s+/g, " ") : first.split("\n", lines).join("\n");
  const long = cut || whole.length > (dense ? first : start).length + LINE_CHARS;
  function toggle() {
    if (cut) onMore();
    setOpen(!open);
  }
  return html`
    <pre class=${prose ? "prose" : ""}>${breakable(long && !open ? `${start.trimEnd()} …` : whole)}</pre>
    ${long && html`<button class="rest" onClick=${toggle}>${open ? "Show less" : "Show all"}</button>`}
  `;
}

export const Block = ({ title, note, text, children }) =>
  html`<div class="block">
    <div class="block-head"><h4>${title}</h4>${note && html`<span>${note}</span>`}</div>
    ${text ? html`<${Text} text=${text} lines=${EXACT_LINES} exact />` : html`<pre>${children ?? html`<i class="muted">empty</i>`}</pre>`}
  </div>`;

/** A difference may be all spaces or invisible characters, so there they are spelt out. */
const spelt = (text) => text.replace(UNSEEN, (char) => SPELT[char] ?? codePoint(char));

/** Spaces between changed words need no help to be seen. */
function changed(text) {
  if (/[^\P{Cc}\n]|\p{Cf}/u.test(text)) return spelt(text);
  const [words, start] = [text.trim(), text.length - text.trimStart().length];
  return spelt(text.slice(0, start)) + words + spelt(text.slice(start + words.length));
}

export function Difference({ expected, output, note }) {
  const parts = useMemo(
    () => Diff.diffWordsWithSpace(expected, output, { timeout: DIFF_MS }),
    [expected, output],
  );
  if (!parts) {
    return html`
      <${Block} title="Output" note=${note ?? "too different to mark"} text=${output} />
      <${Block} title="Expected" text=${expected} />
    `;
  }
  const side = (own, other, tag) =>
    parts
      .filter((part) => !part[other])
      .map((part) => (part[own] ? html`<${tag}>${changed(part.value)}<//>` : breakable(part.value)));
  return html`<div class="difference" data-testid="difference">
    <${Block} title="Output" note=${note ?? "differences are marked"}>${side("added", "removed", "ins")}<//>
    <${Block} title="Expected">${side("removed", "added", "del")}<//>
  </div>`;
}
