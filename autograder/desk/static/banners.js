// Render the outbox as banners: operations that cannot be sent, and conflicts.
//
// localStorage is separate for each port, but cookies are not. So a cookie tells a desk that was restarted
// on another port how many operations are unsent here, and a downloaded file can transfer them.

import { $, formatCount, createElement } from "./dom.js";
import * as outbox from "./outbox.js";

const { home } = document.body.dataset;
const COOKIE_PREFIX = "desk-unsent-";
const COOKIE_SECONDS = 90 * 24 * 3600;
const PORT = location.port || (location.protocol === "https:" ? "443" : "80");
let renderedSignature;
/** The count in this port's cookie. A retry must not bring back one that another desk has cleared. */
let reportedCount;
let importError = "";

/** Return a notice with the CSS class `tone`, the nodes or strings in `content`, and `buttons`. */
function createBanner(tone, content, ...buttons) {
  return createElement(
    "div",
    { className: `notice ${tone}` },
    createElement("div", { className: "grow" }, ...content),
    ...buttons,
  );
}

const createButton = (text, onclick) => createElement("button", { onclick }, text);
const createRestartCommand = (port) => createElement("code", {}, `autograder mark --port=${port}`);

function describeGrade(score, comment) {
  return `${score ?? "no score"}${comment ? `, “${comment.slice(0, 120)}”` : ""}`;
}

function describeAnswers(label, ids) {
  return `${label}, ${ids.length > 1 ? `${ids.length} answers` : `answer ${ids[0].slice(0, 4)}`}`;
}

function describeOperation(operation) {
  const action = operation.kind === "undo" ? "undo" : describeGrade(operation.score, operation.body.comment);
  return `${describeAnswers(operation.label, outbox.getSubmissionIds(operation))}: ${action}`;
}

/** Return the banner that lists the `pending` operations, with the error message `failure`. */
function createFailureBanner(pending, failure) {
  const content = [
    `${formatCount(pending.length, "mark")} not saved yet. ${failure} `,
    "They are kept in this browser, and sent again every few seconds.",
    createElement("ul", {}, ...pending.map((operation) => createElement("li", {}, describeOperation(operation)))),
    "If the desk has stopped, start it with ",
    createRestartCommand(PORT),
    ". To send them from a desk at another address, download them and choose “Send marks from a file” there.",
  ];
  const buttons = [createButton("Try now", outbox.flush), createButton("Download", downloadPending)];
  const refused = pending.filter((operation) => operation.isRefused);
  if (refused.length) buttons.push(createButton("Discard", () => refused.forEach(outbox.dismissOperation)));
  return createBanner("bad", content, ...buttons);
}

/** Return the banner that describes the conflicts of `operation`, with buttons to resolve them. */
function createConflictBanner(operation) {
  const { conflicts } = operation;
  const [first] = conflicts;
  const subject = describeAnswers(
    operation.label,
    conflicts.map((conflict) => conflict.submission),
  );
  const link = createElement(
    "a",
    { className: "button", href: `${operation.page}&answer=${first.submission}` },
    "Open it",
  );
  const isUndo = operation.kind === "undo";
  const isAnswerChanged = conflicts.some((conflict) => conflict.version === null);
  const cause = isAnswerChanged
    ? "the answer or its grading changed"
    : `${first.marker || "someone in the formgrader"} gave ${describeGrade(first.score, first.comment)}`;
  const text = isUndo
    ? `${subject}: ${cause} after you saved, so your mark was not undone.`
    : `${subject}: ${cause} while you had it open. Your ${describeGrade(operation.score, operation.body.comment)} was not saved.`;
  const dismiss = () => outbox.dismissOperation(operation);
  const choices =
    isUndo || isAnswerChanged
      ? [createButton("Dismiss", dismiss)]
      : [createButton("Keep theirs", dismiss), createButton("Use mine", () => outbox.overwriteConflicts(operation))];
  return createBanner("wait", [text], link, ...choices);
}

