// All the state of the marking page. The page is rendered from it, and every save is built from it.

export const state = {
  /** "loading", "card", "disconnected" or "finished". */
  view: "loading",
  /** The error message, if the view is "disconnected". */
  connectionError: "",
  /** The answer on the screen, as the server sent it. Null unless the view is "card". */
  card: null,
  /** The marker's decision on `card` so far. See draft.js. */
  draft: null,
  /** The card to show next. */
  prefetchedCard: null,
  /** The changed drafts of cards that were left without saving, by submission id. */
  unsavedDrafts: new Map(),
  skippedIds: new Set(),
  /** The submission ids that the arrow keys step through, and the index of the current one. */
  history: [],
  historyIndex: -1,
  /** The submission ids of the list that an answer was last chosen from. */
  listIds: [],
  /** The id of the submission that is displayed, or was displayed last. */
  lastShownId: null,
  /** The saves and rubric changes that can be undone, the latest last. */
  undoStack: [],
  /** The number of saves and undos so far, and its value after the last one on each submission. */
  writeCount: 0,
  writeCountById: new Map(),
  /** The server's latest progress, rubric item use counts, comments and other active markers. */
  summary: { doneCount: 0, totalCount: 0, useCounts: {}, comments: [], otherMarkers: [] },
  rubric: { items: [], html: "" },
  /** The item id of each number key. Another marker's change to the rubric never moves one. */
  keyItemIds: [],
  isRubricChangedElsewhere: false,
};

const listeners = [];

/** Call `listener` after each update. */
export const subscribe = (listener) => listeners.push(listener);

/** Assign the fields in `changes`, and notify the listeners. Also call it after mutating a collection. */
export function updateState(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}
