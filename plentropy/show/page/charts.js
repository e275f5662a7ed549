function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function drawPruningCurve() {
  const points = model.pruning, holder = byId("pruning");
  if (points.length < 2) {
    holder.replaceChildren(element("p", "hint", "Pruning would not raise the training error."));
    return;
  }
  const width = holder.clientWidth, height = 300, left = 44, right = width - 20, bottom = 258;
  const mostLeaves = points.at(-1).leaves, logarithmic = mostLeaves > 40;
  const spread = logarithmic ? Math.log : (leaves) => leaves - 1;
  const x = (leaves) => left + (right - left) * spread(leaves) / spread(mostLeaves);
  const drop = 1 - points.at(-1).risk;
  const span = [0.04, 0.08, 0.2, 0.4, 0.6].find((each) => each >= drop) ?? 1;
  const y = (risk) => 10 + (bottom - 10) * (1 - risk) / span;
  const label = (at, anchor, text) => shape("text", { ...at, "text-anchor": anchor }, text);
  const ticks = [];
  for (let tick = 1; tick <= mostLeaves;) {
    ticks.push(tick);
    tick = logarithmic ? tick * 10 : mostLeaves > 12 ? 5 * Math.floor(tick / 5 + 1) : tick + 1;
  }
  if (x(mostLeaves) - x(ticks.at(-1)) > 50) ticks.push(mostLeaves);
  const corners = points.map(({ leaves, risk }) => `${x(leaves)},${y(risk)}`);
  holder.replaceChildren(shape("svg", { height, role: "img", "aria-label": "Pruning curve" },
    ...[0, 1, 2, 3, 4].map((line) => 1 - span * line / 4).flatMap((risk) => [
      shape("line", { x1: left, x2: right, y1: y(risk), y2: y(risk) }),
      label({ x: left - 8, y: y(risk) + 4 }, "end", `${Math.round(100 * risk)}%`),
    ]),
    ...ticks.map((tick) => label({ x: x(tick), y: bottom + 18 }, "middle", tick.toLocaleString("en"))),
    label({ x: (left + right) / 2, y: height - 4 }, "middle", logarithmic ? "leaves (log scale)" : "leaves"),
    shape("polyline", { points: corners.join(" ") }),
    ...points.map(({ leaves, risk, words }) => shape("circle",
      { cx: x(leaves), cy: y(risk), r: points.length > 60 ? 1.5 : 3.5 }, shape("title", {}, words))),
  ));
}

byId("importances").append(barList(model.importances), element("p", "hint", model.importancesNote));
drawPruningCurve();
window.addEventListener("resize", drawPruningCurve);
