// The bearer tokens that a protected server asks for. They are sent in a header and never in an address.
import { recall, remember } from "./storage.js";
import { html, useEffect, useRef, useState } from "./ui.js";

const NAMES = { read: "Read token", write: "Write token", operator: "Operator token" };
const held = Object.fromEntries(Object.keys(NAMES).map((right) => [right, recall(`${right}-token`)]));
const unproven = new Map();
const otherTabs = new BroadcastChannel("driftline.tokens");

function keep(right, token, forGood) {
  held[right] = token;
  unproven.delete(right);
  remember(`${right}-token`, token, forGood);
  dispatchEvent(new Event("tokens"));
}

function forgetHere() {
  for (const right of Object.keys(NAMES)) keep(right, null);
  location.reload();
}
otherTabs.onmessage = forgetHere;

export const tokens = {
  get: (right) => held[right],
  /** From a form with a `TokenField`. It is stored only once the server has taken it. */
  offer(right, form) {
    held[right] = form.get("token").trim();
    unproven.set(right, form.has("keep"));
  },
  judge(right, token, accepted) {
    if (!token || token !== held[right]) return;
    if (!accepted) keep(right, null);
    else if (unproven.has(right)) keep(right, token, unproven.get(right));
  },
};

export function ForgetTokens() {
  const [, redraw] = useState();
  useEffect(() => {
    addEventListener("tokens", redraw);
    return () => removeEventListener("tokens", redraw);
  }, []);
  if (!Object.values(held).some(Boolean)) return null;
  function forget() {
    otherTabs.postMessage("forget");
    forgetHere();
  }
  return html`<button class="button quiet" onClick=${forget}>Forget token</button>`;
}

export function TokenField({ right }) {
  const field = useRef();
  useEffect(() => field.current.focus(), []);
  return html`
    <label class="field">
      <span>${NAMES[right]}</span>
      <input ref=${field} name="token" type="password" required autocomplete="current-password"
        pattern="[ -~]+" title="A token has only letters, digits and punctuation." />
    </label>
    <label class="check"><input type="checkbox" name="keep" /> Remember it on this device</label>
  `;
}

export function SignIn({ refused, onDone }) {
  function submit(event) {
    event.preventDefault();
    tokens.offer("read", new FormData(event.currentTarget));
    onDone();
  }
  return html`<form class="card form narrow" onSubmit=${submit}>
    <h1>This driftline is protected</h1>
    <p class="muted">Enter the server's read token, the value of <code>DRIFTLINE_READ_TOKEN</code>.</p>
    ${refused && html`<p class="notice warning" role="alert">The server did not accept that token.</p>`}
    <${TokenField} right="read" />
    <button class="button primary">Continue</button>
  </form>`;
}