/** Store the `count` of unsent operations of the desk on `port`. A count of 0 deletes the cookie. */
function setUnsentCookie(port, count) {
  document.cookie = `${COOKIE_PREFIX}${port}=${count}; path=${home}; max-age=${count && COOKIE_SECONDS}; samesite=lax`;
}

/** Return a `[port, count]` pair for each other port whose desk has unsent operations. */
function readUnsentCookies() {
  const matches = document.cookie.matchAll(new RegExp(`${COOKIE_PREFIX}(\\d+)=(\\d+)`, "g"));
  return [...matches].map(([, port, count]) => [port, Number(count)]).filter(([port]) => port !== PORT);
}

let unsentByPort = readUnsentCookies();

function clearUnsentCount(port) {
  setUnsentCookie(port, 0);
  unsentByPort = unsentByPort.filter(([otherPort]) => otherPort !== port);
  renderBanners();
}

function createOtherPortBanner([port, count]) {
  const content = [
    `This browser has ${formatCount(count, "unsent mark")} from the desk on port ${port}. Start a desk with `,
    createRestartCommand(port),
    " and open it. If that desk's page is still open, you can download them there and send the file here.",
  ];
  const input = createElement("input", { type: "file", accept: ".json", className: "send-marks" });
  const chooser = createElement("label", { className: "button" }, "Send marks from a file", input);
  return createBanner(
    "bad",
    content,
    chooser,
    createButton("Dismiss", () => clearUnsentCount(port)),
  );
}

function downloadPending() {
  const text = JSON.stringify({ port: PORT, operations: outbox.getPendingOperations() }, null, 2);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  createElement("a", { href, download: "unsent-marks.json" }).click();
}

/** Return whether an imported operation is a save or an undo whose URLs belong to this desk. */
function isOperationForThisDesk({ id, address: requestUrl, page, body }) {
  const isOwnUrl = (url, pattern) => url.startsWith(`${home}/`) && pattern.test(url.slice(home.length));
  return (
    typeof id === "string" &&
    Object.keys(body.versions).length > 0 &&
    isOwnUrl(requestUrl, /^\/[^/?]+\/(save|undo)\?/) &&
    isOwnUrl(page, /^\/[^/?]+\/mark\?/)
  );
}

/** Enqueue the operations in `file`, which `downloadPending` wrote. If one is invalid, enqueue none. */
async function importOperations(file) {
  try {
    const { port, operations } = JSON.parse(await file.text());
    if (!operations.every(isOperationForThisDesk)) throw new TypeError("Not an operation of this desk.");
    operations.forEach((operation) => outbox.enqueue({ ...operation, failure: undefined }));
    importError = "";
    clearUnsentCount(port);
  } catch {
    importError = `${file.name} is not a file of unsent marks from this desk. Nothing was sent.`;
    renderBanners();
  }
}

function renderBanners() {
  const [all, pending] = [outbox.getAllOperations(), outbox.getPendingOperations()];
  const failure = pending.find((operation) => operation.failure)?.failure;
  const conflicted = all.filter((operation) => operation.conflicts);
  const hasProblem = Boolean(failure) || conflicted.length > 0;
  $("#save-status").textContent = hasProblem ? "Not saved" : all.length ? "Saving…" : "All saved";
  $("#save-status").classList.toggle("failed", hasProblem);
  if (pending.length !== reportedCount) setUnsentCookie(PORT, (reportedCount = pending.length));
  // Replacing unchanged banners at each retry would remove a button while it is being clicked.
  const signature = JSON.stringify([failure && pending, conflicted, unsentByPort, importError]);
  if (signature === renderedSignature) return;
  renderedSignature = signature;
  $("#outbox").replaceChildren(
    ...(importError ? [createBanner("bad", [importError])] : []),
    ...(failure ? [createFailureBanner(pending, failure)] : []),
    ...conflicted.map(createConflictBanner),
    ...unsentByPort.map(createOtherPortBanner),
  );
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".send-marks") || !target.files.length) return;
  importOperations(target.files[0]);
  target.value = "";
});
outbox.events.addEventListener("changed", renderBanners);
renderBanners();
