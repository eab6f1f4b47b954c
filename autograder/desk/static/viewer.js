// The dialog over the marking page, which displays a notebook, the answer list or an image.

import { $, $$, createElement } from "./dom.js";
import { sendRequest } from "./http.js";
import { getKeyLabel } from "./panel.js";
import { state } from "./state.js";
import { buildUrl } from "./target.js";

const ZOOM_FACTOR = 1.4;
const MIN_WIDTH = 100; // CSS pixels
const MAX_WIDTH = 12_000;
const dialog = $("#viewer");
const content = $("#viewer > div");
/** The image on the page that the dialog displays, if any. */
let sourceImage = null;

/** Show `html` from the server. A list of answers opens at the one that was last on the screen. */
export function showHtml(html) {
  sourceImage = null;
  content.innerHTML = html;
  dialog.classList.remove("image");
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  for (const key of $$("[data-key-of]", content)) key.textContent = getKeyLabel(key.dataset.keyOf);
  const rows = $$("[data-answer]", content);
  const currentRow = rows.find((row) => row.dataset.members.split(" ").includes(state.lastShownId));
  if (currentRow) currentRow.ariaCurrent = true;
  (currentRow ?? rows[0] ?? content).focus({ preventScroll: true });
  currentRow?.scrollIntoView({ block: "center" });
  $(".current", content)?.scrollIntoView();
}

const listImages = () => $$(".answer-body img[src], #panes .figures img");

/** Fit `original` into the dialog. A portrait image taller than the viewport fills its width instead. */
export function showImage(original = listImages()[0]) {
  if (!original) return;
  showHtml($("#image-viewer").innerHTML);
  dialog.classList.add("image");
  sourceImage = original;
  const viewport = $(".viewport", content);
  const image = createElement("img", { src: original.src, alt: original.alt });
  const { naturalWidth: width, naturalHeight: height } = original;
  const isPortraitPage = height > width && height > viewport.clientHeight;
  const fittedWidth = isPortraitPage || !height ? Infinity : (viewport.clientHeight * width) / height;
  image.style.width = fittedWidth < viewport.clientWidth ? `${fittedWidth}px` : "100%";
  viewport.append(image);
  viewport.focus();
  // The server appends a key to the URL of each image that it downscaled.
  const key = original.src.match(/#(\w+)$/)?.[1];
  if (key) loadFullSize(image, key);
}

/** Replace the source of `image` by the full-size image that `key` identifies. */
async function loadFullSize(image, key) {
  const reply = await sendRequest(buildUrl("image", { answer: state.lastShownId, key })).catch(() => null);
  if (reply) image.src = reply.url;
}

/** Scale the image by `factor`, about the centre of the viewport. */
function zoomImage(factor) {
  const viewport = $(".viewport", content);
  const image = $("img", viewport);
  const { scrollLeft, scrollTop, clientWidth, clientHeight } = viewport;
  const width = Math.min(Math.max(image.width * factor, MIN_WIDTH), MAX_WIDTH);
  const ratio = width / image.width;
  image.style.width = `${width}px`;
  viewport.scrollLeft = (scrollLeft + clientWidth / 2) * ratio - clientWidth / 2;
  viewport.scrollTop = scrollTop && (scrollTop + clientHeight / 2) * ratio - clientHeight / 2;
  viewport.focus();
}

function showNextImage() {
  const images = listImages();
  const nextImage = images[images.indexOf(sourceImage) + 1];
  if (nextImage) showImage(nextImage);
  else dialog.close();
}

const IMAGE_ACTIONS = new Map([
  ["+", () => zoomImage(ZOOM_FACTOR)],
  ["=", () => zoomImage(ZOOM_FACTOR)],
  ["-", () => zoomImage(1 / ZOOM_FACTOR)],
  ["z", showNextImage],
]);

/** Handle the key `event` while this dialog or the help dialog is open. */
export function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (dialog.open && sourceImage && IMAGE_ACTIONS.has(key)) return IMAGE_ACTIONS.get(key)();
  const sibling = { arrowdown: "nextElementSibling", arrowup: "previousElementSibling" }[key];
  if (sibling && event.target.matches("[data-answer]")) {
    event.preventDefault();
    event.target[sibling]?.focus();
  }
  if (key === "n") document.body.classList.toggle("with-names");
  if (["w", "l", "z", "?"].includes(key)) $("dialog[open]").close();
}

content.addEventListener("click", ({ target }) => {
  IMAGE_ACTIONS.get(target.closest("[data-key]")?.dataset.key)?.();
});
