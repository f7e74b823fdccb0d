// A node's values, choices and endings, over two variables.

const BINS = 36, MAP_HEIGHT = 270;
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function shade(share) {
  const place = Math.min(Math.max(share, 0), 0.9999) * (RAMP.length - 1), at = Math.floor(place);
  return `rgb(${RAMP[at].map((value, channel) => Math.round(value + (RAMP[at + 1][channel] - value) * (place - at)))})`;
}

const isRow = (name) => /(^|_)row$/.test(name);

function binned(column) {
  const [low, high] = extent(column.values);
  const size = column.whole ? Math.ceil((high - low + 1) / BINS) : ((high - low) * 1.0001) / BINS;
  const start = low - (column.whole ? 0.5 : 0), edge = (bin) => start + bin * size;
  const bin = (point) => Math.floor((column.values[point] - start) / size);
  const name = (value) => column.names[value] ?? figure(value);
  const describe = (each) => (column.whole && size === 1 ? name(low + each) : `${figure(edge(each))} to ${figure(edge(each + 1))}`);
  const axis = { range: [start, edge(Math.floor((high - start) / size) + 1)], whole: column.whole, text: name, downward: isRow(column.name) };
  return { ...column, edge, bin, describe, axis };
}

// `paint` takes the rows of the sheet that fall in a cell, and gives its colour and a note.
function cellMap(sheet, across, up, paint) {
  const { chart, x, y } = axes(across.axis, up.axis, MAP_HEIGHT), cells = new Map();
  sheet.points.forEach((point, row) => {
    const key = `${across.bin(point)} ${up.bin(point)}`;
    if (!cells.has(key)) cells.set(key, []);
    cells.get(key).push(row);
  });
  for (const [key, rows] of cells) {
    const [i, j] = key.split(" ").map(Number), painted = paint(rows);
    if (!painted) continue;
    const left = x(across.edge(i)), [top, bottom] = extent([y(up.edge(j)), y(up.edge(j + 1))]);
    const place = { x: left, y: top, width: x(across.edge(i + 1)) - left - 0.5, height: bottom - top - 0.5 };
    const note = `${across.name} ${across.describe(i)}, ${up.name} ${up.describe(j)}: ${painted.note}`;
    chart.append(s("rect", { ...place, fill: painted.colour }, s("title", {}, note)));
  }
  return { chart, x, y };
}

function numberMap(sheet, across, up, numbers) {
  const [low, high] = extent(numbers);
  if (numbers.every((each) => each === null)) return h("div", { class: "empty" }, "This learner gives no values.");
  const { chart } = cellMap(sheet, across, up, (rows) => {
    const known = rows.map((row) => numbers[row]).filter((each) => each !== null), mean = sum(known) / known.length;
    return known.length > 0 && { colour: shade((mean - low) / (high - low || 1)), note: figure(mean) };
  });
  const ramp = h("span", { class: "ramp", style: `background:linear-gradient(90deg,${RAMP.map((each) => `rgb(${each})`)})` });
  return [chart, h("div", { class: "legend" }, figure(low), ramp, figure(high))];
}

function commonest(items) {
  const times = new Map();
  items.forEach((each) => times.set(each, (times.get(each) ?? 0) + 1));
  return [...times.keys()].sort((a, b) => times.get(b) - times.get(a));
}

function choiceMap(node, sheet, across, up) {
  const order = commonest(node.sheets.flatMap((each) => each.choices));
  const colour = (choice) => PALETTE[Math.min(order.indexOf(choice), PALETTE.length - 1)];
  const { chart } = cellMap(sheet, across, up, (rows) => {
    const [choice] = commonest(rows.map((row) => sheet.choices[row]));
    return { colour: colour(choice), note: text(choice) };
  });
  const shown = order.filter((choice) => sheet.choices.includes(choice));
  const named = shown.filter((choice) => order.length <= PALETTE.length || order.indexOf(choice) < PALETTE.length - 1);
  return [chart, h("div", { class: "legend" }, named.map((choice) => h("span", {}, dot(colour(choice)), text(choice))),
    named.length < shown.length && h("span", {}, dot(PALETTE.at(-1)), "others"))];
}

