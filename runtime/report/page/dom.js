// Builds elements. Text only ever enters the page as a text node, so a spec cannot add markup.

const report = JSON.parse(document.getElementById("data").textContent);
const OUTCOMES = {
  1: { word: "succeeded", colour: "var(--good)" },
  2: { word: "failed", colour: "var(--bad)" },
  3: { word: "timed out", colour: "var(--late)" },
  4: { word: "interrupted", colour: "var(--idle)" },
};
const PALETTE = ["#4263c7", "#e08a1e", "#17896b", "#8a5cd0", "#2aa7c9", "#cf3f34", "#d4609f", "#8a6d3b", "#8fb339", "#667085"];

const $ = (id) => document.getElementById(id);
const text = (number) => (number === null ? null : report.strings[number]);
const count = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const inPairs = (flat) => flat.flatMap((each, at) => (at % 2 ? [] : [[each, flat[at + 1]]]));

function figure(value) {
  if (value === null) return "";
  return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
}

function extent(numbers) {
  const known = numbers.filter((each) => each !== null);
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 1];
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  return show(element, children);
}

function show(element, ...children) {
  const parts = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) parts.append(child);
  element.replaceChildren(parts);
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const s = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const dot = (colour) => h("span", { class: "dot", style: `background:${colour}` });
const prose = (words) => words.split("`").map((piece, at) => (at % 2 ? h("code", {}, piece) : piece));

function select(label, options, chosen, onchange) {
  const choices = options.map((each, at) => h("option", { value: at, selected: at === chosen }, each));
  const picker = h("select", { "aria-label": label, onchange: () => onchange(Number(picker.value)) }, choices);
  return h("label", { class: "note" }, `${label} `, picker);
}

function markOnly(root, name, elements) {
  root.querySelectorAll(`.${name}`).forEach((each) => each.classList.remove(name));
  elements.forEach((each) => each?.classList.add(name));
}

// Unlike scrollIntoView, this leaves the page itself where it is.
function reveal(box, element) {
  const outer = box.getBoundingClientRect(), inner = element.getBoundingClientRect();
  if (inner.top < outer.top + 20 || inner.bottom > outer.bottom - 20) {
    box.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }
  if (inner.width < outer.width && (inner.left < outer.left || inner.right > outer.right)) {
    box.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}
