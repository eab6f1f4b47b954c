// The draft: a marker's unsaved decision on one card, and its score under the current rubric.
//
// A draft is immutable. Its fields are:
//   selectedIds   Rubric item ids. Ids of removed items stay, and count again if the item is restored.
//   adjustment    Points beyond the items' sum, or null. With null and no item selected there is no score.
//   scoreText     The text of the score input while it is being typed, or null.
//   comment       The text of the comment input.
//   isIndividual  Whether to save for the displayed submission only, and not for its whole group.

import { state, updateState } from "./state.js";
import { nextUrl, isTest, maxPoints, roundScore, parseNumber } from "./target.js";

const clampScore = (value) => roundScore(Math.min(Math.max(value, 0), maxPoints));
const findSelectedItems = (selectedIds) => state.rubric.items.filter((item) => selectedIds.includes(item.id));

/** Return the score of `card` before the adjustment, as `Rubric.compute_score` does on the server. */
function sumItems(card, selectedIds) {
  const baseScore = isTest ? (card.auto_score ?? 0) : state.rubric.starts_at_full_points ? maxPoints : 0;
  return findSelectedItems(selectedIds).reduce((sum, item) => sum + item.points, baseScore);
}

/** Return the adjustment that yields `score` on `card` together with `selectedIds`. */
function computeAdjustment(card, selectedIds, score) {
  const sum = sumItems(card, selectedIds);
  if (clampScore(sum) !== score) return roundScore(score - sum);
  return findSelectedItems(selectedIds).length ? null : 0;
}

/** Return the draft that equals the stored grade of `card`. */
export function createDraft(card) {
  const { selected_ids: selectedIds, score, comment } = card;
  let adjustment = card.adjustment || null;
  if (score !== null && !findSelectedItems(selectedIds).length)
    adjustment = computeAdjustment(card, selectedIds, score);
  return { selectedIds, adjustment, scoreText: null, comment, isIndividual: Boolean(nextUrl) };
}

/** Return the score of the draft on `card`, or null if it has none. */
export function computeScore(card = state.card, { selectedIds, adjustment } = state.draft) {
  if (adjustment === null && !findSelectedItems(selectedIds).length) return null;
  return clampScore(sumItems(card, selectedIds) + (adjustment ?? 0));
}

/** Return the fields of a save request that `draft` determines. `ticks` holds the selected ids. */
export function buildDecision(card = state.card, draft = state.draft) {
  const score = computeScore(card, draft);
  return {
    score,
    ticks: score === null ? [] : draft.selectedIds.toSorted(),
    adjustment: score === null ? null : (draft.adjustment ?? 0),
    comment: draft.comment.trim(),
  };
}

/** Return whether `text` is empty, or a number from 0 to the cell's points. */
export function isScoreTextValid(text = state.draft.scoreText) {
  return !text?.trim() || (parseNumber(text) >= 0 && parseNumber(text) <= maxPoints);
}

/** Return whether the draft differs from the stored grade of the current card. */
export function isDraftChanged() {
  const { card } = state;
  if (!card) return false;
  const storedDecision = buildDecision(card, createDraft(card));
  return !isScoreTextValid() || JSON.stringify(buildDecision()) !== JSON.stringify(storedDecision);
}

/** Replace the draft by a copy with `changes`. Do nothing if no card is displayed. */
export function editDraft(changes) {
  if (state.card) updateState({ draft: { ...state.draft, ...changes } });
}

function setScore(score, selectedIds = state.draft.selectedIds, scoreText = null) {
  editDraft({ selectedIds, adjustment: computeAdjustment(state.card, selectedIds, score), scoreText });
}

export function toggleItem(itemId) {
  if (!state.card) return;
  const { selectedIds, adjustment } = state.draft;
  const toggledIds = selectedIds.includes(itemId)
    ? selectedIds.filter((id) => id !== itemId)
    : [...selectedIds, itemId];
  // Deselecting the last item clears the score, so that Enter cannot save 0 by accident.
  editDraft({ selectedIds: toggledIds, adjustment: adjustment || null, scoreText: null });
}

/** Store the typed `scoreText`, and update the adjustment if it is a valid score. */
export function setScoreText(scoreText) {
  if (!state.card) return updateState();
  if (!scoreText.trim()) editDraft({ adjustment: null, scoreText });
  else if (!isScoreTextValid(scoreText)) editDraft({ scoreText });
  else setScore(roundScore(parseNumber(scoreText)), state.draft.selectedIds, scoreText);
}

export const setZeroScore = () => setScore(0, []);

/** Give full points. On a written answer, also select every item with positive points. */
export function setFullScore() {
  const positiveItems = isTest ? [] : state.rubric.items.filter((item) => item.points > 0);
  setScore(
    maxPoints,
    positiveItems.map((item) => item.id),
  );
}

export function addToScore(step) {
  setScore(clampScore((computeScore() ?? sumItems(state.card, [])) + step));
}

export const clearScore = () => editDraft({ selectedIds: [], adjustment: null, scoreText: null });

/** Return `draft` without valid typed text, so that the score input shows the computed score again. */
export function normalizeDraft(draft) {
  return draft && isScoreTextValid(draft.scoreText) ? { ...draft, scoreText: null } : draft;
}
