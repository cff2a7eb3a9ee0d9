const search = document.getElementById("search");
const rows = [...document.querySelectorAll("#events tbody tr")].map((row) => ({
  row,
  text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
  isGap: row.classList.contains("gap"),
}));

// A gap stays in sight, as it may hide the very thing that is looked for.
function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  let found = 0;
  for (const { row, text, isGap } of rows) {
    const matches = words.every((word) => text.includes(word));
    row.hidden = !matches && !isGap;
    found += matches;
  }
  document.getElementById("found").value = `${found} of ${rows.length}`;
}

search.addEventListener("input", filter);
search.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
filter();
