// Verdicts wait in the browser's storage until the server has them on disk. Each has a key of its
// own, so that two tabs never write over each other's.
const PREFIX = `greenlane:${document.body.dataset.lane}:verdict:`;
let latest = 0;

export function waiting() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys.sort().map((key) => ({ ...JSON.parse(localStorage.getItem(key)), key }));
}

export function add(entry) {
  // The order must outlast a reload, and a clock that is set back.
  const last = Number(waiting().at(-1)?.key.slice(PREFIX.length) ?? 0);
  latest = Math.max(Date.now(), latest + 1, last + 1);
  localStorage.setItem(PREFIX + latest, JSON.stringify(entry));
}

export const remove = (entry) => localStorage.removeItem(entry.key);
