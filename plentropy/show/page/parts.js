"use strict";

const model = JSON.parse(document.getElementById("model").textContent);
const byId = (id) => document.getElementById(id);

// Strings become text nodes. Nothing on this page is ever parsed as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

function clipped(text, ...shown) {
  const made = element("span", "clip", ...(shown.length ? shown : [text]));
  made.title = text;
  return made;
}

const swatch = (colour) => styled(element("span", "swatch"), { background: colour });

function bar(parts) {
  const pieces = parts.map(([colour, share]) =>
    styled(element("span"), { background: colour, width: `${100 * share}%` }));
  return element("span", "bar", ...pieces);
}

function barList(items) {
  const cells = items.flatMap(({ name, share, figure, colour, chosen }) => [
    element("span", chosen ? "key chosen" : "key", clipped(name)),
    bar([[colour ?? "var(--accent)", share]]),
    element("span", "number", figure),
  ]);
  return element("div", "bars", ...cells);
}

byId("summary").append(...model.summary.map((line) =>
  element("li", line.startsWith("Note: ") ? "note" : "", line)));
byId("legend").append(...model.legend.map(([colour, name]) =>
  element("span", "key", swatch(colour), clipped(name))));
byId("bar-heading").append(model.barHeading);
