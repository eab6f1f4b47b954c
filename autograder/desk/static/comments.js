// The comment input, which suggests the comments already given on this question.

import { $, createElement } from "./dom.js";
import { editDraft } from "./draft.js";
import { state } from "./state.js";

const MAX_SUGGESTIONS = 6;
const suggestionList = $("#suggestions");

export const commentInput = $("#comment-field textarea");
let matches = [];
let selectedIndex = -1;
let typedText = "";

/** Suggest the earlier comments that contain every word of the input. */
function updateSuggestions() {
  typedText = commentInput.value;
  const words = typedText.toLowerCase().split(/\s+/);
  const isMatch = (comment) => words.every((word) => comment.toLowerCase().includes(word));
  matches = state.summary.comments
    .filter((comment) => comment !== typedText && isMatch(comment))
    .slice(0, MAX_SUGGESTIONS);
  selectedIndex = -1;
  renderSuggestions();
}

function renderSuggestions() {
  suggestionList.hidden = !matches.length;
  const rows = matches.map((comment, index) => {
    const row = createElement("div", { role: "option", ariaSelected: index === selectedIndex }, comment);
    row.addEventListener("mousedown", (event) => {
      event.preventDefault();
      editDraft({ comment });
      commentInput.blur();
    });
    return row;
  });
  suggestionList.replaceChildren(...rows);
}

commentInput.addEventListener("focus", updateSuggestions);
commentInput.addEventListener("input", updateSuggestions);
commentInput.addEventListener("blur", () => (suggestionList.hidden = true));
commentInput.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !matches.length) return;
  event.preventDefault();
  // The selection wraps around. Index -1 restores the typed text.
  const optionCount = matches.length + 1;
  selectedIndex = ((selectedIndex + 1 + step + optionCount) % optionCount) - 1;
  editDraft({ comment: matches[selectedIndex] ?? typedText });
  renderSuggestions();
});
