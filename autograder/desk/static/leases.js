// Lease and fetch cards, and send rubric changes. One card is prefetched, so that Enter shows it at once.

import { createDraft, isDraftChanged, normalizeDraft } from "./draft.js";
import { sendRequest } from "./http.js";
import * as outbox from "./outbox.js";
import { state, updateState } from "./state.js";
import { buildUrl, nextUrl, isFromQueue } from "./target.js";

const RENEWAL_MS = 45_000; // a lease lasts several times as long
const IDLE_MS = 600_000;

/** Identifies this page as the holder of its leases. */
const holder = Math.random().toString(36).slice(2);
let lastTask = Promise.resolve();

/** Run `task` after earlier tasks and an outbox flush, since each request replaces the previous leases. */
function runInOrder(task) {
  const result = lastTask.then(outbox.flush).then(task);
  lastTask = result.catch(() => {});
  return result;
}

/** Return the ids of the submissions with a save or an undo that the server has not confirmed. */
function getPendingIds() {
  const operations = outbox.getPendingOperations().filter((operation) => operation.page === buildUrl("mark"));
  return operations.flatMap(outbox.getSubmissionIds);
}

/** Return whether this page has saved or undone a grade of `card` since requesting it. */
export function isStale(card) {
  return Object.keys(card.versions).some((id) => state.writeCountById.get(id) > card.writeCount);
}

/**
 * Put the rubric and the progress from `reply` in the state.
 * `ownChange` is "add" or "edit" if this page changed the rubric. Only "edit" renumbers the keys.
 */
function applyReply(reply, ownChange) {
  const { rubric, comments, done_count: doneCount, total_count: totalCount, use_counts: useCounts } = reply;
  const otherMarkers = reply.other_markers ?? state.summary.otherMarkers;
  const changes = { summary: { doneCount, totalCount, useCounts, comments, otherMarkers } };
  if (rubric.version !== state.rubric.version) {
    const keptIds = ownChange === "edit" ? [] : state.keyItemIds;
    changes.keyItemIds = [...new Set([...keptIds, ...rubric.items.map((item) => item.id)])];
    changes.isRubricChangedElsewhere = ownChange
      ? ownChange === "add" && state.isRubricChangedElsewhere
      : Boolean(state.rubric.version);
    const isUnchanged = state.card && !isDraftChanged();
    state.rubric = rubric;
    changes.draft = isUnchanged
      ? { ...createDraft(state.card), isIndividual: state.draft.isIndividual }
      : normalizeDraft(state.draft);
  }
  updateState({ ...changes, rubric });
}

/** Renew this page's leases. Return the card that `query` requests, with the `writeCount` for `isStale`, or null. */
async function requestCard(query) {
  const { card, prefetchedCard, skippedIds, writeCount } = state;
  const renewedIds = [card?.submission_id, prefetchedCard?.submission_id, ...getPendingIds()].filter(Boolean);
  const body = { holder, renewed_ids: renewedIds, skipped_ids: [...skippedIds], is_review_only: isFromQueue, ...query };
  const reply = await sendRequest(buildUrl("lease"), body);
  applyReply(reply);
  return reply.cards.length ? { ...reply.cards[0], writeCount } : null;
}

/** Remove and return the prefetched card. Return null if there is none or it is stale. */
function takePrefetchedCard() {
  const card = state.prefetchedCard;
  state.prefetchedCard = null;
  return card && !isStale(card) ? card : null;
}

/** Return the next pending card, or null if there is none. Throw if the server is unreachable. */
export async function fetchNextCard() {
  return takePrefetchedCard() ?? runInOrder(() => takePrefetchedCard() ?? requestCard({ new_count: 1 }));
}

/** Return the stored card of `submissionId`, or null if it has no graded answer. */
export function fetchCard(submissionId) {
  return runInOrder(async () => {
    const pendingIds = getPendingIds();
    const card = await requestCard({ requested_id: submissionId });
    if (card && pendingIds.some((id) => id in card.versions)) {
      throw new Error("That answer's mark has not been saved yet. It opens once it has been.");
    }
    return card;
  });
}

/** Renew the leases, update the summary, and prefetch a card unless `prefetch` is false. */
export function renewLeases({ prefetch = !nextUrl } = {}) {
  return runInOrder(async () => {
    const card = await requestCard({ new_count: prefetch && state.card && !state.prefetchedCard ? 1 : 0 });
    state.prefetchedCard ??= card;
  }).catch(() => {}); // the outbox reports a lost connection, and the next request tries again
}

/** Send the rubric change `body` after every earlier save. `body.id` makes it idempotent. */
export function sendRubricChange(body) {
  return runInOrder(async () => {
    if (getPendingIds().length) throw new Error("The rubric can be changed once your marks are saved.");
    const reply = await sendRequest(buildUrl("rubric"), body);
    applyReply(reply, body.add ? "add" : "edit");
    return reply;
  });
}

// An idle page stops renewing its leases, so that other markers can get its answers.
let lastActivityTime = Date.now();
for (const eventName of ["keydown", "pointerdown"]) addEventListener(eventName, () => (lastActivityTime = Date.now()));
setInterval(() => {
  if (Date.now() - lastActivityTime < IDLE_MS) renewLeases({ prefetch: false });
  else state.prefetchedCard = null;
}, RENEWAL_MS);

addEventListener("pagehide", () => {
  sendRequest(buildUrl("lease"), { holder, renewed_ids: getPendingIds() }, { keepalive: true }).catch(() => {});
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
