// The server writes this page. Here its buttons call the API, and changed parts are swapped in.
import { byId, call, explained, post, say } from "./common.js";

const POLL = 4000;
const parts = (page) => [...page.querySelectorAll("[data-live]")];
const written = new Map(parts(document).map((part) => [part.id, part.outerHTML]));
let version = Number(document.body.dataset.version);

function swap(part) {
  const [old, focused] = [byId(part.id), document.activeElement];
  const typed = [...old.querySelectorAll("input")].map((input) => [input.id, input.value]);
  written.set(part.id, part.outerHTML);
  old.replaceWith(part);
  for (const [id, value] of typed) if (byId(id)) byId(id).value = value;
  if (!old.contains(focused)) return;
  part.tabIndex = -1;
  (byId(focused.id) ?? part).focus({ preventScroll: true });
}

async function refresh() {
  const query = new URLSearchParams(location.search);
  query.set("since", version);
  try {
    const response = await call(`/?${query}`);
    say("offline", "");
    if (response.status === 204) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (Number(page.body.dataset.version) < version) return;
    version = Number(page.body.dataset.version);
    parts(page).filter((part) => written.get(part.id) !== part.outerHTML).forEach(swap);
  } catch {
    say("offline", "These figures may be out of date: the server does not answer.");
  }
}

async function attempt(doing, work) {
  say("problem", "");
  say("notice", doing);
  try {
    say("notice", await work());
  } catch (error) {
    say("notice", "");
    say("problem", explained(error));
  }
  await refresh();
}

async function download(address) {
  const response = await call(address);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Downloaded ${name}.`;
}

function settle(form, ruling) {
  attempt("Saving…", async () => (await post(`/api/disputes/${form.dataset.ticket}`, ruling)).message);
}

function release({ release: batch, format, disputed }) {
  const warning = "Checkers disagree on this batch. A verdict that you change after the release " +
    "counts as an error that was let through. Release it anyway?";
  if (disputed !== undefined && !confirm(warning)) return;
  attempt("Releasing…", async () => {
    const { message } = await post(`/api/batches/${batch}/release`, {});
    return `${message} ${await download(`/api/batches/${batch}/file?format=${format}`)}`;
  });
}

document.addEventListener("change", ({ target }) => {
  const file = target.dataset.upload && target.files[0];
  if (!file) return;
  const address = `${target.dataset.upload}?${new URLSearchParams({ name: file.name })}`;
  attempt(`Uploading ${file.name}…`, async () => {
    const answer = call(address, { method: "POST", body: file }).finally(() => (target.value = ""));
    return (await (await answer).json()).message;
  });
});

document.addEventListener("click", (event) => {
  const target = event.target.closest("button, a, .notices");
  if (!target) return;
  if (target.dataset.release) release(target.dataset);
  else if (target.dataset.ruling) settle(target.form, JSON.parse(target.dataset.ruling));
  else if ("download" in target.dataset) {
    event.preventDefault();
    attempt("Writing the file…", () => download(target.href));
  } else if (target.matches(".notices")) say("notice", "");
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  settle(event.target, { true_value: event.target.querySelector("input").value });
});

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL));
  if (!document.hidden) await refresh();
}
