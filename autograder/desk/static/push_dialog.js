// The dialog that previews a push to the LMS. Its texts are those of `autograder push`.

import { $, createElement } from "./dom.js";

let previewDigest = "";

/** Return the body of a request for `task`, with the dialog's options. */
export function makePushRequest(task) {
  return { task, auto_only: $("#auto-only").checked, scale: $("#scale").value, digest: previewDigest };
}

/** Show `preview`, or only the `status` text with the CSS class `tone` if there is none yet. */
export function showPreview({ preview, status = "", tone = "note", isRunning = false }) {
  previewDigest = preview?.digest ?? "";
  $("#push fieldset").disabled = isRunning;
  Object.assign($("#push .notice"), { hidden: !status, className: `notice ${tone}` });
  $("#push .notice p").textContent = status;
  $("#push-heading").textContent = preview?.heading ?? "";
  $("#push-question").textContent = preview?.question ?? "";
  $("#push-notes").replaceChildren(...(preview?.notes ?? []).map((note) => createElement("li", {}, note)));
  $("#push-changes").hidden = $("#post").disabled = !preview?.rows.length;
  $("#push thead").replaceChildren(createRow("th", preview?.column_titles ?? []));
  $("#push tbody").replaceChildren(...(preview?.rows ?? []).map((cells) => createRow("td", cells)));
}

function createRow(cellTag, texts) {
  return createElement("tr", {}, ...texts.map((text) => createElement(cellTag, {}, text)));
}
