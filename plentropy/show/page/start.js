const heading = document.querySelector("h1");
heading.replaceChildren(...wrappable(heading.textContent));
byId("summary").append(
  ...model.facts.map(([name, text]) => element("li", "", element("span", "faint", `${name}: `), words("", text))),
  ...model.notes.map((text) => element("li", "note", `Note: ${text}`)));
byId("legend").append(...model.legend.map(([colour, name]) =>
  element("span", "key", swatch(colour), words("", name))));

if (model.evidenceHint) {
  shown("evidence");
  byId("evidence-hint").append(model.evidenceHint);
  byId("measures").append(...model.measures.map(([name, value, constant]) =>
    figure(name, value, constant && `constant ${constant}`)));
}
if (model.cutoffs) showCutoffs(model.cutoffs);
if (model.calibration) showCalibration(model.calibration);
if (model.segments) showSegments(model.segments);
if (model.pruning) showPruning(model.pruning);
byId("importances").append(hint(model.importances.hint), barList(model.importances.items));

byId("contents").append(...[...document.querySelectorAll("section:not([hidden])")].map((section) =>
  Object.assign(element("a", "", section.querySelector("h2").textContent), { href: `#${section.id}` })));

// A node has an address, as in tree.html#n12.
function followAddress() {
  const node = nodesById.get(Number(location.hash.match(/^#n(-?\d+)$/)?.[1]));
  if (node) reveal(node);
}

document.addEventListener("click", (event) => {
  const card = event.target.closest("[data-node]"), link = event.target.closest("#segments a");
  if (!card && !link) return;
  event.preventDefault();
  location.hash = card ? `#n${card.dataset.node}` : link.hash;
  followAddress();
});
window.addEventListener("hashchange", followAddress);
followAddress();
