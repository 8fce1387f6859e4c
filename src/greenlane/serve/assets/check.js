// A verdict goes into the outbox and the next value appears at once. The server is told meanwhile.
import { Refused, byId, element, post, say } from "./common.js";
import * as outbox from "./outbox.js";
import * as scan from "./scan.js";

const ITEMS_HELD = 3;
const LARGEST_TURN = 100; // Verdicts.
const [TICK, IDLE_POLL, RENEWAL, PATIENCE] = [1000, 3000, 60_000, 20_000];
const ABSENT = "(absent)";
const NAME = "greenlane:name";

const device = (localStorage["greenlane:device"] ??= crypto.getRandomValues(new Uint32Array(2)).join("-"));
const state = {
  checker: sessionStorage.getItem(NAME), // Null while nobody is checking.
  items: [], // As the server last gave them.
  item: [], // The one on the screen, with the rows that are done.
  row: null,
  done: [], // For undo: each row with its item and what was said of it.
  left: null,
  lease: Infinity,
  shownAt: 0,
  activeAt: Date.now(),
  syncedAt: 0,
  offline: false,
  leaving: null, // Someone whose rows are yet to be given back.
};
let [syncing, again] = [false, false];

const own = () => outbox.waiting().filter((entry) => entry.checker === state.checker);
const label = (row) => row.field || "Value";
const answerOf = (row) => (row.answer === null ? "Is this row right?" : row.answer || "(blank)");

/** Return the rows that are held and have no verdict on its way. */
function openRows() {
  const said = new Map(own().map(({ verdict }) => [verdict.ticket, verdict.correct]));
  return state.items.flat().filter(({ ticket }) => !said.has(ticket) || said.get(ticket) === "undo");
}

function advance() {
  const open = openRows();
  const row = open.find((x) => state.item.some((y) => y.ticket === x.ticket)) ?? open[0] ?? null;
  const isSame = state.item.some((x) => x.ticket === row?.ticket);
  present(row, isSame ? state.item : (state.items.find((item) => item.includes(row)) ?? []));
}

function present(row, item) {
  Object.assign(state, { row, item, shownAt: performance.now() });
  if (row) state.activeAt = Date.now(); // Waiting for work is not idling.
  byId("typed").value = "";
  showScreen();
  scan.show(row?.scan);
  if (!row) return;
  say("field", label(row));
  say("answer", answerOf(row));
  byId("answer").classList.toggle("soft", !row.answer);
  byId("answer").classList.toggle("long", answerOf(row).length > 60);
  byId("edit").hidden = !row.answer;
  byId("context").replaceChildren(...row.context.flatMap(([k, x]) => [element("dt", k), element("dd", x)]));
  byId("record").replaceChildren(...(item.length > 1 ? item : []).map(recordLine));
  byId("more").scrollTop = byId("question").scrollTop = 0;
  const last = state.done.at(-1);
  say("last", last ? `Before: ${label(last.row)} ${last.row.answer ?? ""} · ${last.words}` : "");
  byId("spoken").textContent = `${last ? `${last.words}. ` : ""}${label(row)}: ${answerOf(row)}`;
  byId("question").focus({ preventScroll: true });
  showTyping();
}

function recordLine(row) {
  const line = element("li", "");
  const words = state.done.findLast((each) => each.row.ticket === row.ticket)?.words ?? "";
  line.append(element("span", label(row), "soft"), element("span", row.answer ?? ""), element("i", words));
  if (row.ticket === state.row.ticket) line.setAttribute("aria-current", "true");
  return line;
}

