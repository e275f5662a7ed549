// Only a window of rows is in the document, so a tree of any size stays quick. Rows wrap and differ
// in height, so the window moves along as its end comes into view.
const WINDOW = 300, INDENT = 18, FIRST_ROWS = 24;
const view = byId("tree"), searchBox = byId("search");
const roots = nodes.filter((node) => !node.parent);

function depthFirst(isListed, isOpen) {
  const found = [], stack = roots.toReversed();
  while (stack.length) {
    const node = stack.pop();
    if (!isListed(node)) continue;
    found.push(node);
    if (isOpen(node)) for (const child of node.children.toReversed()) stack.push(child);
  }
  return found;
}

const inOrder = depthFirst(() => true, () => true);
inOrder.forEach((node, rank) => { node.rank = rank; });

let listed = [], first = 0, selected = nodes[0];
let wanted = "", matches = [], matchesAndAncestors = new Set(), unfoldedByUser = new Set();

const rowOf = (node) => byId(`node-${node.id}`);
const holdsWanted = (text) => text.toLowerCase().includes(wanted);

function list() {
  listed = depthFirst(
    (node) => !wanted || matchesAndAncestors.has(node) || unfoldedByUser.has(node.parent),
    (node) => node.open);
  const at = listed.indexOf(selected);
  draw(first <= at && at < first + WINDOW ? first : at - WINDOW / 2);
}

function draw(start) {
  first = Math.max(0, Math.min(start, listed.length - WINDOW));
  const inWindow = listed.slice(first, first + WINDOW), depths = inWindow.map((node) => node.depth);
  // Deep rows slide left and close up, or they would leave no room for their tests.
  const room = view.clientWidth / 4, slide = Math.max(0, Math.min(...depths) - 1);
  const pitch = Math.max(2, Math.min(INDENT, Math.floor(room / (Math.max(...depths) - slide))));
  view.style.setProperty("--pitch", `${pitch}px`);
  view.replaceChildren(...inWindow.map((node) => row(node, Math.min(room, pitch * (node.depth - slide)))));
  view.setAttribute("aria-activedescendant", `node-${selected.id}`);
}

function moveWindow() {
  const below = view.scrollHeight - view.clientHeight - view.scrollTop;
  const up = view.scrollTop < view.clientHeight && first > 0;
  const down = below < view.clientHeight && first + WINDOW < listed.length;
  if (up === down) return;
  const anchor = listed[first + WINDOW / 2], before = rowOf(anchor).offsetTop - view.scrollTop;
  draw(first + (up ? -WINDOW / 3 : WINDOW / 3));
  view.scrollTop = rowOf(anchor).offsetTop - before;
}

function highlighted(className, text) {
  const start = wanted ? text.toLowerCase().indexOf(wanted) : -1, end = start + wanted.length;
  if (start < 0) return words(className, text);
  return element("span", `words ${className}`, ...wrappable(text.slice(0, start)),
    element("mark", "", text.slice(start, end)), ...wrappable(text.slice(end)));
}

function testCell(node) {
  const unlisted = wanted && !holdsWanted(node.test) && node.unlisted.find(holdsWanted);
  const folded = node.children.length && !node.open;
  return element("span", "test", highlighted("", node.test),
    ...(unlisted ? [highlighted("faint", `with ${unlisted}`)] : []),
    ...(node.forced ? [tag("forced")] : []),
    ...(folded ? [element("span", "faint folded", `+${grouped(node.size - 1)}`)] : []));
}

function row(node, pixels) {
  const splits = node.children.length > 0;
  const names = node.verdict ? [splits ? "" : `→ ${node.verdict}`] : node.answers.map(([name]) => name);
  const single = node.answers.length === 1;
  const made = element("div", splits ? "row" : "row leaf",
    element("span", "branch", styled(element("span", "indent"), { width: `${pixels}px` }),
      element("span", "toggle"), testCell(node)),
    element("span", "cells",
      element("span", "number answer", single ? node.answers[0][1] : ""),
      element("span", "number faint observed", node.observed),
      bar(node.bar),
      element("span", "number rows", node.rows),
      highlighted("label", single ? names[0] : node.answers.map((each) => each.join(" ")).join(", "))));
  made.dataset.id = node.id;
  return Object.assign(made, {
    id: `node-${node.id}`, role: "treeitem", ariaLevel: node.depth + 1,
    ariaSelected: node === selected, ariaExpanded: splits ? node.open : null,
  });
}

function choose(node) {
  selected = node;
  for (let above = node.parent; above; above = above.parent) above.open = true;
  list();
  showDetails(node);
  const at = matches.indexOf(node) + 1, count = grouped(matches.length);
  byId("found").textContent = !wanted ? "" : at ? `${grouped(at)} of ${count}` : `${count} found`;
}

