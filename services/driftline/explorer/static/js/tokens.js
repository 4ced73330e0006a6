// The bearer tokens that a protected server asks for. They are sent in a header and never in an address.
import { recall, remember } from "./storage.js";
import { html, useEffect, useRef, useState } from "./ui.js";

const RIGHTS = ["read", "write"];
const held = Object.fromEntries(RIGHTS.map((right) => [right, recall(`${right}-token`)]));

export const tokens = {
  get: (right) => held[right],
  set(right, token, forGood = false) {
    held[right] = token;
    remember(`${right}-token`, token, forGood);
  },
  forget() {
    for (const right of RIGHTS) tokens.set(right, null);
  },
};

export function TokenField({ right }) {
  const field = useRef();
  useEffect(() => field.current.focus(), []);
  return html`<label class="field">
    <span>${right === "read" ? "Read token" : "Write token"}</span>
    <input ref=${field} name="token" type="password" required autocomplete="current-password"
      pattern="[ -~]+" title="A token has only letters, digits and punctuation." />
  </label>`;
}

export function SignIn({ onDone }) {
  const [refused] = useState(tokens.get("read") !== null);
  function submit(event) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    tokens.set("read", form.get("token").trim(), form.has("keep"));
    onDone();
  }
  return html`<form class="card form narrow" onSubmit=${submit}>
    <h1>This driftline is protected</h1>
    <p class="muted">Enter the server's read token, the value of <code>DRIFTLINE_READ_TOKEN</code>.</p>
    ${refused && html`<p class="notice warning" role="alert">The server did not accept that token.</p>`}
    <${TokenField} right="read" />
    <label class="check"><input type="checkbox" name="keep" /> Remember it on this device</label>
    <button class="button primary">Continue</button>
  </form>`;
}