function showScreen() {
  const { checker, row, left, offline } = state;
  const unsent = outbox.waiting().length;
  const wasHidden = byId("finished").hidden;
  byId("welcome").hidden = checker !== null;
  byId("work").hidden = !row;
  byId("finished").hidden = checker === null || row !== null;
  byId("pause").hidden = checker === null;
  say("pause", `${checker} · pause`);
  say("progress", checker === null || left === null ? "" :
    `${state.done.length.toLocaleString()} done, ${Math.max(left - own().length, 0).toLocaleString()} left`);
  say("saved", unsent ? `${unsent} to save` : state.done.length ? "All saved" : "");
  say("offline", offline ? "No answer from the server. Your verdicts are kept in this browser, and are sent when it is back." : "");
  const [ending, note] =
    unsent || left === null || offline ? ["One moment…", ""]
    : left ? ["Nothing for you just now", "Others hold the remaining rows. If they leave any, those appear here."]
    : ["All checked", "Every verdict is saved. New rows appear here by themselves."];
  say("ending", ending);
  say("ending-note", note);
  if (!byId("finished").hidden) say("spoken", `${ending}. ${note}`);
  if (wasHidden && !byId("finished").hidden) byId("finished").focus();
  for (const button of document.querySelectorAll("[data-act=undo]")) button.disabled = !state.done.length;
}

function showTyping() {
  say("confirm", byId("typed").value.trim() ? "Save correction" : "Right");
}

function send(row, verdict) {
  try {
    outbox.add({ checker: state.checker, about: `${label(row)} ${row.answer ?? ""}`, verdict });
  } catch {
    say("problem", "This browser's storage is full or turned off, so that verdict was not taken.");
    return false;
  }
  say("problem", "");
  sync();
  return true;
}

function judge(words, ruling) {
  const { row, item } = state;
  const seconds = (performance.now() - state.shownAt) / 1000;
  if (!row || !send(row, { ticket: row.ticket, seconds, ...ruling })) return;
  state.done.push({ row, item, words });
  advance();
}

const actions = {
  confirm() {
    const typed = byId("typed").value.trim().toWellFormed();
    // What the server cannot read must stay out of the outbox, where it would hold up the rest.
    if (typed.length > byId("typed").maxLength) say("problem", "That value is too long to save.");
    else if (!typed || typed === state.row?.answer?.trim()) judge("right", { correct: "yes" });
    else judge(`corrected to ${typed}`, { correct: "no", true_value: typed });
  },
  wrong: () => (byId("typed").value.trim() ? actions.confirm() : judge("wrong", { correct: "no" })),
  absent: () => judge("not on the page", { true_value: ABSENT }),
  unsure: () => judge("cannot tell", { correct: "cannot tell" }),
  undo() {
    const last = state.done.at(-1);
    if (!last || !send(last.row, { ticket: last.row.ticket, correct: "undo" })) return;
    state.done.pop();
    present(last.row, last.item);
    say("spoken", `Undone. ${label(last.row)}: ${answerOf(last.row)}`);
  },
  edit() {
    if (!state.row) return;
    byId("typed").value ||= state.row.answer ?? "";
    byId("typed").focus();
    showTyping();
  },
  zoom: scan.zoom,
  previousPage: () => scan.turn(-1),
  nextPage: () => scan.turn(1),
};

/** Send the oldest verdicts of one name, which may be an earlier user's of this browser. */
async function takeTurn() {
  const waiting = outbox.waiting();
  const checker = waiting[0]?.checker ?? state.leaving ?? state.checker;
  if (checker === null) return;
  const entries = waiting.filter((entry) => entry.checker === checker).slice(0, LARGEST_TURN);
  const isOwn = checker === state.checker;
  const turn = { checker, device, verdicts: entries.map((x) => x.verdict), want: isOwn ? ITEMS_HELD : 0 };
  const handout = await post("/api/turns", turn, { signal: AbortSignal.timeout(PATIENCE) });
  entries.forEach(outbox.remove);
  if (state.leaving === checker && !isOwn) state.leaving = null;
  again ||= !isOwn || outbox.waiting().length > 0;
  Object.assign(state, { offline: false, syncedAt: Date.now(), lease: handout.lease_seconds * 1000 });
  for (const { at, reason } of handout.refused) {
    const { about, verdict } = entries[at];
    say("problem", `Not saved (${about.trim()}): ${reason}`);
    state.done = state.done.filter((each) => each.row.ticket !== verdict.ticket);
    if (verdict.correct === "undo" && state.row?.ticket === verdict.ticket) present(null, []);
  }
  if (!isOwn || checker !== state.checker) return;
  Object.assign(state, { items: handout.items, left: handout.left });
  // What is on the screen stays there, or a key meant for one value could land on another.
  if (!state.row) advance();
  scan.preload(openRows().map((row) => row.scan));
  scan.retry();
}

