// Charts are drawn once, in units of their own, and scale to their place on a screen or on paper.
const CHART = { width: 360, height: 280, left: 58, right: 344, top: 10, bottom: 236 };

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const child of children) made.append(child);
  return withAttributes(made, attributes);
}

function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const asPercent = (share) => `${Number((100 * share).toPrecision(10))}%`;
const asNumber = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 7 });

// Round ticks that enclose the range.
function linearAxis(name, low, high, write, leastGap = 0) {
  const rough = (high / 5 - low / 5) || Math.abs(high) / 5 || 0.2, unit = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(leastGap, unit * [1, 2, 5, 10].find((each) => each * unit >= rough * 0.999));
  const start = Math.floor(low / gap + 1e-9), end = Math.max(start + 1, Math.ceil(high / gap - 1e-9));
  const ticks = Array.from({ length: end - start + 1 }, (_, index) => (start + index) * gap);
  return { name, ticks, write, place: (value) => (value / gap - start) / (end - start) };
}

function logAxis(name, high) {
  const ticks = [];
  for (let tick = 1; tick < high / 2; tick *= 10) ticks.push(tick);
  return { name, ticks: [...ticks, high], write: grouped, place: (value) => Math.log(value) / Math.log(high) };
}

function chart(title, across, up) {
  const { width, height, left, right, top, bottom } = CHART;
  const x = (value) => left + (right - left) * across.place(value);
  const y = (value) => bottom - (bottom - top) * up.place(value);
  const label = (at, anchor, text) => shape("text", { ...at, "text-anchor": anchor }, text);
  const svg = shape("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ...up.ticks.flatMap((tick) => [
      shape("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      label({ x: left - 6, y: y(tick) + 4 }, "end", up.write(tick)),
    ]),
    ...across.ticks.map((tick) => label({ x: x(tick), y: bottom + 17 }, "middle", across.write(tick))),
    label({ x: (left + right) / 2, y: height - 7 }, "middle", across.name),
    label({ transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }, "middle", up.name));
  const line = (className, points) => svg.appendChild(
    shape("polyline", { class: className, points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }));
  return { svg, x, y, line };
}

// A slider over the points of a curve, with a dot on the chart that can be dragged too.
function slider({ svg, x, y }, points, { name, describe, onMove }) {
  const input = Object.assign(element("input", "screen-only"), { type: "range", max: points.length - 1, ariaLabel: name });
  const guide = svg.appendChild(shape("polyline", { class: "dashed" }));
  const dot = svg.appendChild(shape("circle", { class: "handle", r: 5.5 }));
  const moveTo = (index) => {
    const [cx, cy] = [x(points[index][0]), y(points[index][1])];
    Object.assign(input, { value: index, ariaValueText: describe(index) });
    withAttributes(dot, { cx, cy });
    withAttributes(guide, { points: `${CHART.left},${cy} ${cx},${cy} ${cx},${CHART.bottom}` });
    onMove(index);
  };
  const follow = (event) => {
    if (!event.buttons) return;
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const gaps = points.map(([value]) => Math.abs(x(value) - at.x));
    moveTo(gaps.reduce((best, gap, index) => (gap < gaps[best] ? index : best), 0));
  };
  input.addEventListener("input", () => moveTo(input.valueAsNumber));
  svg.addEventListener("pointerdown", follow);
  svg.addEventListener("pointermove", follow);
  svg.classList.add("draggable");
  return { input, moveTo };
}

function showPruning({ points, hint: text, loss }) {
  shown("pruning").append(hint(text));
  if (points.length < 2) return;
  const corners = points.map(({ leaves, risk }) => [leaves, risk]), most = points.at(-1).leaves;
  const drawn = chart("Pruning curve",
    most > 40 ? logAxis("leaves (log scale)", most) : linearAxis("leaves", 1, most, grouped, 1),
    linearAxis(loss, points.at(-1).risk, points[0].risk, asPercent));
  drawn.line("curve", corners);
  if (points.length <= 40) {
    drawn.svg.append(...corners.map(([leaves, risk]) =>
      shape("circle", { class: "corner", cx: drawn.x(leaves), cy: drawn.y(risk), r: 2.5 })));
  }
  const reading = Object.assign(element("p", "reading"), { id: "pruning-reading" });
  const { input, moveTo } = slider(drawn, corners, {
    name: "Size of the subtree",
    describe: (index) => points[index].words,
    onMove: (index) => { reading.textContent = points[index].words; },
  });
  byId("pruning").append(drawn.svg, input, reading);
  moveTo(points.length - 1);
}

function showCalibration({ dots, isShare, hint: text }) {
  const values = dots.flatMap((dot) => [dot.x, dot.y]), write = isShare ? asPercent : asNumber;
  const [low, high] = [isShare ? 0 : Math.min(...values), Math.max(...values)];
  const across = linearAxis("predicted", low, high, write);
  const drawn = chart("Calibration", across, { ...across, name: "observed" });
  drawn.line("dashed", [across.ticks[0], across.ticks.at(-1)].map((tick) => [tick, tick]));
  drawn.svg.append(...dots.map(({ x, y, share, words: title }) => shape("circle",
    { class: "dot", cx: drawn.x(x), cy: drawn.y(y), r: 2 + 9 * Math.sqrt(share) }, shape("title", {}, title))));
  shown("calibration").append(hint(text), drawn.svg);
}

function showCutoffs({ name, points, marks }) {
  const corners = points.map(({ x, y }) => [x, y]);
  const drawn = chart("Gains",
    linearAxis("share of rows taken", 0, 1, asPercent), linearAxis("share of the class captured", 0, 1, asPercent));
  drawn.line("area", [[0, 0], ...corners]);
  drawn.line("dashed", [[0, 0], [1, 1]]);
  drawn.line("curve", [[0, 0], ...corners]);
  const reading = Object.assign(element("p", "reading"), { id: "cutoff-reading" });
  const figures = element("dl", "figures"), call = element("div", "call");
  const buttons = marks.map(([label, index]) => button(label, () => moveTo(index)));
  const { input, moveTo } = slider(drawn, corners, {
    name: "Cut-off",
    describe: (index) => `${points[index].words}: ${points[index].figures.map((pair) => pair.join(" ")).join(", ")}`,
    onMove: (index) => {
      const point = points[index];
      reading.replaceChildren("Take a row if ", words("", `P(${name})`), " is at least ", element("strong", "", point.words));
      figures.replaceChildren(...point.figures.map((pair) => figure(...pair)));
      call.replaceChildren(element("pre", "", point.call), copyButton(point.call));
      buttons.forEach((each, at) => { each.ariaPressed = marks[at][1] === index; });
    },
  });
  shown("gains").append(drawn.svg);
  shown("cutoff").append(reading, input, element("div", "marks", ...buttons), figures, call);
  moveTo(marks[0][1]);
}
