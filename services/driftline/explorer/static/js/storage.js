// A browser may refuse storage, as some do for a file on disk. Then nothing is remembered.
const KEY = (name) => `driftline.v1.${name}`;

export function recall(name) {
  try {
    return sessionStorage.getItem(KEY(name)) ?? localStorage.getItem(KEY(name));
  } catch {
    return null;
  }
}

/** Keeps it for this tab, or for good. Null forgets it. */
export function remember(name, value, forGood) {
  try {
    sessionStorage.removeItem(KEY(name));
    localStorage.removeItem(KEY(name));
    if (value !== null) (forGood ? localStorage : sessionStorage).setItem(KEY(name), value);
  } catch {
    // It lasts until the page is closed.
  }
}
