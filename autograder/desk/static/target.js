// The graded cell that the marking page shows, and the page's status line.

import { $ } from "./dom.js";

const desk = $("#desk");

/** `requestedId` is the submission to open first. `nextUrl` is set if only that one is to be marked. */
export const { label, requestedId, nextUrl } = desk.dataset;
/** Whether the marker came from the review queue, and gets only answers that need review. */
export const isFromQueue = "fromQueue" in desk.dataset;
export const maxPoints = Number(desk.dataset.points);
export const isTest = desk.classList.contains("for-test");

/** Return the URL of this cell's endpoint `page`, such as "save", with the parameters in `query`. */
export function buildUrl(page, query = {}) {
  const queryString = new URLSearchParams(query).toString();
  return desk.dataset.urlTemplate.replace("/PAGE?", `/${page}?`) + (queryString && `&${queryString}`);
}

/** Display `text` in the status line. */
export function showMessage(text, { isWarning = false } = {}) {
  Object.assign($("#status-message"), { textContent: text, className: isWarning ? "warning" : "" });
}

export const showWarning = (text) => showMessage(text, { isWarning: true });

/** Parse `text` as a decimal number, accepting a decimal comma and U+2212. Return NaN if it is invalid. */
export function parseNumber(text) {
  const normalized = text.trim().replace(",", ".").replace("−", "-");
  return /^[-+]?(\d+\.?\d*|\.\d+)$/.test(normalized) ? Number(normalized) : NaN;
}

export const roundScore = (value) => Math.round(value * 1e6) / 1e6;
