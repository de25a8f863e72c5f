const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const numeric = heading.classList.contains("number");
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : numeric;
  for (const other of heading.parentElement.cells) {
    other.removeAttribute("aria-sort");
  }
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const compare = (first, second) => {
    const a = first.cells[heading.cellIndex];
    const b = second.cells[heading.cellIndex];
    return numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
  };
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}

document.querySelector("#filter")?.addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const row of document.querySelectorAll("#findings tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(wanted);
  }
});
