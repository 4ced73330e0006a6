// Numbers and times as text. What was not measured is a dash, never 0.
export const NONE = "–";

const measured = (format) => (value) => (value == null ? NONE : format(value).replace(/^-/, "−"));

const twoPlaces = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 3 });
const threePlaces = new Intl.NumberFormat("en", { minimumFractionDigits: 3, maximumFractionDigits: 3 });
const cents = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const grouped = new Intl.NumberFormat("en");
const share = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });

function decimalText(value) {
  const size = Math.abs(value);
  if (size >= 1e6 || (size > 0 && size < 1e-6)) return value.toExponential(1);
  return size > 0 && size < 0.001 ? value.toPrecision(2) : twoPlaces.format(value || 0);
}

export const decimal = measured(decimalText);
export const precise = measured(threePlaces.format);
export const signed = measured((value) => (value > 0 ? "+" : "") + decimalText(value));
export const dollars = measured(
  (value) => `$${value > 0 && value < 0.1 ? value.toPrecision(2) : cents.format(value)}`,
);
export const amount = measured(threeDigits.format);
export const count = measured(grouped.format);
export const word = (value) => value ?? NONE;
export const turnNumber = measured((value) => `turn ${value}`);

/** An error of many times the truth is past reading as a percentage. */
export const times = (value) => `${value < 1e6 ? count(Math.round(value)) : value.toExponential(1)}×`;

/** One failure in 10,000 turns is neither 0% nor 100%. */
export const percent = measured((value) => {
  if (value > 0 && value < 0.001) return "<0.1%";
  if (value >= 100) return times(value);
  return value > 0.999 && value < 1 ? ">99.9%" : share.format(value);
});

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const dateTime = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

/** A turn's own timestamp is epoch seconds or RFC 3339. Anything else is shown as it was sent. */
export function senderTime(text) {
  const zoned = /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(text);
  const seconds = zoned ? Date.parse(text) / 1000 : Number(text);
  return seconds > 0 && seconds < 1e11 ? dateTime(seconds) : text;
}

export function ago(seconds) {
  const passed = Date.now() / 1000 - seconds;
  if (passed < 10) return "just now";
  if (passed < 60) return `${Math.floor(passed)} s ago`;
  if (passed < 3600) return `${Math.floor(passed / 60)} min ago`;
  return passed < 86400 ? `${Math.floor(passed / 3600)} h ago` : `${Math.floor(passed / 86400)} d ago`;
}

const capital = (text) => text.replace(/^./, (first) => first.toUpperCase());

export const sentence = (text) => capital(text).replace(/[^.!?]$/, "$&.");
export const signName = (name) => capital(name.replaceAll("_", " "));