function select(node) {
  choose(node);
  rowOf(node)?.scrollIntoView({ block: "nearest" });
}

// High in the list, where a phone's keyboard does not cover it.
function selectMatch(node) {
  choose(node);
  const made = rowOf(node);
  view.scrollTop = made.offsetTop - view.clientHeight / 5;
  made.scrollIntoView({ block: "nearest" });
  made.querySelector("mark")?.scrollIntoView({ block: "nearest" });
}

function isMatch(node) {
  return wanted === `#${node.id}` || holdsWanted(node.test) || node.unlisted.some(holdsWanted)
    || (!node.children.length && holdsWanted(node.verdict))
    || node.answers.some(([name]) => holdsWanted(name));
}

function filter() {
  wanted = searchBox.value.trim().toLowerCase();
  matches = wanted ? inOrder.filter(isMatch) : [];
  matchesAndAncestors = new Set(matches);
  unfoldedByUser = new Set();
  // Without a search: the roots, and then whole levels while they fit.
  const cut = Math.max(1, (nodes.map(({ depth }) => depth).sort((a, b) => a - b)[FIRST_ROWS] ?? Infinity) - 1);
  for (const node of nodes) node.open = !wanted && node.depth < cut;
  for (const node of matchesAndAncestors) {
    if (!node.parent) continue;
    node.parent.open = true;
    matchesAndAncestors.add(node.parent);
  }
  byId("previous").hidden = byId("next").hidden = matches.length < 2;
}

function search() {
  filter();
  if (matches.length) selectMatch(matches[0]);
  else select(selected);
}

function stepMatch(backwards) {
  const next = backwards
    ? matches.findLast((node) => node.rank < selected.rank) ?? matches.at(-1)
    : matches.find((node) => node.rank > selected.rank) ?? matches[0];
  if (next) selectMatch(next);
}

function clearSearch() {
  searchBox.value = "";
  filter();
}

function reveal(node) {
  clearSearch();
  byId("explorer").scrollIntoView();
  selectMatch(node);
  view.focus({ preventScroll: true });
}

function setOpen(node, open) {
  node.open = open && node.children.length > 0;
  unfoldedByUser.add(node);
  select(node);
}

function unfoldAll(open) {
  clearSearch();
  for (const node of nodes) node.open = open || (!node.parent && roots.length === 1);
  select(open ? selected : nodes[0]);
}

const step = (rows) =>
  select(listed[Math.max(0, Math.min(listed.length - 1, listed.indexOf(selected) + rows))]);
const rowsInView = () => Math.max(1, Math.floor(view.childElementCount * view.clientHeight / view.scrollHeight));
const KEYS = {
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(rowsInView()),
  PageUp: () => step(-rowsInView()),
  End: () => step(Infinity),
  Home: () => step(-Infinity),
  ArrowRight: () => (selected.open ? step(1) : setOpen(selected, true)),
  ArrowLeft: () => (selected.open && selected.children.length
    ? setOpen(selected, false) : select(selected.parent ?? selected)),
  Enter: () => setOpen(selected, !selected.open),
  " ": () => setOpen(selected, !selected.open),
};

view.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.altKey || event.metaKey || !listed.length) return;
  event.preventDefault();
  KEYS[event.key]();
});
view.addEventListener("click", (event) => {
  const node = nodesById.get(Number(event.target.closest(".row")?.dataset.id));
  if (!node) return;
  if (event.target.matches(".toggle")) setOpen(node, !node.open);
  else select(node);
});
view.addEventListener("scroll", moveWindow);
window.addEventListener("resize", () => draw(first));
searchBox.addEventListener("input", search);
searchBox.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  if (searchBox.value.trim().toLowerCase() === wanted) stepMatch(event.shiftKey);
  else search();
});
byId("previous").addEventListener("click", () => stepMatch(true));
byId("next").addEventListener("click", () => stepMatch(false));
byId("unfold").addEventListener("click", () => unfoldAll(true));
byId("fold").addEventListener("click", () => unfoldAll(false));
// After Back, the browser puts the last search in the box again, and sends no input event.
window.addEventListener("pageshow", () => setTimeout(() => {
  if (searchBox.value.trim().toLowerCase() !== wanted) search();
}));

const hasLabels = nodes.some((node) => node.verdict || node.answers.some(([name]) => name));
byId("explorer").classList.toggle("no-observed", !model.isShrunk);
byId("explorer").classList.toggle("no-labels", !hasLabels);
byId("explorer").classList.toggle("long-labels", hasLabels && model.classes.some(([name]) => name.length > 8));
byId("row-heading").append(element("span", "branch", "test"), element("span", "cells",
  words("number answer", model.figureName), element("span", "number observed", "observed"), bar([]),
  element("span", "number rows", "rows"), element("span", "label")));
filter();
choose(selected);
