// Save the draft and undo saves through the outbox, and handle the server's replies.

import * as draft from "./draft.js";
import * as leases from "./leases.js";
import * as navigation from "./navigation.js";
import * as outbox from "./outbox.js";
import { state, updateState } from "./state.js";
import { buildUrl, label, maxPoints, showMessage, showWarning } from "./target.js";

/** Enqueue an operation of `kind`, "save" or "undo", for `card`. Return the operation. */
function enqueueWrite(kind, card, body) {
  state.writeCount += 1;
  for (const id of Object.keys(card.versions)) state.writeCountById.set(id, state.writeCount);
  return outbox.enqueue({ kind, address: buildUrl(kind), page: buildUrl("mark"), label, score: body.score, body });
}

/** Save the draft and advance. An outdated grade on a test is kept only if `isConfirmed`. */
export async function saveDraft({ isConfirmed = false } = {}) {
  const { card } = state;
  const decision = draft.buildDecision();
  const isChanged = draft.isDraftChanged();
  if (!draft.isScoreTextValid()) return showWarning(`The score must be a number from 0 to ${maxPoints}.`);
  if (decision.score === null && card.auto_score === null && card.score === null) {
    return showWarning("No item is selected. Press 0 for no points, or → to skip.");
  }
  if (card.needs_choice && !isChanged && !isConfirmed) {
    return showWarning("This mark was given for an earlier answer. Press D for the grader's score, or K to keep it.");
  }
  // An unchanged grade is not saved again, so it stays attributed to its marker.
  if (isChanged || card.needs_confirmation) {
    const ownVersion = { [card.submission_id]: card.versions[card.submission_id] };
    const versions = state.draft.isIndividual ? ownVersion : card.versions;
    const offeredIds = state.rubric.items.map((item) => item.id);
    const { id } = enqueueWrite("save", card, { versions, offered: offeredIds, ...decision });
    state.undoStack.push({ saveIds: [id], versions, card, draft: state.draft });
    if (decision.comment) state.summary.comments = [...new Set([decision.comment, ...state.summary.comments])];
    const studentCount = Object.keys(versions).length;
    showMessage(
      `Last: ${decision.score ?? card.auto_score ?? "no score"} / ${maxPoints}${studentCount > 1 ? ` for ${studentCount} students` : ""}`,
    );
  }
  state.skippedIds.delete(card.submission_id);
  navigation.closeCard();
  await navigation.advance();
}

/** Remove the manual score, and an outdated comment that was not edited, and save. */
export function useAutoScore() {
  const { card } = state;
  if (!card.is_auto_score_offered) return;
  draft.clearScore();
  if (card.is_comment_outdated && state.draft.comment === card.comment) draft.editDraft({ comment: "" });
  return saveDraft({ isConfirmed: true });
}

/** Undo a save, whether or not it has reached the server, and show its card and draft again. */
function undoSave({ saveIds, versions, card, draft: savedDraft }) {
  for (const saveId of saveIds) {
    outbox.removeOperation(saveId);
    enqueueWrite("undo", card, { save_id: saveId, versions });
  }
  navigation.leaveCard();
  navigation.showCard(card, savedDraft);
  showMessage("Undoing…");
}

/** Undo the last entry of the undo stack: a save, or a rubric change that has an `inverse`. */
export async function undoLast() {
  const entry = state.undoStack.pop();
  if (!entry) return showWarning("There is nothing to undo.");
  if (!entry.inverse) return undoSave(entry);
  try {
    await leases.sendRubricChange(entry.inverse);
  } catch (error) {
    if (!error.isRejected) state.undoStack.push(entry);
    throw error;
  }
  showMessage("The rubric change is undone.");
  navigation.reloadCard();
}

/** Display the result of the undo `operation`. `isOnScreen` is whether it concerns the current card. */
function reportUndo(operation, isOnScreen) {
  if (operation.conflicts) {
    if (isOnScreen) updateState({ draft: draft.createDraft(state.card) });
    showWarning("That mark has been changed again since, so it was not undone.");
  } else if (!outbox.getPendingOperations().some((other) => other.id > operation.id)) {
    showMessage(isOnScreen ? "Undone. Change it if you like, and press Enter to save." : "Undone.");
  }
}

/** Warn if the server stored another score than the one that `operation` displayed. */
function reportSave(operation, { scores = {} }) {
  const otherScore = Object.values(scores).find((score) => score !== operation.score);
  if (otherScore === undefined) return;
  showWarning(`Saved as ${otherScore}, not ${operation.score}: another marker has changed the rubric.`);
}

outbox.events.addEventListener("completed", ({ detail: { operation, reply } }) => {
  if (operation.page !== buildUrl("mark")) return;
  const isOnScreen = outbox.getSubmissionIds(operation).some((id) => id in (state.card?.versions ?? {}));
  const isUndo = operation.kind === "undo";
  if (isUndo) reportUndo(operation, isOnScreen);
  else reportSave(operation, reply);
  if (isOnScreen) navigation.reloadCard({ isChangeKnown: isUndo });
  else if (state.view === "finished") navigation.advance();
  else if (operation.wasDelayed) leases.renewLeases();
});

// "Use mine" is a second save, which the same Undo must reverse.
outbox.events.addEventListener("overwritten", ({ detail: { previousId, id } }) => {
  state.undoStack.find((entry) => entry.saveIds?.includes(previousId))?.saveIds.push(id);
});

outbox.events.addEventListener("dismissed", () => navigation.reloadCard());
