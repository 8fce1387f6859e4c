export const byId = (id) => document.getElementById(id);

/** An answer from the server that says no. Any other error is a lost connection. */
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(address, options) {
  const response = await fetch(address, options);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refused(response.status, detail ?? `The server failed (${response.status}).`);
}

export async function post(address, message, options) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify(message);
  return (await call(address, { method: "POST", headers, body, ...options })).json();
}

export const explained = (error) =>
  error instanceof Refused ? error.message : "The server cannot be reached. Try again.";

/** Leave text that has not changed alone, or a screen reader would read it out again. */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}
