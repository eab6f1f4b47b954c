// The entry point of the marking page: maps keys and buttons to actions.

import * as answerView from "./answer_view.js";
import * as comments from "./comments.js";
import { $, $$ } from "./dom.js";
import * as draft from "./draft.js";
import * as editor from "./editor.js";
import { sendRequest } from "./http.js";
import * as navigation from "./navigation.js";
import * as outbox from "./outbox.js";
import { scoreInput } from "./panel.js";
import * as saving from "./saving.js";
import { state, updateState } from "./state.js";
import { buildUrl, showMessage, requestedId, showWarning } from "./target.js";
import * as viewer from "./viewer.js";

/** The actions that are available with or without a card. */
const PAGE_ACTIONS = {
  goBack: navigation.goBack,
  goForward: navigation.goForward,
  undo: saving.undoLast,
  showSkipped: navigation.showSkipped,
  showUnsaved: navigation.showUnsaved,
  addItem: editor.addItem,
  editRubric: editor.editRubric,
  renumberKeys: () =>
    updateState({ keyItemIds: state.rubric.items.map((item) => item.id), isRubricChangedElsewhere: false }),
  listAnswers: (item = "") => openInViewer(buildUrl("answers", { item })),
  toggleNames: () => document.body.classList.toggle("with-names"),
  showHelp: () => $("#help").showModal(),
};
/** The actions that need a card. */
const CARD_ACTIONS = {
  save: saving.saveDraft,
  keepGrade: () => state.card.needs_choice && saving.saveDraft({ isConfirmed: true }),
  useAutoScore: saving.useAutoScore,
  setZeroScore: draft.setZeroScore,
  setFullScore: draft.setFullScore,
  clearScore: draft.clearScore,
  increaseScore: () => draft.addToScore(0.5),
  decreaseScore: () => draft.addToScore(-0.5),
  focusScore: () => scoreInput.focus(),
  focusComment: () => comments.commentInput.focus(),
  toggleIndividual: () => draft.editDraft({ isIndividual: !state.draft.isIndividual }),
  showNextMember: navigation.showNextMember,
  results: () => answerView.selectTab("results"),
  prompt: () => answerView.selectTab("prompt"),
  solution: () => answerView.selectTab("solution"),
  mistake: () => answerView.selectTab("mistake"),
  copyMistake: () => answerView.copyMistake(state.draft.comment.trim()),
  enlargeImage: viewer.showImage,
  scrollDown: () => answerView.scrollAnswer(120),
  scrollUp: () => answerView.scrollAnswer(-120),
  showNotebook: () => openInViewer(buildUrl("notebook", { answer: state.card.submission_id })),
};
/** These save and advance, so the second click of a double click would save the next answer unseen. */
const SAVING_ACTIONS = ["save", "keepGrade", "useAutoScore"];
const ACTION_BY_KEY = {
  enter: "save",
  u: "undo",
  arrowleft: "goBack",
  arrowright: "goForward",
  f: "setFullScore",
  s: "focusScore",
  c: "focusComment",
  "+": "increaseScore",
  "=": "increaseScore",
  "-": "decreaseScore",
  delete: "clearScore",
  backspace: "clearScore",
  a: "addItem",
  e: "editRubric",
  o: "toggleIndividual",
  g: "showNextMember",
  k: "keepGrade",
  d: "useAutoScore",
  r: "results",
  p: "prompt",
  m: "solution",
  x: "mistake",
  z: "enlargeImage",
  w: "showNotebook",
  l: "listAnswers",
  n: "toggleNames",
  "?": "showHelp",
  arrowdown: "scrollDown",
  arrowup: "scrollUp",
};

/** While an action awaits the server, other keys are ignored: they would apply to the wrong answer. */
let isBusy = false;

/** Set `isBusy`, and let the pointer show that input is ignored. */
function setBusy(value) {
  isBusy = value;
  document.body.classList.toggle("busy", value);
}

/** Call `action` unless another one is in progress, and display any error that it throws. */
async function runExclusively(action) {
  if (isBusy) return;
  try {
    const result = action();
    if (!(result instanceof Promise)) return;
    setBusy(true);
    await result;
  } catch (error) {
    showWarning(error.message);
  }
  setBusy(false);
}

