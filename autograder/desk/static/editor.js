// Change the rubric: add one item in an inline form, or edit all items in a dialog.

import { $, $$, formatCount } from "./dom.js";
import { toggleItem } from "./draft.js";
import * as leases from "./leases.js";
import { reloadCard } from "./navigation.js";
import { createId } from "./outbox.js";
import { state } from "./state.js";
import { showMessage, parseNumber, showWarning } from "./target.js";

const newItemForm = $("#new-item");
const form = $("#editor form");
const rows = $("tbody", form);
/** The rubric as it was when the dialog opened. Its version lets the server detect a concurrent change. */
let editedRubric;
/** The id of the item that is being added. A retry reuses it, so it cannot add a duplicate. */
let newItemId;
/** The last change that got no reply. If it is sent again unchanged, it keeps its operation id. */
let unconfirmedChange = null;

/** Send the rubric change `body`, and push its inverse on the undo stack. */
async function submitChange(body) {
  const json = JSON.stringify(body);
  if (unconfirmedChange?.json !== json) unconfirmedChange = { json, id: createId() };
  const { changed_count: changedCount, inverse } = await leases.sendRubricChange({ ...body, id: unconfirmedChange.id });
  unconfirmedChange = null;
  state.undoStack.push({ inverse: { ...inverse, id: createId() } });
  showMessage(`The rubric is saved. ${changedCount ? `${formatCount(changedCount, "mark")} changed with it.` : ""}`);
  reloadCard();
}

/** Return the item in the inputs under `container`. Throw if its points are not a number. */
function readItem(container) {
  const points = parseNumber($("[name=points]", container).value);
  if (Number.isNaN(points)) throw new Error("Points must be a number, such as 2, 0.5 or -1.");
  return { points, description: $("[name=description]", container).value };
}

export function addItem() {
  if (newItemForm.hidden) newItemId = Math.random().toString(36).slice(2);
  newItemForm.hidden = false;
  newItemForm.elements.points.focus();
}

newItemForm.addEventListener("reset", () => (newItemForm.hidden = true));

newItemForm.addEventListener("keydown", (event) => {
  if (event.key === "Escape") newItemForm.reset();
  if (event.target.name === "points" && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    newItemForm.elements.description.focus();
  }
});

newItemForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (newItemForm.inert) return;
  try {
    // The new item is visible to students if all the others are.
    const { items } = state.rubric;
    const is_visible = items.length > 0 && items.every((item) => item.is_visible);
    const add = { ...readItem(newItemForm), is_visible, id: newItemId };
    const submissionId = state.card?.submission_id;
    newItemForm.inert = true;
    await submitChange({ add });
    if (state.card?.submission_id === submissionId) toggleItem(add.id);
    newItemForm.reset();
  } catch (error) {
    showWarning(error.message);
  } finally {
    newItemForm.inert = false;
  }
});

function addRow({ id = "", points = "", description = "", is_visible = false } = {}) {
  const row = $("template", form).content.firstElementChild.cloneNode(true);
  row.dataset.id = id;
  $("[name=points]", row).value = points;
  $("[name=description]", row).value = description;
  $("[name=visible]", row).checked = is_visible;
  $(".use-count", row).textContent = state.summary.useCounts[id] ?? "";
  rows.append(row);
  return row;
}

export function editRubric() {
  editedRubric = state.rubric;
  rows.replaceChildren();
  editedRubric.items.forEach((item) => addRow(item));
  form.elements["all-visible"].checked = rows.children.length && editedRubric.items.every((item) => item.is_visible);
  form.elements["starts-full"].checked = editedRubric.starts_at_full_points;
  if (!editedRubric.items.length) addRow();
  $(".notice", form).hidden = true;
  $("#editor").showModal();
  $("input", rows).focus();
}

form.addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  if (target.name === "add") $("input", addRow()).focus();
  if (target.name === "remove") row.remove();
  if (target.name === "up") row.previousElementSibling?.before(row);
  if (target.name === "all-visible") {
    for (const checkbox of $$("[name=visible]", rows)) checkbox.checked = target.checked;
  }
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.elements.save.disabled) return;
  form.elements.save.disabled = true;
  const isFilled = (row) => $("[name=points]", row).value || $("[name=description]", row).value;
  try {
    const items = [...rows.children].filter(isFilled).map((row) => ({
      ...readItem(row),
      id: row.dataset.id,
      is_visible: $("[name=visible]", row).checked,
    }));
    await submitChange({
      items,
      starts_at_full_points: form.elements["starts-full"].checked,
      version: editedRubric.version,
    });
    $("#editor").close();
  } catch (error) {
    Object.assign($(".notice", form), { textContent: error.message, hidden: false });
    leases.renewLeases();
  } finally {
    form.elements.save.disabled = false;
  }
});
