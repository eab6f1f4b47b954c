// Render the left column from the state: the answer and its context tabs, or a message if there is no card.

import { $, $$, formatCount, createElement } from "./dom.js";
import { state, subscribe } from "./state.js";
import { isFromQueue, isTest, label, showMessage } from "./target.js";
import { showHtml } from "./viewer.js";

/** The tab that the marker selected. It persists from one answer to the next. */
let selectedTab = "results";
/** The context panes and the student's numbers that came with the rendered card, unlike the prompt and the solution. */
let cardPanes = [];
let renderedCard = null;

/** Insert the HTML of `card`, keeping the scroll position if it is the same submission. */
function renderCard(card) {
  const fragment = createElement("template", { innerHTML: card.html }).content;
  const scrollTop = renderedCard?.submission_id === card.submission_id ? $(".answer-body").scrollTop : 0;
  renderedCard = card;
  cardPanes.forEach((pane) => pane.remove());
  cardPanes = $$(":not(#answer *)[data-pane], #variant", fragment);
  $("#panes").append(...cardPanes);
  $("#answer").replaceWith($("#answer", fragment));
  $(".answer-body").scrollTop = scrollTop;
  renderTabs();
}

/** Return the title and the text to display while there is no card. */
function describeIdleView() {
  const { doneCount, totalCount, otherMarkers } = state.summary;
  if (state.view === "disconnected") {
    return ["Waiting for the server", `${state.connectionError} The next answer comes when it is back.`];
  }
  const leaseNotice = otherMarkers.length
    ? ` Some are open elsewhere (${otherMarkers.join(", ")}), and appear here if they are released.`
    : "";
  if (isFromQueue) return ["Nothing more for you here", `No other answer to ${label} needs your review.${leaseNotice}`];
  if (!totalCount)
    return ["Nothing to mark", isTest ? "Nobody has failed this test." : "No submission has been graded yet."];
  if (doneCount === totalCount) return [isTest ? "All seen" : "All marked", `${label}: ${doneCount} of ${totalCount}.`];
  return ["Nothing more for you here", `${formatCount(totalCount - doneCount, "answer")} to go.${leaseNotice}`];
}

function renderIdleView() {
  [$("#finished h1").textContent, $("#finished > p").textContent] = describeIdleView();
  $("#finished .actions").hidden = state.view === "disconnected";
  const { doneCount, totalCount } = state.summary;
  const skippedCount = doneCount < totalCount || isFromQueue ? state.skippedIds.size : 0;
  Object.assign($("[data-action=showSkipped]"), {
    hidden: !skippedCount,
    textContent: `Go through the ${skippedCount} skipped`,
  });
}

subscribe(() => {
  const { view, card, draft } = state;
  $("#answer-column").ariaBusy = view === "loading";
  if (view === "loading") return; // the last card stays until the next one arrives
  $("#answer").hidden = $("#context").hidden = !card;
  $("#finished").hidden = Boolean(card);
  document.body.classList.toggle("idle", !card);
  if (!card) return renderIdleView();
  if (card !== renderedCard) renderCard(card);
  $("[data-action=toggleIndividual]")?.setAttribute("aria-pressed", draft.isIndividual);
});

/** Select the tab `name`. Selecting it a second time returns to the student's results. */
export function selectTab(name) {
  selectedTab = selectedTab === name ? "results" : name;
  renderTabs();
}

function renderTabs() {
  const panes = $$("#panes > [data-pane]");
  const names = panes.map((pane) => pane.dataset.pane);
  const visibleName = [selectedTab, "results", "prompt"].find((name) => names.includes(name));
  for (const pane of panes) pane.hidden = pane.dataset.pane !== visibleName;
  const figures = $(".figures:not([hidden]):not(.stacked)");
  if (figures && $(".text-outputs").offsetWidth > figures.offsetWidth / 2) figures.classList.add("stacked");
  for (const tab of $$("[data-tab]")) {
    tab.hidden = !names.includes(tab.dataset.tab);
    tab.ariaPressed = tab.dataset.tab === visibleName;
  }
}

/** Scroll the answer by `step` pixels if it can scroll further, and otherwise the pane under it. */
export function scrollAnswer(step) {
  const containers = [$(".answer-body"), $("#panes > :not([hidden])")].filter(Boolean);
  const canScroll = (container) =>
    step > 0 ? container.scrollTop + container.clientHeight < container.scrollHeight - 1 : container.scrollTop > 0;
  containers.find(canScroll)?.scrollBy(0, step);
}

/** Copy the `@mistake` declaration to the clipboard, with `comment` as its hint. */
export async function copyMistake(comment) {
  const { text, hint } = $("#declaration").dataset;
  const declaration = comment ? text.replace(`'${hint}'`, () => JSON.stringify(comment)) : text;
  // A page that is served over plain HTTP has no clipboard.
  if (!navigator.clipboard) return showHtml(createElement("pre", {}, declaration).outerHTML);
  await navigator.clipboard.writeText(declaration);
  showMessage(comment ? "Copied, with your comment as its hint." : "Copied. Write its hint after pasting.");
}