function passageMap(node, sheet, across, up) {
  const { chart, x, y } = cellMap(sheet, across, up, () => ({ colour: "#eef1f6", note: "met" }));
  const passages = node.passages.filter(([call]) => sheet.call === null || call === sheet.call);
  const place = (point) => ({ cx: x(across.values[point]), cy: y(up.values[point]) });
  for (const point of new Set(passages.map((each) => each[2]))) {
    chart.append(s("circle", { class: "start", ...place(point), r: 5, fill: "none", stroke: "var(--accent)", opacity: 0.7 }));
  }
  const outcomes = [4, 1, 3, 2].filter((outcome) => passages.some((each) => each[1] === outcome));
  for (const outcome of outcomes) {
    for (const point of new Set(passages.filter((each) => each[1] === outcome).map((each) => each[3]))) {
      chart.append(s("circle", { class: "end", ...place(point), r: 3, fill: OUTCOMES[outcome].colour, opacity: 0.85 }));
    }
  }
  const ring = h("span", { class: "dot", style: "border:1.5px solid var(--accent)" });
  return [chart, h("div", { class: "legend" }, h("span", {}, ring, "started"),
    outcomes.map((each) => h("span", {}, dot(OUTCOMES[each].colour), OUTCOMES[each].word)))];
}

// Two neighbouring variables that matter are usually a position, so the first such pair comes first.
function firstColumns(node) {
  const names = report.columns.map((column) => column.name);
  const matters = (name) => (node.inputs[name] ?? node.inputs[name.split("[")[0]] ?? 0) > 0;
  const first = Math.max(0, names.findIndex((name, at) => at + 1 < names.length && matters(name) && matters(names[at + 1])));
  const pair = [first, Math.min(first + 1, names.length - 1)];
  return isRow(names[first]) ? pair.reverse() : pair;
}

function mapsPanel(node) {
  if (!node.sheets.length || !report.columns.length) return null;
  const [across, up] = firstColumns(node), chosen = { sheet: 0, across, up, control: 0 };
  const panels = h("div", { class: "panels maps", id: "maps" }), names = report.columns.map((column) => column.name);
  const picker = (label, key, options) => select(label, options, chosen[key], (value) => { chosen[key] = value; draw(); });
  const controls = node.sheets[0].controls.map((_, at) => `number ${at}`);
  const choosesToo = !controls.length || new Set(node.sheets.flatMap((sheet) => sheet.choices)).size > 1;

  function draw() {
    const sheet = node.sheets[chosen.sheet], plane = [chosen.across, chosen.up].map((at) => binned(report.columns[at]));
    const panel = (id, title, contents) => h("div", { id }, h("h3", {}, title), contents);
    show(panels,
      panel("value-map", "Value", numberMap(sheet, ...plane, sheet.values)),
      choosesToo && panel("choice-map", "Choice", choiceMap(node, sheet, ...plane)),
      controls.length > 0 && panel("control-map", ["Real choice", h("small", {}, "from -1 to 1")], numberMap(sheet, ...plane, sheet.controls[chosen.control])),
      panel("passage-map", "Where calls start and end", passageMap(node, sheet, ...plane)));
  }

  draw();
  return [
    h("div", { class: "controls" }, h("h3", {}, "Maps"),
      node.sheets.length > 1 && picker("call", "sheet", node.sheets.map((sheet) => sheet.label)),
      picker("across", "across", names), picker("up", "up", names),
      controls.length > 1 && picker("real choice", "control", controls),
      h("span", { class: "note" }, "Over states that the agent met in these episodes.")),
    panels,
  ];
}
