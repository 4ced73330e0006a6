// Forms that change something on the server, and ask for a token if it wants one.
import { sentence } from "./format.js";
import { Sentence } from "./names.js";
import { TokenField, tokens } from "./tokens.js";
import { html, useState } from "./ui.js";

/**
 * `send(form data)` makes the request. Gives the form's `submit`, whether it is `busy`, and the `trouble` to
 * show in it. `unsure` is said when no answer came, or one that leaves open whether the log took the write.
 */
export function useWrite(right, send, unsure = "It may have been recorded, but no answer came.") {
  const [attempt, setAttempt] = useState({});
  async function submit(event) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    if (form.has("token")) tokens.offer(right, form);
    setAttempt({ ...attempt, busy: true });
    try {
      await send(form);
      setAttempt({});
      dispatchEvent(new Event("acted"));
    } catch ({ status, message, locked }) {
      let problem = html`<${Sentence} of=${sentence(message)} />`;
      if (status === 401)
        problem = form.has("token")
          ? "The server did not accept that token."
          : `This needs the ${right} token.`;
      else if (!(status < 500)) problem = [unsure, " ", problem];
      setAttempt({ locked, problem });
    }
  }
  const trouble = html`
    ${attempt.problem && html`<p class="notice warning" role="alert">${attempt.problem}</p>`}
    ${attempt.locked && html`<${TokenField} right=${right} />`}
  `;
  return { submit, busy: attempt.busy, locked: attempt.locked, trouble };
}
