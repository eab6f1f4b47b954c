// A heading's button sorts its table by that column. Cells with no value go last either way.
const collator = new Intl.Collator(undefined, { numeric: true });

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.closest("th");
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const compare = heading.classList.contains("number") ? (a, b) => a - b : collator.compare;
    const rows = Array.from(body.rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: cell.dataset.value ?? cell.textContent.trim() };
    });
    rows.sort((a, b) => !a.key - !b.key || sign * compare(a.key, b.key));
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    body.replaceChildren(); // moving rows one by one out of a full table is quadratic
    for (const { row } of rows) body.append(row);
  });
}
