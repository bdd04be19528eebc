// The design table's editor. It holds the whole table, and draws one page of it.

import { byId, count, html, save, write } from "../dom.js";
import { usedAs } from "./files.js";
import { ask, autosave, fetchFile, telling } from "./study.js";

const PAGE_ROWS = 12;
const UNDO_STEPS = 20;

const grid = byId("grid");
let table = { columns: [], rows: [], unlisted: [], source: "none" };
let [matching, first, edits] = [[], 0, 0];
const earlier = [];

const saver = autosave(async () => {
  const send = (version) => ask("PUT", "/design", { version, columns: table.columns, rows: table.rows });
  try {
    table.version = (await send(table.version)).version;
  } catch (error) {
    if (error.code !== "expired") throw error;
    const theirs = await ask("GET", "/design");
    const keepOurs = confirm(`${error.message} Replace it with the one on this page?`);
    if (keepOurs) table.version = (await send(theirs.version)).version;
    else adopt(theirs);
  }
});

/** What is being typed stays as it is. */
export async function showDesign() {
  const editsBefore = edits;
  const saved = await ask("GET", "/design");
  if (saver.unsaved || edits !== editsBefore) return;
  const cells = ({ columns, rows }) => JSON.stringify([columns, rows]);
  if (cells(saved) === cells(table)) Object.assign(table, saved);
  else adopt(saved);
  describe();
}

export async function offerToDiscard(question) {
  if (table.source !== "edited" || !confirm(question)) return;
  await saver.saved();
  await ask("DELETE", "/design");
  await showDesign();
}

function adopt(saved) {
  table = saved;
  earlier.length = 0;
  drawAll();
}

function edited() {
  table.source = "edited";
  edits += 1;
  saver.edited();
  describe();
}

function remember() {
  earlier.push({ columns: table.columns, rows: table.rows, unlisted: table.unlisted });
  earlier.splice(0, earlier.length - UNDO_STEPS);
  table.rows = [...table.rows];
}

/** Rows are replaced and never changed, so that `earlier` can share them. */
const setCell = (row, column, text) => (table.rows[row] = table.rows[row].with(column, text));

function change(how) {
  remember();
  how();
  drawAll();
  edited();
}

function describe() {
  const [uploaded] = usedAs("design");
  write(byId("design-source"), {
    drafted: "This is what the files say. Fill in what they don’t, or paste cells from a spreadsheet.",
    uploaded: `This is ${uploaded}. You can correct it here.`,
    edited: `Your edits are saved as you type${uploaded ? `, and are used in place of ${uploaded}` : ""}.`,
    none: "",
  }[table.source]);
  byId("design").hidden = table.source === "none";
  byId("undo").disabled = !earlier.length;
  byId("discard-edits").disabled = table.source !== "edited";
  byId("add-unlisted").hidden = !table.unlisted.length;
  write(byId("add-unlisted"), `Add ${count(table.unlisted.length, "trial")} from new files`);
}

function drawAll() {
  for (const [id, usual] of [["filter-column", "trial"], ["fill-column", "stimulus"]]) {
    const chosen = byId(id).value || usual;
    byId(id).replaceChildren(...table.columns.map((name) => new Option(name, name, false, name === chosen)));
  }
  const headers = table.columns.map((name, column) => html("button", { onclick: () => rename(column) }, name));
  grid.tHead.replaceChildren(html("tr", {}, ...["Line", ...headers, ""].map((header) => html("th", {}, header))));
  suggest();
  filter();
}

function suggest() {
  const values = new Set(table.rows.map((row) => row[byId("filter-column").selectedIndex]));
  byId("filter-values").replaceChildren(...[...values].slice(0, 1000).map((value) => new Option(value)));
  byId("fill-value").setAttribute("list", `values-of-${byId("fill-column").value}`);
}

function filter() {
  const [column, wanted] = [byId("filter-column").selectedIndex, byId("filter-value").value.trim().toLowerCase()];
  matching = [...table.rows.keys()].filter((row) => !wanted || table.rows[row][column].toLowerCase() === wanted);
  write(byId("fill-rows"), `in ${count(matching.length, "row")}`);
  turnTo(first);
}

