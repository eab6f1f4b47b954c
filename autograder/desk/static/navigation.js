// Navigate between cards: next, back, skip, and by submission id.

import { createDraft, isDraftChanged, normalizeDraft } from "./draft.js";
import * as leases from "./leases.js";
import * as outbox from "./outbox.js";
import { state, updateState } from "./state.js";
import { nextUrl, isFromQueue, showWarning } from "./target.js";

const RETRY_MS = 2000;
let isAdvancing = false;

const hasCommonSubmission = (card, other) => Object.keys(card.versions).some((id) => id in other.versions);

/** Show `card` with `draft`, or else with its unsaved draft, or else with its stored grade. */
export function showCard(card, draft) {
  if (document.activeElement?.closest("#panel")) document.activeElement.blur();
  for (const id of Object.keys(card.versions)) {
    const unsavedDraft = state.unsavedDrafts.get(id);
    if (unsavedDraft?.isIndividual && id !== card.submission_id) continue;
    draft ??= unsavedDraft;
    state.unsavedDrafts.delete(id);
  }
  if (state.prefetchedCard && hasCommonSubmission(card, state.prefetchedCard)) state.prefetchedCard = null;
  if (!state.history.includes(card.submission_id)) state.history.push(card.submission_id);
  updateState({
    view: "card",
    card,
    draft: normalizeDraft(draft) ?? createDraft(card),
    historyIndex: state.history.lastIndexOf(card.submission_id),
    lastShownId: card.submission_id,
  });
  leases.renewLeases();
}

/** Remove the current card and its draft from the state, before the next one is loaded. */
export function closeCard() {
  if (document.activeElement?.closest("#panel")) document.activeElement.blur();
  updateState({ view: "loading", card: null, draft: null });
}

/** Stash the current card's changed draft. With `isNext`, a pending card is shown next again. */
export function leaveCard({ isNext = true } = {}) {
  const { card, draft } = state;
  if (!card) return;
  if (isDraftChanged()) state.unsavedDrafts.set(card.submission_id, draft);
  if (isNext && card.is_pending && !state.skippedIds.has(card.submission_id)) state.prefetchedCard = card;
}

/** After `closeCard`, show the next pending card, the next page, or the final message. */
export async function advance() {
  isAdvancing = true;
  try {
    if (nextUrl) return await openNextPage();
    const card = (await leases.fetchNextCard()) ?? (await fetchNextInList());
    if (state.card) return; // the marker has opened another card in the meantime
    if (!card) return updateState({ view: "finished", historyIndex: state.history.length });
    state.history = [...state.history.filter((id) => id !== card.submission_id), card.submission_id];
    showCard(card);
  } catch (error) {
    if (state.card) return;
    updateState({ view: "disconnected", connectionError: error.message, historyIndex: state.history.length });
  } finally {
    isAdvancing = false;
  }
}

/** Return the card after the last one shown in the answer list, or null. Used once nothing is pending. */
function fetchNextInList() {
  const index = state.listIds.indexOf(state.lastShownId);
  const nextId = index < 0 ? undefined : state.listIds[index + 1];
  return nextId ? leases.fetchCard(nextId) : null;
}

/** Open `nextUrl` once the outbox is empty. Throw if an operation cannot be sent. */
async function openNextPage() {
  await outbox.flush();
  const [pending] = outbox.getPendingOperations();
  if (pending) throw new Error(pending.failure ?? "");
  if (!state.card) location.assign(nextUrl);
}

/** Show the card of `submissionId`. With `listIds`, the arrow keys follow that list from now on. */
export async function openSubmission(submissionId, listIds) {
  const card = await leases.fetchCard(submissionId);
  if (!card) throw new Error("That submission has no graded answer here. Grade the class first.");
  leaveCard();
  if (listIds) Object.assign(state, { listIds, history: [...listIds] });
  showCard(card);
}

/**
 * Reload the current card from the server, keeping a changed draft. If the stored grade has changed
 * too, the old card is kept so that saving reports a conflict, unless `isChangeKnown`.
 */
export async function reloadCard({ isChangeKnown = false } = {}) {
  const shownCard = state.card;
  const card = shownCard && (await leases.fetchCard(shownCard.submission_id).catch(() => null));
  if (!card || state.card !== shownCard || leases.isStale(card)) return;
  const isSameVersion = card.versions[card.submission_id] === shownCard.versions[card.submission_id];
  if (!isDraftChanged()) updateState({ card, draft: { ...createDraft(card), isIndividual: state.draft.isIndividual } });
  else if (isSameVersion || isChangeKnown) updateState({ card });
}

export async function goBack() {
  if (state.historyIndex > 0) await openSubmission(state.history[state.historyIndex - 1]);
}

/** Show the next card in the history, or else skip the current card without saving. */
export async function goForward() {
  const { card, history, historyIndex } = state;
  if (historyIndex + 1 < history.length) return openSubmission(history[historyIndex + 1]);
  if (!card) return;
  if (nextUrl) return location.assign(nextUrl);
  if (isDraftChanged()) showWarning("Skipped without saving. Your changes are kept on this page.");
  if (card.is_pending || isFromQueue) state.skippedIds.add(card.submission_id);
  leaveCard({ isNext: false });
  closeCard();
  await advance();
}

export async function showSkipped() {
  state.skippedIds.clear();
  await advance();
}

export async function showUnsaved() {
  const [submissionId] = state.unsavedDrafts.keys();
  if (submissionId) await openSubmission(submissionId);
}

/** Show the next submission of the answer group, keeping the draft if its grade is the same. */
export async function showNextMember() {
  const shownCard = state.card;
  const memberIds = Object.keys(shownCard.versions);
  const card = await leases.fetchCard(memberIds[(memberIds.indexOf(shownCard.submission_id) + 1) % memberIds.length]);
  if (!card) return;
  state.history = state.history.map((id) => (id === shownCard.submission_id ? card.submission_id : id));
  const isSameVersion = card.versions[card.submission_id] === shownCard.versions[card.submission_id];
  if (!isSameVersion) leaveCard({ isNext: false });
  showCard(card, isSameVersion ? state.draft : undefined);
}

// Retries depend on the state alone, so no failed action can stop them.
setInterval(() => {
  const mayGetCard = state.view === "finished" && state.summary.otherMarkers.length > 0;
  if (!isAdvancing && (state.view === "disconnected" || mayGetCard)) advance();
}, RETRY_MS);

addEventListener("beforeunload", (event) => {
  const hasUnsent = outbox.getPendingOperations().some((operation) => operation.failure);
  if (isDraftChanged() || state.unsavedDrafts.size || hasUnsent) event.preventDefault();
});
