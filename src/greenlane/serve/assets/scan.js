// The source beside a value: fetched ahead of time, and scrolled to the value's box.
import { byId, call, explained, say } from "./common.js";

const KEPT = 30;
const pictures = new Map();
let shown = null;
let whole = false;

function fetched(file, page) {
  const address = `/api/scan?${new URLSearchParams({ file, page })}`;
  if (!pictures.has(address)) {
    const picture = call(address).then(async (response) => {
      const image = Object.assign(new Image(), { src: URL.createObjectURL(await response.blob()) });
      await image.decode();
      return { image, pages: Number(response.headers.get("X-Pages")) };
    });
    picture.catch(() => pictures.delete(address));
    pictures.set(address, picture);
  }
  const picture = pictures.get(address);
  pictures.delete(address);
  pictures.set(address, picture); // The least recently used is first.
  for (const [old, unused] of [...pictures].slice(0, -KEPT)) {
    pictures.delete(old);
    unused.then(({ image }) => URL.revokeObjectURL(image.src), () => {});
  }
  return picture;
}

export function preload(places) {
  const pages = new Map(places.filter(Boolean).map((x) => [`${x.page} ${x.file}`, x]));
  for (const { file, page } of [...pages.values()].slice(0, KEPT / 3)) fetched(file, page);
}

export async function show(place, page = place?.page) {
  const own = (shown = place && { place, page });
  byId("scan").hidden = !place;
  if (!place) return;
  byId("sheet").hidden = true; // The last page must never stand beside the next value.
  say("scan-note", "Loading the page…");
  say("scan-name", place.file);
  try {
    const picture = await fetched(place.file, page);
    if (own !== shown) return;
    Object.assign(own, picture);
    picture.image.alt = `Page ${page} of ${place.file}`;
    byId("sheet").firstElementChild.replaceWith(picture.image);
    byId("sheet").hidden = false;
    say("scan-note", "");
    if (picture.pages > 1) say("scan-name", `${place.file}, page ${page} of ${picture.pages}`);
    arrange();
  } catch (error) {
    if (own === shown) say("scan-note", explained(error));
    if (own === shown) own.failed = true;
  }
}

function arrange() {
  if (!shown?.image) return;
  const { place, page, pages, image } = shown;
  const [viewport, sheet] = [byId("viewport"), byId("sheet")];
  const box = page === place.page ? place.box : null;
  const [left, top, right, bottom] = box ?? [0, 0, 1, 0];
  const legible = Math.min(Math.max(viewport.clientWidth, 800), viewport.clientWidth / (right - left));
  const fitting = (viewport.clientHeight * image.naturalWidth) / image.naturalHeight;
  sheet.style.width = `${whole ? Math.min(fitting, viewport.clientWidth) : legible}px`;
  byId("box").hidden = !box;
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [side, share] of Object.entries(sides)) byId("box").style[side] = `${share * 100}%`;
  viewport.scrollLeft = (sheet.offsetWidth * (left + right) - viewport.clientWidth) / 2;
  viewport.scrollTop = (sheet.offsetHeight * (top + bottom) - viewport.clientHeight) / 2;
  say("zoom", whole ? "Zoom in" : "Whole page");
  document.querySelector("[data-act=previousPage]").hidden = page <= 1;
  document.querySelector("[data-act=nextPage]").hidden = page >= pages;
}

export function zoom() {
  whole = !whole;
  arrange();
}

export function turn(step) {
  const page = shown?.page + step;
  if (page >= 1 && page <= shown?.pages) show(shown.place, page);
}

export function retry() {
  if (shown?.failed) show(shown.place, shown.page);
}

new ResizeObserver(arrange).observe(byId("scan"));
