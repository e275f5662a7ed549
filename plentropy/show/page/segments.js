const FIRST_SEGMENTS = 30, MORE_SEGMENTS = 500;

// A link that the Back button undoes.
function nodeLink(node) {
  return Object.assign(element("a", "", `#${node.id}`), { href: `#n${node.id}` });
}

function ruleCell(node) {
  const forced = new Set(pathTo(node).filter((step) => step.forced).map(({ term }) => term[0]));
  return [...termsOf(node, { whole: false })].flatMap(([feature, text], index) => {
    const term = element("span", "term", words("", text));
    if (forced.has(feature)) term.append(" ", tag("forced"));
    if (index) term.prepend(element("span", "faint", "and "));
    return index ? [" ", term] : [term];
  });
}

// The interval as a line, the observed figure as a dot and the predicted one as a tick.
function intervalPlotter(rows) {
  const ends = rows.flatMap(({ expected, observed }) => [expected[0], observed[0] ?? expected[0]]);
  const least = ends.reduce((a, b) => Math.min(a, b)), most = ends.reduce((a, b) => Math.max(a, b));
  const range = most - least || 1;
  const at = ([value]) => 100 * Math.max(0, Math.min(1, 0.08 + 0.84 * (value - least) / range));
  const mark = (className, style) => styled(element("span", className), style);
  return ({ node, expected, observed, lower, upper }) => element("span", "interval",
    ...(lower[0] === null ? [] : [mark("reach", { left: `${at(lower)}%`, right: `${100 - at(upper)}%`, background: node.colour })]),
    mark("tick", { left: `${at(expected)}%` }),
    ...(observed[0] === null ? [] : [mark("point", { left: `${at(observed)}%`, background: node.colour })]));
}

function segmentColumns({ rows, hasData }) {
  const plain = (name, key) => ({ name, key, value: (row) => row[key][0], cell: (row) => [row[key][1]] });
  const labelOf = ({ node }) => node.verdict || node.answers[0][0], plot = intervalPlotter(rows);
  const heldUp = ({ heldUp: held }) => (held === null ? [] : [held ? "yes" : element("strong", "alarm", "no")]);
  return [
    { name: "Node", key: "node", ascends: true, value: (row) => row.id, cell: (row) => [nodeLink(row.node)] },
    { name: "Rule", key: "rule", ascends: true, value: (row) => row.node.rank, cell: (row) => ruleCell(row.node) },
    rows.some(labelOf) && { name: "Label", key: "label", ascends: true, value: labelOf, cell: (row) => [words("", labelOf(row))] },
    plain("Rows", "rows"),
    plain("Share", "share"),
    hasData && plain("Shift", "share_shift"),
    plain("Predicted", "expected"),
    plain("Observed", "observed"),
    {
      ...plain("95% interval", "lower"),
      cell: (row) => [plot(row), element("span", "faint", row.lower[1] && `${row.lower[1]} to ${row.upper[1]}`)],
    },
    plain("Lift", "lift"),
    hasData && { name: "Held up", key: "held", ascends: true, value: (row) => row.heldUp, cell: heldUp },
  ].filter(Boolean);
}

function showSegments(segments) {
  const rows = segments.rows.map((row) => ({ ...row, node: nodesById.get(row.id) }));
  const columns = segmentColumns({ ...segments, rows });
  let limit = FIRST_SEGMENTS;

  function drawRows() {
    byId("segment-rows").replaceChildren(...rows.slice(0, limit).map((row) => element("tr", "",
      ...columns.map(({ name, key, cell }) => withAttributes(element("td", key, ...cell(row)), { "data-name": name })))));
    const rest = Object.assign(byId("segments-rest"), { hidden: rows.length <= limit });
    rest.firstElementChild.textContent = `The first ${grouped(limit)} of ${grouped(rows.length)}, in this order.`;
  }

  function sortBy(column) {
    const heading = headings[columns.indexOf(column)];
    const ascends = heading.ariaSort ? heading.ariaSort === "descending" : Boolean(column.ascends);
    for (const each of headings) each.ariaSort = null;
    heading.ariaSort = ascends ? "ascending" : "descending";
    // Blanks come last either way.
    rows.sort((one, other) => {
      const [a, b] = [column.value(one), column.value(other)];
      return (a === null) - (b === null) || (ascends ? 1 : -1) * ((a > b) - (a < b));
    });
    drawRows();
  }

  const headings = columns.map((column) => element("th", column.key, button(column.name, () => sortBy(column))));
  byId("segment-headings").append(...headings);
  byId("segments-hint").append(segments.hint);
  byId("more-segments").addEventListener("click", () => {
    limit += MORE_SEGMENTS;
    drawRows();
  });
  shown("segments");
  // The highest predictions of a big tree are of leaves that hold next to nothing.
  sortBy(columns.find(({ key }) => key === (rows.length > limit ? "rows" : "expected")));
}
