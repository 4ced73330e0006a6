// A term that explains itself on hover, focus or touch.
import { explain } from "./glossary.js";
import { html, useId, useLayoutEffect, useRef, useState } from "./ui.js";

const MARGIN = 8;

export function Term({ of, children }) {
  const [name, meaning] = explain(of);
  const [open, setOpen] = useState(false);
  const button = useRef();
  const id = useId();
  const [show, hide] = [() => setOpen(true), () => setOpen(false)];
  return html`<span class="term" onMouseEnter=${show} onMouseLeave=${hide}>
    <button ref=${button} type="button" aria-describedby=${open ? id : null}
      onClick=${show} onFocus=${show} onBlur=${hide}>${children ?? name}</button>
    ${open && html`<${Tip} id=${id} anchor=${button.current} onClose=${hide}><b>${name}</b>${meaning}<//>`}
  </span>`;
}

function Tip({ id, anchor, onClose, children }) {
  const tip = useRef();
  function place() {
    const [term, own] = [anchor, tip.current].map((element) => element.getBoundingClientRect());
    const left = Math.min(term.left, document.documentElement.clientWidth - own.width - MARGIN);
    // Above, where there is room: what a term names is usually below it, and may be a link.
    const below = term.top < own.height + MARGIN;
    tip.current.style.left = `${Math.max(MARGIN, left)}px`;
    tip.current.style.top = `${below ? term.bottom + 4 : term.top - own.height - 4}px`;
  }
  useLayoutEffect(() => {
    // The top layer is above every scrolling or sticky ancestor.
    tip.current.showPopover?.();
    place();
    const listening = new AbortController();
    const options = { signal: listening.signal, capture: true };
    addEventListener("scroll", place, options);
    addEventListener("keydown", (event) => event.key === "Escape" && onClose(), options);
    addEventListener("pointerdown", ({ target }) => anchor.parentNode.contains(target) || onClose(), options);
    return () => listening.abort();
  }, []);
  return html`<span ref=${tip} id=${id} class="tip" role="tooltip" popover="manual">${children}</span>`;
}
