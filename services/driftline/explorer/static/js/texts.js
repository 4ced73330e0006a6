// A turn's texts, exactly as they were sent, and the output against what was expected.
import { count } from "./format.js";
import { html, useMemo, useState } from "./ui.js";

const FIRST_CHARS = 20_000;
const WRAPPED_CHARS = 4000;
const DIFF_MS = 200;
const UNSEEN = /[\s\p{Cc}\p{Cf}]/gu;
const SPELT = { " ": "·", "\t": "→", "\n": "↵\n", "\r": "␍" };

/** Compact JSON has no spaces, and reads better wrapped after a comma than inside a word. */
const breakable = (text) =>
  text.length > WRAPPED_CHARS ? text : text.split(/(?<=,)(?=")/).map((piece) => html`${piece}<wbr />`);

export function Block({ title, note, text, children }) {
  const [whole, setWhole] = useState(null);
  const cut = text?.length > FIRST_CHARS && whole !== text;
  return html`
    <div class="block">
      <div class="block-head">
        <h3>${title}</h3>
        ${note && html`<span>${note}</span>`}
      </div>
      <pre tabindex="0">
${
  children ??
  (text === "" ? html`<i class="muted">empty</i>` : breakable(cut ? text.slice(0, FIRST_CHARS) : text))
}</pre>
      ${
        cut &&
        html`
          <button class="button quiet" onClick=${() => setWhole(text)}>
            Show all ${count(text.length)} characters
          </button>
        `
      }
    </div>
  `;
}

/** A difference may be all spaces or invisible characters, so there they are spelt out. */
const spelt = (text) =>
  text.replace(
    UNSEEN,
    (char) => SPELT[char] ?? `‹U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );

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
