// A persistent queue of saves and undos. Each operation stays in localStorage until the server confirms
// it, so none is lost to a dropped connection, a server restart or a closed tab. The server executes
// each id once, so an operation whose response was lost is simply sent again.
//
// An operation has an `id`, a `kind`, the `address` (URL) and `body` of its request, the `label` and
// `page` (URL) of its question, and its `score`. An attempt to send it may add `failure`, `isRefused`,
// `wasDelayed` or `conflicts`. These names and the keys of `body` are a stored format: browsers and
// downloaded files hold operations from earlier releases.

import { sendRequest } from "./http.js";

const STORAGE_PREFIX = `desk-outbox ${document.body.dataset.home} `;
const RETRY_MS = 2000;

/** The operations by id, in order of creation. */
const operations = new Map();
let lastFlush = Promise.resolve();
let retryTimer;
let lastIdTime = 0;

/**
 * "changed" follows every change to the queue.
 * "completed" has an `operation` and the server's `reply`.
 * "overwritten" has the `previousId` of a conflicting save and the `id` of its replacement.
 * "dismissed" means that the marker has discarded an operation.
 */
export const events = new EventTarget();
const emitEvent = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const getAllOperations = () => [...operations.values()];
export const getPendingOperations = () => getAllOperations().filter((operation) => !operation.conflicts);
export const getSubmissionIds = (operation) => Object.keys(operation.body.versions);

/** Return a new operation id. Ids sort in order of creation. */
export function createId() {
  lastIdTime = Math.max(Date.now(), lastIdTime + 1);
  return `${lastIdTime} ${Math.random()}`;
}

/** Store and send an operation with these `fields`, and a new id if they have none. */
export function enqueue(fields) {
  const operation = { id: createId(), ...fields };
  storeOperation(operation);
  flush();
  return operation;
}

export function removeOperation(id) {
  operations.delete(id);
  localStorage.removeItem(STORAGE_PREFIX + id);
  emitEvent("changed");
}

/** Discard `operation` at the marker's request. */
export function dismissOperation(operation) {
  removeOperation(operation.id);
  emitEvent("dismissed");
}

/** Send a conflicting save again with the current versions, so that it overwrites those grades. */
export function overwriteConflicts({ id: previousId, conflicts, ...fields }) {
  const versions = Object.fromEntries(conflicts.map((conflict) => [conflict.submission, conflict.version]));
  const { id } = enqueue({ ...fields, body: { ...fields.body, versions }, wasDelayed: true });
  removeOperation(previousId);
  emitEvent("overwritten", { previousId, id });
}

/** Try to send every pending operation. The promise is never rejected. */
export function flush() {
  lastFlush = lastFlush.then(async () => {
    clearTimeout(retryTimer);
    // The operations on one submission must arrive in order.
    const blockedIds = new Set();
    for (const operation of getPendingOperations()) {
      if (!operations.has(operation.id)) continue;
      const ids = getSubmissionIds(operation);
      if (ids.some((id) => blockedIds.has(id)) || !(await sendOperation(operation)))
        ids.forEach((id) => blockedIds.add(id));
    }
    if (getPendingOperations().length) retryTimer = setTimeout(flush, RETRY_MS);
  });
  return lastFlush;
}

/** Send `operation` once. Return whether the server confirmed it. */
async function sendOperation(operation) {
  let reply;
  try {
    reply = await sendRequest(operation.address, { ...operation.body, id: operation.id });
  } catch (error) {
    Object.assign(operation, { failure: error.message, isRefused: error.isRejected, wasDelayed: true });
    emitEvent("changed");
    return false;
  }
  if (!operations.has(operation.id)) return true; // it was undone while it was being sent
  operation.failure = undefined;
  if (reply.conflicts.length) storeOperation(Object.assign(operation, { conflicts: reply.conflicts }));
  else removeOperation(operation.id);
  emitEvent("completed", { operation, reply });
  return true;
}

function storeOperation(operation) {
  operations.set(operation.id, operation);
  try {
    localStorage.setItem(STORAGE_PREFIX + operation.id, JSON.stringify(operation));
  } catch {
    // If localStorage is full, the operation stays in memory and the page asks before unloading.
  }
  emitEvent("changed");
}

for (const key of Object.keys(localStorage).sort()) {
  if (key.startsWith(STORAGE_PREFIX)) storeOperation(JSON.parse(localStorage[key]));
}
flush();
addEventListener("online", flush);
