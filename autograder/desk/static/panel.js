// Render the score, the rubric, the comment and the progress from the state, and write edits to the draft.

import { $, $$, formatCount } from "./dom.js";
import * as draft from "./draft.js";
import { state, subscribe, updateState } from "./state.js";

export const scoreInput = $("#score input");
const commentInput = $("#comment-field textarea");
let renderedSignature = "";

/** Return the label of the number key that toggles the item `itemId`. */
export function getKeyLabel(itemId) {
  const number = state.keyItemIds.indexOf(itemId) + 1;
  return number < 10 ? `${number}` : number < 19 ? `⇧${number - 9}` : "·";
}

/** Set the value of `input` only if it differs, since any assignment moves the caret. */
function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

function renderRubric() {
  const { rubric, keyItemIds, summary } = state;
  const signature = JSON.stringify([rubric.html, keyItemIds]);
  if (signature !== renderedSignature) {
    renderedSignature = signature;
    $("#rubric").innerHTML = rubric.html;
    const rowById = new Map($$("#rubric .item").map((row) => [$("input", row).value, row]));
    for (const [itemId, row] of rowById) $("kbd", row).textContent = getKeyLabel(itemId);
    $("#items")?.append(...keyItemIds.flatMap((itemId) => rowById.get(itemId) ?? []));
  }
  for (const checkbox of $$("#rubric .item input"))
    checkbox.checked = Boolean(state.draft?.selectedIds.includes(checkbox.value));
  for (const button of $$("#rubric [data-item]")) {
    const useCount = summary.useCounts[button.dataset.item];
    Object.assign(button, { textContent: `×${useCount}`, hidden: !useCount });
  }
  const isInKeyOrder = rubric.items.every((item, index) => item.id === keyItemIds[index]);
  $("#rubric-changed").hidden = !state.isRubricChangedElsewhere;
  $("#rubric-changed button").textContent = isInKeyOrder ? "Dismiss" : "Use the new order";
}

function renderScore() {
  const { card } = state;
  const { score = null, ticks: selectedIds = [], adjustment } = card ? draft.buildDecision() : {};
  setValue(scoreInput, state.draft?.scoreText ?? `${score ?? ""}`);
  scoreInput.placeholder = score ?? card?.auto_score ?? "–";
  scoreInput.ariaInvalid = Boolean(card) && !draft.isScoreTextValid();
  const notes = [];
  if (card && card.auto_score !== null) notes.push(`The grader gave ${card.auto_score}`);
  if (adjustment && selectedIds.length) notes.push(`${adjustment > 0 ? "+" : "−"}${Math.abs(adjustment)} adjustment`);
  $("#score-note").textContent = notes.join("; ");
}

function renderSaveButton() {
  const groupSize = state.card ? Object.keys(state.card.versions).length : 1;
  const groupLabel = state.draft?.isIndividual ? "Save for this one only" : `Save for all ${groupSize}, and next`;
  $("#save span").textContent = groupSize === 1 ? "Save and next" : groupLabel;
}

function renderProgress() {
  const { doneCount, totalCount } = state.summary;
  $("#progress .bar span").style.width = `${totalCount ? (100 * doneCount) / totalCount : 0}%`;
  $("#progress > span").textContent = totalCount ? `${doneCount} of ${totalCount}` : "";
  const draftCount = state.unsavedDrafts.size;
  Object.assign($("#unsaved"), {
    hidden: !draftCount,
    textContent: `${formatCount(draftCount, "answer")} left unsaved`,
  });
}

subscribe(() => {
  renderRubric();
  renderScore();
  setValue(commentInput, state.draft?.comment ?? "");
  renderSaveButton();
  renderProgress();
});

$("#rubric").addEventListener("change", ({ target }) => {
  target.blur();
  draft.toggleItem(target.value);
  updateState(); // with no card, this clears the checkbox again
});
scoreInput.addEventListener("focus", () => scoreInput.select());
scoreInput.addEventListener("blur", () => updateState({ draft: draft.normalizeDraft(state.draft) }));
scoreInput.addEventListener("input", () => draft.setScoreText(scoreInput.value));
commentInput.addEventListener("input", () => draft.editDraft({ comment: commentInput.value }));
