// Users' text inside ours. Whichever way it runs, it cannot reorder the words around it.
import { html } from "./ui.js";

const OVERRIDES = /[\u202a-\u202e\u2066-\u2069]/g;
const LETTER = "[\\p{sc=Arabic}\\p{sc=Hebrew}\\p{sc=Syriac}\\p{sc=Thaana}\\p{sc=Nko}\\p{sc=Adlam}]";
const WORD = `${LETTER}(?:[\\p{L}\\p{M}\\p{N}_.-]{0,200}[\\p{L}\\p{M}\\p{N}])?`;
const RIGHT_TO_LEFT = new RegExp(`(${WORD}(?: ${WORD})*)`, "u");

export const codePoint = (char) => `‹U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`;

/** A character that overrides the direction of text is shown, and not obeyed. */
export const tamed = (text) => text.replace(OVERRIDES, codePoint);

export const Name = ({ of }) => html`<bdi>${tamed(of)}</bdi>`;

/** One of the server's sentences, which may have a name or a quotation anywhere in it. */
export const Sentence = ({ of }) =>
  tamed(of)
    .split(/`([^`]+)`/)
    .map((piece, index) => (index % 2 ? html`<code><bdi>${piece}</bdi></code>` : isolated(piece)));

const isolated = (text) =>
  text.split(RIGHT_TO_LEFT).map((piece, index) => (index % 2 ? html`<bdi>${piece}</bdi>` : piece));
