// Only the rows in view are in the document, so a tree of any size stays quick.
const ROW_HEIGHT = 30, INDENT = 18, SPARE_ROWS = 4, FIRST_ROWS = 24;
const view = byId("tree"), searchBox = byId("search");

const nodes = model.nodes.map((values) =>
  Object.fromEntries(model.fields.map((field, index) => [field, values[index]])));
for (const node of nodes) {
  Object.assign(node, { parent: nodes[node.parent], children: [], size: 1, open: false });
  node.parent?.children.push(node);
}
for (const node of nodes.toReversed()) if (node.parent) node.parent.size += node.size;

let listed = [], selected = nodes[0], wanted = "";
let matches = null, matchesAndAncestors = null, unfoldedByUser = null;

function list() {
  listed = [];
  const stack = [nodes[0]];
  while (stack.length) {
    const node = stack.pop();
    if (matches && !matchesAndAncestors.has(node) && !unfoldedByUser.has(node.parent)) continue;
    listed.push(node);
    if (node.open) for (const child of node.children.toReversed()) stack.push(child);
  }
  byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  draw();
}

function draw() {
  const first = Math.max(0, Math.floor(view.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const shown = listed.slice(first, first + view.clientHeight / ROW_HEIGHT + 2 * SPARE_ROWS);
  // Deep rows slide left and close up, or they would run off the page.
  const depths = shown.map((node) => node.depth), room = view.clientWidth / 5;
  const deepest = Math.max(...depths);
  const slide = Math.min(Math.max(0, deepest - Math.floor(room / INDENT)), ...depths);
  const pitch = Math.max(2, Math.min(INDENT, Math.floor(room / (deepest - slide))));
  const indent = (node) => Math.min(room, pitch * (node.depth - slide));
  byId("rows").style.setProperty("--pitch", `${pitch}px`);
  byId("rows").replaceChildren(...shown.map((node, at) => row(node, first + at, indent(node))));
  view.setAttribute("aria-activedescendant", `node-${selected.id}`);
}

function highlighted(text) {
  const start = wanted ? text.toLowerCase().indexOf(wanted) : -1, end = start + wanted.length;
  if (start < 0) return clipped(text);
  const mark = element("mark", "", text.slice(start, end));
  return clipped(text, text.slice(0, start), mark, text.slice(end));
}

function row(node, index, pixels) {
  const splits = node.children.length > 0;
  const indent = styled(element("span", "indent"), { width: `${pixels}px` });
  const folded = splits && !node.open ? `+${(node.size - 1).toLocaleString("en")}` : "";
  const made = element("div", splits ? "row" : "row leaf",
    element("span", "test", indent, element("span", "toggle"), highlighted(node.test),
      element("span", "faint", folded)),
    element("span", "answer", swatch(node.colour), highlighted(node.answer),
      element("span", "faint", node.chance)),
    bar(node.bar),
    element("span", "number", node.rows),
    element("span", "number faint", node.share));
  Object.assign(made, {
    id: `node-${node.id}`, role: "treeitem", ariaLevel: node.depth + 1,
    ariaSelected: node === selected, ariaExpanded: splits ? node.open : null,
  });
  made.dataset.index = index;
  return styled(made, { top: `${index * ROW_HEIGHT}px` });
}

function select(node) {
  selected = node;
  for (let above = node.parent; above; above = above.parent) above.open = true;
  list();
  const top = listed.indexOf(node) * ROW_HEIGHT;
  view.scrollTop = Math.min(top, Math.max(view.scrollTop, top + ROW_HEIGHT - view.clientHeight));
  draw();
  showDetails(node);
}

function search() {
  wanted = searchBox.value.trim().toLowerCase();
  const found = (node) => wanted === `#${node.id}`
    || node.test.toLowerCase().includes(wanted) || node.answer.toLowerCase().includes(wanted);
  matches = wanted ? new Set(nodes.filter(found)) : null;
  matchesAndAncestors = new Set(matches);
  unfoldedByUser = new Set();
  for (const node of nodes) node.open = false;
  for (const node of matchesAndAncestors) {
    if (!node.parent) continue;
    node.parent.open = true;
    matchesAndAncestors.add(node.parent);
  }
  byId("found").textContent = matches ? `${matches.size.toLocaleString("en")} found` : "";
  if (matches) {
    list();
    selectMatchAfter(-1);
  } else {
    unfoldTop();
    select(selected);
  }
}

function selectMatchAfter(index) {
  const isMatch = (node) => matches?.has(node);
  const next = listed.slice(index + 1).find(isMatch) ?? listed.find(isMatch);
  if (next) select(next);
}

function setOpen(node, open) {
  node.open = open && node.children.length > 0;
  unfoldedByUser.add(node);
  select(node);
}

// The root, and then whole levels while they fit.
function unfoldTop() {
  const cut = Math.max(1, (nodes[FIRST_ROWS]?.depth ?? Infinity) - 1);
  for (const node of nodes) node.open = node.depth < cut;
}

function unfoldAll(open) {
  searchBox.value = "";
  search();
  for (const node of nodes) node.open = open || !node.parent;
  select(open ? selected : nodes[0]);
}

const step = (rows) =>
  select(listed[Math.max(0, Math.min(listed.length - 1, listed.indexOf(selected) + rows))]);
const KEYS = {
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  End: () => step(Infinity),
  Home: () => step(-Infinity),
  ArrowRight: () => (selected.open ? step(1) : setOpen(selected, true)),
  ArrowLeft: () => (selected.open && selected.children.length
    ? setOpen(selected, false) : select(selected.parent ?? selected)),
  Enter: () => setOpen(selected, !selected.open),
};

view.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || !listed.length) return;
  event.preventDefault();
  KEYS[event.key]();
});
view.addEventListener("click", (event) => {
  const node = listed[event.target.closest(".row")?.dataset.index];
  if (!node) return;
  if (event.target.matches(".toggle")) setOpen(node, !node.open);
  else select(node);
});
view.addEventListener("scroll", draw);
window.addEventListener("resize", draw);
searchBox.addEventListener("input", search);
searchBox.addEventListener("keydown", (event) => {
  if (event.key === "Enter") selectMatchAfter(listed.indexOf(selected));
});
byId("unfold").addEventListener("click", () => unfoldAll(true));
byId("fold").addEventListener("click", () => unfoldAll(false));
search();