function turnTo(place) {
  first = PAGE_ROWS * Math.floor(Math.max(0, Math.min(place, matching.length - 1)) / PAGE_ROWS);
  const page = matching.slice(first, first + PAGE_ROWS);
  grid.tBodies[0].replaceChildren(...page.map((row, offset) => drawRow(row, first + offset)));
  write(byId("row-range"), `${first + 1}–${first + page.length} of ${matching.length.toLocaleString("en")}`);
  byId("pages").hidden = matching.length <= PAGE_ROWS;
  byId("earlier-rows").disabled = !first;
  byId("later-rows").disabled = first + PAGE_ROWS >= matching.length;
}

function drawRow(row, place) {
  const line = row + 2; // As in a message about the table, and in a spreadsheet.
  const onclick = () => change(() => table.rows.splice(row, 1));
  const remove = html("button", { type: "button", ariaLabel: `Remove line ${line}`, onclick }, "×");
  const cells = table.columns.map((_, column) => html("td", {}, drawCell(row, column, place)));
  return html("tr", {}, html("th", { scope: "row" }, line), ...cells, html("td", {}, remove));
}

function drawCell(row, column, place) {
  const [name, value] = [table.columns[column], table.rows[row][column]];
  const size = Math.min(30, Math.max(name.length, value.length, ["stimulus", "phase"].includes(name) ? 12 : 4));
  const ariaLabel = `${name}, line ${row + 2}`;
  const cell = html("input", { value, size, ariaLabel, spellcheck: false, autocapitalize: "off" });
  let typing = false;
  cell.onfocus = () => {
    typing = false;
    cell.setAttribute("list", `values-of-${name}`); // Not before: a list costs each cell a scan of it.
  };
  cell.oninput = () => {
    if (!typing) remember();
    typing = true;
    setCell(row, column, cell.value);
    edited();
  };
  cell.onpaste = (event) => {
    const text = event.clipboardData.getData("text/plain");
    if (!/[\t\n]/.test(text)) return;
    event.preventDefault();
    change(() => paste(text, place, column));
    focusOn(place, column);
  };
  cell.onkeydown = ({ key, shiftKey }) => {
    if (key === "Enter") focusOn(place + (shiftKey ? -1 : 1), column);
  };
  return cell;
}

function focusOn(place, column) {
  if (place < first || place >= first + PAGE_ROWS) turnTo(place);
  grid.tBodies[0].rows[place - first]?.cells[column + 1].firstChild.focus();
}

const blankRow = () => table.columns.map(() => "");

function paste(text, place, column) {
  for (const [down, line] of text.replace(/\r?\n$/, "").split(/\r?\n/).entries()) {
    const row = matching[place + down] ?? table.rows.push(blankRow()) - 1;
    const cells = line.split("\t").slice(0, table.columns.length - column);
    cells.forEach((cell, across) => setCell(row, column + across, cell));
  }
}

function rename(column) {
  const name = prompt("The column’s name:", table.columns[column])?.trim();
  if (name && !table.columns.includes(name)) change(() => (table.columns = table.columns.with(column, name)));
}

function append(rows) {
  byId("filter-value").value = "";
  change(() => {
    first = table.rows.length;
    table.rows = table.rows.concat(rows);
  });
}

byId("filter-column").onchange = () => (suggest(), filter());
byId("fill-column").onchange = suggest;
byId("filter-value").oninput = filter;
byId("earlier-rows").onclick = () => turnTo(first - PAGE_ROWS);
byId("later-rows").onclick = () => turnTo(first + PAGE_ROWS);
byId("add-row").onclick = () => append([blankRow()]);
byId("add-unlisted").onclick = () => {
  append(table.unlisted);
  table.unlisted = [];
  describe();
};
byId("fill").onsubmit = (event) => {
  event.preventDefault();
  change(() => matching.forEach((row) => setCell(row, byId("fill-column").selectedIndex, byId("fill-value").value)));
};
byId("add-column").onclick = () => {
  const name = prompt("The new column’s name, such as group or age_days:")?.trim();
  if (!name || table.columns.includes(name)) return;
  change(() => {
    table.columns = [...table.columns, name];
    for (const part of ["rows", "unlisted"]) table[part] = table[part].map((row) => [...row, ""]);
  });
  focusOn(first, table.columns.length - 1);
};
byId("undo").onclick = () => {
  Object.assign(table, earlier.pop());
  drawAll();
  edited();
};
byId("download-design").onclick = telling(async () => {
  await saver.saved();
  save(await fetchFile("/design.csv"), "design.csv");
});
byId("discard-edits").onclick = telling(() => offerToDiscard("Discard all of your edits to the design table?"));
