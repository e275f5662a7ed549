const unprintable = new RegExp(model.unprintable, "gu");
const SPREAD = "Rows also counts parts of rows that lack a tested value. The query selects whole rows only.";

function spelledOut(text) {
  return text.replace(unprintable, (found) => {
    const code = found.codePointAt(0);
    const [prefix, digits] = code < 256 ? ["\\x", 2] : ["\\u", 4];
    return prefix + code.toString(16).padStart(digits, "0");
  });
}

const part = (name, ...tools) => element("div", "part", element("h3", "", name), ...tools);

function copyable(id, name, text, exact) {
  const copy = Object.assign(copyButton(exact), { id: `copy-${id}` });
  return [part(name, copy), Object.assign(element("pre", "", text), { id })];
}

function nodeFigures(node) {
  const answers = (list, heading) => list.map(([name, value]) => [heading, `${value} ${name}`.trim()]);
  const pairs = [
    ...answers(node.answers, model.figureName), ...answers(node.stopping, "adds, if no branch fits"),
    ["observed", node.observed], ["label", node.verdict], ["rows", node.rows],
    [model.impurityName, node.impurity], ["gain", node.gain],
  ];
  return element("dl", "figures", ...pairs.filter(([, value]) => value).map((pair) => figure(...pair)));
}

function classMix(node) {
  if (!node.mix.length) return [];
  const items = node.mix.map(([label, share, text]) =>
    ({ name: model.classes[label][0], colour: model.classes[label][1], share, figure: text }));
  return [part(`Training ${model.isWeighted ? "weight" : "rows"} by class`), barList(items)];
}

function rivals(node) {
  if (!model.rivals || !node.children.length) return [];
  const contest = model.rivals.nodes[node.id], heading = "Best split of each column";
  if (!contest) return [part(heading), hint(model.rivals.hint)];
  return [
    part(heading, Object.assign(element("span", "faint", model.rivals.score), { id: "score" })),
    Object.assign(barList(contest.items), { id: "alternatives" }),
    Object.assign(hint(contest.note), { id: "alternatives-note" }),
  ];
}

function query(node) {
  if (model.query.refusal) return [part("SQL"), hint(model.query.refusal)];
  const path = pathTo(node), tests = [...path.map(({ sql }) => sql), ...model.query.shared];
  const sql = (each) => `SELECT * FROM data${each.length ? `\nWHERE ${each.join("\n  AND ")}` : ""}`;
  const notes = [...model.query.notes, ...(path.some(({ spread }) => spread) ? [SPREAD] : [])];
  return [
    ...copyable("sql", "SQL", sql(tests.map(spelledOut)), sql(tests)),
    Object.assign(hint(notes.join(" ")), { id: "sql-note" }),
  ];
}

function showDetails(node) {
  const place = `${node.children.length ? "" : "leaf at "}depth ${node.depth}, ${node.share} of rows`;
  const rule = [...termsOf(node, { whole: true }).values()].join(" and ");
  byId("details").replaceChildren(
    element("h2", "", `Node ${node.id}`, element("span", "faint", place),
      ...(node.children[0]?.forced ? [tag("forced split")] : [])),
    nodeFigures(node),
    ...classMix(node),
    ...copyable("rule", "Rule", rule, rule),
    ...rivals(node),
    ...query(node),
  );
}
