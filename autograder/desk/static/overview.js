// The overview and the student page: load the class section, start background jobs, and poll them.

import { $, $$, formatCount } from "./dom.js";
import { sendRequest } from "./http.js";
import * as outbox from "./outbox.js";
import { makePushRequest, showPreview } from "./push_dialog.js";

const urls = $("main").dataset;
const TASK_LABELS = {
  grade: "Grading",
  release: "Releasing feedback",
  pull: "Pulling",
  preview: "Comparing with the LMS",
  push: "Pushing",
};
const NO_TIMEOUT = { signal: undefined };
const POLL_MS = 400;
let backupNotice = "";
let isPolling = false;

async function loadClassSection() {
  if (!urls.classUrl) return;
  try {
    $("#class").innerHTML = await sendRequest(urls.classUrl, undefined, NO_TIMEOUT);
  } catch (error) {
    $("#class").replaceChildren();
    showNotice("bad", error.message);
  }
}

async function reloadSection() {
  const page = new DOMParser().parseFromString(await sendRequest(location.href, undefined, NO_TIMEOUT), "text/html");
  $("[data-reload]").replaceWith($("[data-reload]", page));
}

/** Display `text` and `log` in the job notice, with the CSS class `tone`. */
function showNotice(tone, text, log = "") {
  $("#push")?.close(); // it would cover the notice
  Object.assign($("#job"), { hidden: false, className: `notice ${tone}` });
  $("#job p").textContent = text;
  Object.assign($("#job pre"), { textContent: log, hidden: !log });
  $("#job progress").hidden = true;
}

function showJob(job) {
  const { task, is_running: isRunning, has_failed: hasFailed, done, total, result, notes, log } = job;
  for (const button of $$("[data-task], #confirm-release, #preview-push")) button.disabled = Boolean(isRunning);
  const progressText = total ? `${TASK_LABELS[task]}: ${done} of ${total}` : `${TASK_LABELS[task]}…`;
  if (task === "preview" && $("#push")?.open) {
    $("#job").hidden = true;
    if (hasFailed) return showPreview({ status: log, tone: "bad" });
    return showPreview(isRunning ? { status: progressText, isRunning } : { preview: job.preview });
  }
  if (task === "preview" && !isRunning) return $("#job").toggleAttribute("hidden", true);
  if (hasFailed) return showNotice("bad", `${TASK_LABELS[task]} did not finish.`, log);
  if (!isRunning) return showNotice(job.needs_review ? "wait" : "good", `${result} ${backupNotice}`, notes ?? log);
  showNotice("note", progressText);
  const bar = $("#job progress");
  bar.hidden = false;
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

/** Poll until `job` has ended, then reload the parts of the page that it may have changed. */
async function pollJob(job) {
  if (isPolling) return; // the running loop always polls the latest job
  isPolling = true;
  while (job.is_running) {
    showJob(job);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    job = await sendRequest(urls.jobUrl).catch(() => job);
  }
  isPolling = false;
  await Promise.allSettled([loadClassSection(), reloadSection()]);
  if (job.task) showJob(job);
  else showNotice("bad", "The server was restarted. The results that were already stored are kept.");
}

/** POST `body` to `url` after flushing the outbox, and poll the job that it starts. */
async function startJob(url, body) {
  await outbox.flush();
  try {
    const job = await sendRequest(url, body, NO_TIMEOUT);
    backupNotice = job.backup ? `The previous files are backed up in ${job.backup}.` : "";
    pollJob(job);
  } catch (error) {
    showNotice("bad", error.message);
  }
}

/** Open the release dialog, with a warning for each reason to wait. */
function confirmRelease() {
  const { provisionalCount = 0, reviewCount = 0 } = $("#queue")?.dataset ?? {};
  const warnings = [];
  if (+provisionalCount)
    warnings.push(`${formatCount(+provisionalCount, "student")} will see a total that is not final.`);
  if (+reviewCount)
    warnings.push(
      `${formatCount(+reviewCount, "student")} will see no final score, or will keep the page released before.`,
    );
  if (outbox.getAllOperations().length) warnings.push("This browser holds marks that are not saved.");
  $("#release .notice").hidden = !warnings.length;
  $("#release .notice p").textContent = warnings.join(" ");
  $("#release").showModal();
}

/** Open the push dialog if it is closed, and fill it with a new preview. */
function previewPush() {
  showPreview({ status: `${TASK_LABELS.preview}…`, isRunning: true });
  if (!$("#push").open) $("#push").showModal();
  startJob(urls.jobUrl, makePushRequest("preview"));
}

document.addEventListener("click", ({ target, detail: clickCount }) => {
  if (clickCount > 1) return;
  if (target.matches("[data-task]")) startJob(urls.jobUrl, { task: target.dataset.task });
  if (target.matches("button[data-resolve-url]")) startJob(target.dataset.resolveUrl, {});
  if (target.matches("#confirm-release")) confirmRelease();
  if (target.matches("#preview-push")) previewPush();
  if (target.matches("#post")) startJob(urls.jobUrl, makePushRequest("push"));
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("#auto-only, #scale")) previewPush();
  if (!target.matches("input[data-resolve-url]") || !target.files.length) return;
  const form = new FormData();
  form.append("file", target.files[0]);
  target.value = "";
  startJob(target.dataset.resolveUrl, form);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  startJob(event.target.dataset.resolveUrl, new FormData(event.target));
});

document.addEventListener("input", ({ target }) => {
  if (!target.matches("#student-search")) return;
  const searchText = target.value.trim().toLowerCase();
  for (const row of $$("#students tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(searchText);
  }
});

await outbox.flush();
loadClassSection();
const latestJob = await sendRequest(urls.jobUrl);
if (latestJob.is_running) pollJob(latestJob);