async function sync() {
  again = true;
  if (syncing) return;
  syncing = true;
  try {
    while (again) {
      again = false;
      // One tab at a time, so that verdicts arrive in order. Plain HTTP has no locks.
      await (navigator.locks ? navigator.locks.request("greenlane", takeTurn) : takeTurn());
      showScreen();
    }
  } catch (error) {
    if (error.status === 401) location.reload();
    if (error instanceof Refused) say("problem", error.message);
    state.offline = true;
    showScreen();
  }
  syncing = false;
}

function pause(greeting) {
  Object.assign(state, { leaving: state.checker, checker: null, items: [], left: null });
  sessionStorage.removeItem(NAME);
  present(null, []);
  say("greeting", greeting);
  byId("name").focus();
  sync();
}

function scrollSource(step) {
  const source = byId(state.row?.scan ? "viewport" : "more");
  source.scrollBy(0, step * 0.8 * source.clientHeight);
}

const KEYS = {
  Enter: actions.confirm,
  ArrowRight: actions.confirm,
  ArrowDown: actions.wrong,
  Delete: actions.absent,
  ArrowUp: actions.unsure,
  ArrowLeft: actions.undo,
  F2: actions.edit,
  PageDown: () => scrollSource(1),
  PageUp: () => scrollSource(-1),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  state.activeAt = Date.now();
  if (state.checker === null || event.isComposing) return;
  if (key === "Escape" && state.row) {
    byId("typed").value = "";
    byId("question").focus();
    return showTyping();
  }
  if (target === byId("typed")) return;
  if (target.closest("button, a") && (key === "Enter" || key === " ")) return;
  if ("scrolls" in target.dataset && key.startsWith("Arrow")) return; // It was reached with Tab.
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const isText = isShortcut ? key === "v" : [...key].length === 1 || key === "Dead" || key === "Process";
  if (isText && state.row) return byId("typed").focus();
  const action = isShortcut ? key === "z" && actions.undo : !event.altKey && !event.shiftKey && KEYS[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down must not judge values unseen.
});

document.addEventListener("pointerdown", () => (state.activeAt = Date.now()));
document.addEventListener("click", (event) => {
  const action = event.target.closest("[data-act]")?.dataset.act;
  if (event.target.closest("[data-scrolls]")) byId("question").focus({ preventScroll: true });
  const isVerdict = event.target.closest(".verdicts");
  if (!action || (isVerdict && event.detail === 2 && performance.now() - state.shownAt < 300)) return;
  actions[action]();
  if (event.detail && action !== "edit" && state.row) byId("question").focus({ preventScroll: true });
});
byId("typed").addEventListener("input", showTyping);
byId("pause").addEventListener("click", () => pause("Paused. Who is checking?"));
byId("correction").addEventListener("submit", (event) => {
  event.preventDefault();
  actions.confirm();
});
byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  const checker = byId("name").value.replace(/\p{Cc}/gu, " ").trim().toWellFormed();
  if (!checker) return;
  if (checker !== localStorage.getItem(NAME)) state.done = [];
  for (const storage of [localStorage, sessionStorage]) storage.setItem(NAME, checker);
  Object.assign(state, { checker, leaving: state.leaving === checker ? null : state.leaving });
  showScreen();
  sync();
});

setInterval(() => {
  const now = Date.now();
  // The rows of someone who has walked away go to others, so they must leave this screen first.
  if (state.row && now - state.activeAt > state.lease) pause("Paused while you were away");
  else if (state.offline || (state.row && now - state.syncedAt > RENEWAL)) sync();
  // A tab that nobody is looking at takes no new rows.
  else if (!state.row && !document.hidden && now - state.syncedAt > IDLE_POLL) sync();
}, TICK);

byId("name").value = state.checker ?? localStorage.getItem(NAME) ?? "";
showScreen();
if (state.checker === null) byId("name").focus();
sync();
