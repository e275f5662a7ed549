const unprintable = new RegExp(model.unprintable, "gu");

function spelledOut(text) {
  return text.replace(unprintable, (found) => {
    const code = found.codePointAt(0);
    const [prefix, digits] = code < 256 ? ["\\x", 2] : ["\\u", 4];
    return prefix + code.toString(16).padStart(digits, "0");
  });
}

function query(node, write) {
  const tests = [];
  for (let step = node; step.parent; step = step.parent) tests.push(write(step.sql));
  const where = tests.length ? `\nWHERE ${tests.reverse().join("\n  AND ")}` : "";
  return `SELECT * FROM data${where}`;
}

const part = (name, ...tools) => element("div", "part", element("h3", "", name), ...tools);

// The clipboard gets the exact text, even where the page spells a control code out.
function copyable(id, name, shown, exact) {
  const button = element("button", "", "Copy");
  button.id = `copy-${id}`;
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", () => navigator.clipboard.writeText(exact).then(
    () => { button.textContent = "Copied"; },
    () => { button.textContent = "Not allowed"; }));
  const text = element("pre", "", shown);
  text.id = id;
  return [part(name, button), text];
}

function figures(node) {
  const pairs = [
    ["Prediction", node.answer], ["Probability", node.chance], ["Rows", node.rows],
    [model.impurityName, node.impurity], ["Gain", node.gain],
  ];
  return element("dl", "figures", ...pairs.filter(([, value]) => value).map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", value))));
}

function classMix(node) {
  if (!node.mix.length) return [];
  const items = node.mix.map(([label, share, figure]) =>
    ({ name: model.classes[label][0], colour: model.classes[label][1], share, figure }));
  return [part("Training rows by class"), barList(items)];
}

function alternatives(node) {
  if (!node.children.length) return [];
  const items = model.alternatives[node.id];
  const list = items ? barList(items) : element("p", "hint", model.noAlternatives);
  list.id = "alternatives";
  return [part("Best split of each column", element("span", "faint", items ? "gain" : "")), list];
}

function showDetails(node) {
  const place = `${node.children.length ? "" : "leaf at "}depth ${node.depth}`;
  byId("details").replaceChildren(
    element("h2", "", `Node ${node.id}`, element("span", "faint", place)),
    figures(node),
    ...classMix(node),
    ...copyable("rule", "Rule", node.rule, node.rule),
    ...alternatives(node),
    ...(model.noSql
      ? [part("SQL"), element("p", "hint", model.noSql)]
      : copyable("sql", "SQL", query(node, spelledOut), query(node, (test) => test))),
  );
}
