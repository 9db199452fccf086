// Tables, and the sections that page.py gives as a title, a header and rows.

/** On a narrow screen each row becomes a block, so a cell carries its column's name. */
function table(id, header, items, cellsOf, first = 12) {
  const cell = (value, column) => el("td", { "data-label": header[column] }, el("div", value));
  const row = (item) => el("tr", cellsOf(item).map(cell));
  const [body, more] = pagedList(id, "tbody", "row", items, first, row);
  const names = header.map((name) => el("th", { scope: "col" }, name));
  return [el("table.rows", el("thead", el("tr", names)), body), more];
}

const bullets = (items) =>
  el(
    "ul.bullets",
    items.map((item) => el("li", item)),
  );

/** A cell is a number, a name or other text, a command as `{code}`, or a list of those. */
function plainCell(cell) {
  if (Array.isArray(cell)) return bullets(cell.map(plainCell));
  if (typeof cell === "number") return number(cell);
  return typeof cell === "string" ? link(cell) : el("code", cell.code);
}

/** `concerns` says whether a row stays while something is followed. */
function plainSection([title, header, rows], concerns) {
  const draw = () => {
    const shown = followed ? rows.filter((row) => concerns(row, header)) : rows;
    const cells = (row) => row.map(plainCell);
    return shown.length ? table(title, header, shown, cells, 25) : nothing("Nothing");
  };
  return { title, draw };
}
