const model = JSON.parse(document.getElementById("model").textContent);
const byId = (id) => document.getElementById(id);
const grouped = (count) => count.toLocaleString("en");

const nodes = model.nodes.map((values) =>
  Object.fromEntries(model.fields.map((field, index) => [field, values[index]])));
for (const node of nodes) {
  Object.assign(node, { parent: nodes[node.parent], children: [], size: 1, open: false });
  node.parent?.children.push(node);
}
for (const node of nodes.toReversed()) if (node.parent) node.parent.size += node.size;
const nodesById = new Map(nodes.map((node) => [node.id, node]));

// From the root's child down to the node.
function pathTo(node) {
  const path = [];
  for (let step = node; step.parent; step = step.parent) path.push(step);
  return path.reverse();
}

// By feature, its last term on the path, which has the earlier ones merged into it.
function termsOf(node, { whole }) {
  const terms = new Map(pathTo(node).map(({ term }) => [term[0], term]));
  if (!terms.size) return new Map([[null, "all rows"]]);
  return new Map([...terms.values()].map(([feature, short, long, orMissing]) => {
    const text = `${(whole && long) || short}${orMissing ? " or missing" : ""}`;
    return [feature, orMissing && terms.size > 1 ? `(${text})` : text];
  }));
}

// Strings become text nodes. The script never parses anything as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) made.append(child);
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

// A long name may wrap at an underscore or a capital. An operator stays with its number.
function wrappable(text) {
  return text.split(/((?:<=|>) -?\d\S{0,23}(?= |$)|\S{25,})/).flatMap((part, index) => {
    if (index % 2 === 0) return part;
    if (part.includes(" ")) return element("span", "comparison", part);
    return part.split(/(?<=_)|(?<=[a-z])(?=[A-Z])/).flatMap((piece) => [piece, element("wbr")]);
  });
}

const words = (className, text) => element("span", `words ${className}`, ...wrappable(text));
const hint = (text) => element("p", "hint", text);
const tag = (text) => element("span", "tag", text);
const swatch = (colour) => styled(element("span", "swatch"), { background: colour });
const shown = (id) => Object.assign(byId(id), { hidden: false });

function button(label, onClick) {
  const made = element("button", "", label);
  made.addEventListener("click", onClick);
  return made;
}

function bar(stripes) {
  const pieces = stripes.map(([colour, start, length]) =>
    styled(element("span"), { background: colour, left: `${100 * start}%`, width: `${100 * length}%` }));
  return element("span", stripes.length ? "bar" : "bar empty", ...pieces);
}

function barList(items) {
  const cells = items.flatMap(({ name, share, figure, colour, chosen }) => [
    words(chosen ? "name chosen" : "name", name),
    bar([[colour ?? (chosen === false ? "var(--muted)" : "var(--accent)"), 0, share]]),
    element("span", "number", figure),
  ]);
  return element("div", "bars", ...cells);
}

function figure(name, value, aside) {
  const made = element("div", "", element("dt", "", name), element("dd", "", ...wrappable(value)));
  if (aside) made.append(element("dd", "faint", aside));
  return made;
}

// The clipboard gets the exact text, even where the page spells a control code out.
function copyButton(exact) {
  const made = button("Copy", () => navigator.clipboard.writeText(exact).then(
    () => { made.textContent = "Copied"; },
    () => { made.textContent = "Not allowed"; }));
  made.hidden = !navigator.clipboard;
  return made;
}
