// The list of nodes, and the panel of the one that is chosen.

const numberOf = new Map(report.nodes.map((node, number) => [node.name, number]));
const CURVES = new Map([
  ["success_rate", ["Success in training", { range: [0, 1], text: percent }]],
  ["mean_steps", ["Duration in training", {}]],
]);
const MOST_INPUTS = 10;

const meanSteps = (node) => sum(node.durations.map(([steps, times]) => steps * times)) / node.calls;

function chooseNode(number, scrolls = false) {
  markInGraph(number);
  const row = $("nodes").querySelector(`[data-node="${number}"]`);
  markOnly($("nodes"), "chosen", [row]);
  if (!row.hidden) reveal($("nodes").parentElement, row);
  show($("node"), nodePanel(report.nodes[number], number));
  markLines();
  if (scrolls) $("node").scrollIntoView({ block: "start", behavior: "smooth" });
}

function nodePanel(node, number) {
  const links = (label, names) => names.length > 0 && h("span", { class: "note" }, label, names.map((name) =>
    [" ", numberOf.has(name) ? h("a", { onclick: () => chooseNode(numberOf.get(name)) }, name) : h("code", {}, name)]));
  const lines = node.lines && [...$("source").children].slice(node.lines[0] - 1, node.lines[1]);
  const source = lines && h("div", { class: "source" }, lines.map((each) => Object.assign(each.cloneNode(true), { className: "" })));
  const machine = $(`machine-${number}`)?.content.cloneNode(true);
  const panel = (id, title, ...contents) => h("div", { id }, h("h3", {}, title), contents);
  return [
    h("div", { class: "title" }, h("h2", {}, node.name), h("span", {}, [node.kind, node.learner].filter(Boolean).join(" · ")),
      links("called by", node.callers), links("calls", node.callees)),
    machine && h("div", { class: "diagram", id: "flow" }, machine),
    h("div", { class: "beside" }, source,
      Object.keys(node.inputs).length > 0 &&
        panel("inputs", ["Inputs that matter", h("small", {}, "change of choice when shuffled")], inputsOf(node))),
    h("div", { class: "panels" },
      panel("outcomes", ["Outcomes", h("small", {}, `${count(node.calls)} calls`)], outcomesOf(node)),
      node.calls > 0 && panel("durations", ["Durations", h("small", {}, `${meanSteps(node).toFixed(1)} steps on average`)], histogram(node.durations)),
      [...CURVES].map(([name, [title, axis]]) =>
        node.curves[name] && panel(name, title, lineChart(report.curve.steps, node.curves[name], axis, 3)))),
    node.saliencies.length > 0 && h("div", { class: "controls" }, h("h3", {}, "Saliency"), h("div", { class: "glows" },
      node.saliencies.map((each) => h("img", { class: "glow", src: report.pictures[each], alt: "Saliency" })))),
    mapsPanel(node),
  ];
}

function outcomesOf(node) {
  if (!node.calls) return h("div", { class: "empty" }, "It was never called in these episodes.");
  return [outcomeBar(node), node.causes.map(([outcome, cause, times]) => h("div", { class: "cause" },
    h("span", { class: "number" }, count(times)),
    h("span", {}, dot(OUTCOMES[outcome].colour), `${OUTCOMES[outcome].word}: `, prose(cause))))];
}

function inputsOf(node) {
  const inputs = Object.entries(node.inputs).slice(0, MOST_INPUTS), most = inputs[0][1] || 1;
  return inputs.map(([name, change]) => h("div", { class: "share" }, h("code", {}, name),
    bar({ from: 0, to: change / most, colour: PALETTE[0] }), h("span", { class: "number" }, percent(change))));
}

function startNodes() {
  const rows = report.nodes.map((node, number) => h("tr", {
    "data-node": number, tabindex: 0, onclick: () => chooseNode(number),
    onkeydown: (event) => event.key === "Enter" && chooseNode(number),
  }, h("td", {}, node.name), h("td", {}, outcomeBar(node)),
    [count(node.calls), count(node.blamed), node.calls ? meanSteps(node).toFixed(1) : ""].map((each) => h("td", { class: "number" }, each))));
  const headings = ["calls", "failed here", "steps"].map((each) => h("th", { class: "number" }, each));
  const byBlame = [...rows.keys()].sort((a, b) => report.nodes[b].blamed - report.nodes[a].blamed || !report.nodes[a].calls - !report.nodes[b].calls);
  show($("nodes"), h("tr", {}, h("th", {}, "node"), h("th", {}, "outcomes"), headings), byBlame.map((at) => rows[at]));

  $("search").addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    report.nodes.forEach((node, number) => {
      rows[number].hidden = !node.name.toLowerCase().includes(wanted);
      boxOf(number).classList.toggle("dim", rows[number].hidden);
    });
    const exact = report.nodes.findIndex((node) => node.name.toLowerCase() === wanted);
    const found = exact >= 0 ? exact : rows.findIndex((row) => !row.hidden);
    if (wanted && found >= 0) chooseNode(found);
  });

  const busiest = report.nodes.reduce((most, node) => (node.sheets.length && node.calls > most.calls ? node : most), { calls: 0, name: "Root" });
  chooseNode(numberOf.get(report.weakest ?? busiest.name));
}
