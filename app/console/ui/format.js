// Numbers and lists as text.

export const percent = (share) => (share == null ? "–" : `${+(100 * share).toFixed(1)}%`);

export const rounded = (value) => (typeof value === "number" ? +value.toPrecision(3) : value);

export const whole = (count) => count.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Such as "ann, bob, and 3 more". */
export function listed(items, most = 5) {
  const rest = items.length > most ? [`${whole(items.length - most)} more`] : [];
  return new Intl.ListFormat("en-GB").format([...items.slice(0, most).map(String), ...rest]);
}

/** A value of a table's row. Rows are stored in single precision, which is good for 7 digits. */
export function cellText(value) {
  if (Array.isArray(value)) return listed(value.map(cellText));
  return String(typeof value === "number" ? +value.toPrecision(7) : (value ?? "–"));
}