function performAction(name, ...args) {
  const action = PAGE_ACTIONS[name] ?? (state.card && CARD_ACTIONS[name]);
  if (action) runExclusively(() => action(...args));
}

async function openInViewer(url) {
  await outbox.flush();
  viewer.showHtml(await sendRequest(url));
}

/** Return the 1-based item number of the key in `event`, 0 for the zero key, or else undefined. */
function getKeyNumber(event) {
  if (/^\d$/.test(event.key)) return Number(event.key);
  const digit = Number(event.code.match(/^Digit([1-9])$/)?.[1]);
  if (!digit || event.key.toLowerCase() in ACTION_BY_KEY) return undefined;
  return event.shiftKey ? digit + 9 : digit;
}

/** Toggle rubric item `number`, or give no points for 0. With no rubric, focus the score input. */
function handleNumberKey(number, event) {
  if (isBusy || !state.card) return;
  const { items } = state.rubric;
  if (!items.length) return scoreInput.focus(); // the digit is then typed into it
  event.preventDefault();
  const itemId = state.keyItemIds[number - 1];
  if (number === 0) draft.setZeroScore();
  else if (items.some((item) => item.id === itemId)) draft.toggleItem(itemId);
}

document.addEventListener("keydown", (event) => {
  // For a moment after a dialog or a form has closed, the focus is still inside it.
  const target = event.target.closest("dialog:not([open]), [hidden]") ? document.body : event.target;
  const key = event.key.toLowerCase();
  if ($("#status-message.warning")) showMessage(""); // the warning concerned the previous key
  if (event.isComposing || $("#editor").open) return;
  if ($("dialog[open]")) return viewer.handleKey(event);
  if (target.matches("textarea, input:not([type=checkbox])")) {
    if (key === "escape" || (key === "enter" && target.id === "marker")) return target.blur();
    const isSaveKey = key === "enter" && !event.shiftKey && target.closest("#score, #comment-field");
    // A score contains no letters, so letter keys remain shortcuts in the score input.
    const isCommand = target.closest("#score") && /^[a-z?]$/.test(key) && !event.ctrlKey && !event.metaKey;
    if (isCommand) target.blur();
    else if (!isSaveKey) return;
  } else if (key === "z" && (event.ctrlKey || event.metaKey)) {
    return performAction("undo");
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (key === "enter" && target.matches("a, button, summary")) {
    return;
  } else if (getKeyNumber(event) !== undefined) {
    return handleNumberKey(getKeyNumber(event), event);
  }
  if (!Object.hasOwn(ACTION_BY_KEY, key)) return;
  event.preventDefault();
  if (SAVING_ACTIONS.includes(ACTION_BY_KEY[key]) && event.repeat) return;
  if (key === "enter" && state.view === "finished" && !isBusy) return $("#finished .primary").click();
  performAction(ACTION_BY_KEY[key]);
});

// A button that kept the focus would capture the next Enter.
document.addEventListener("mousedown", (event) => {
  if (event.target.closest("button, #desk a, #desk summary") && !event.target.closest("dialog")) {
    event.preventDefault();
  }
});

document.addEventListener("click", ({ target, detail: clickCount }) => {
  const { dataset = {} } = target.closest("button") ?? {};
  if (clickCount > 1 && SAVING_ACTIONS.includes(dataset.action)) return;
  if (dataset.action) scoreInput.blur();
  if (dataset.action ?? dataset.tab) performAction(dataset.action ?? dataset.tab);
  if (dataset.item) performAction("listAnswers", dataset.item);
  if (dataset.answer) {
    const listIds = $$("[data-answer]").map((row) => row.dataset.answer);
    $("#viewer").close();
    runExclusively(() => navigation.openSubmission(dataset.answer, listIds));
  }
  if (target.matches("#answer-column img")) performAction("enlargeImage", target);
  if (!target.closest("#questions")) $("#questions").open = false;
});

runExclusively(async () => {
  if (!requestedId) return navigation.advance();
  await navigation.openSubmission(requestedId).catch((error) => {
    showWarning(error.message);
    return navigation.advance();
  });
});
