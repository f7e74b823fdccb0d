// Small charts in SVG.

const WIDTH = 340, MARGIN = { left: 44, right: 8, top: 6, bottom: 18 };

function ticks([low, high], wanted, whole = false) {
  const rough = (high - low) / wanted, power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(whole ? 1 : 0, power * [1, 2, 5, 10].find((each) => each * power >= rough));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => (first + at) * step);
}

function tickText(value) {
  const size = Math.abs(value);
  return size >= 1e6 ? `${figure(value / 1e6)}M` : size >= 1e3 && value % 100 === 0 ? `${figure(value / 1e3)}k` : figure(value);
}

// An axis is {range, whole, text, downward}. Gives the element, and functions from values to places in it.
function axes(across, up, height = 130, width = WIDTH) {
  const spread = ([low, high]) => (low < high ? [low, high] : [low - 1, high + 1]);
  const [xs, ys] = [spread(across.range), spread(up.range)];
  const x = (value) => MARGIN.left + ((value - xs[0]) / (xs[1] - xs[0])) * (width - MARGIN.left - MARGIN.right);
  const risen = (value) => (up.downward ? ys[1] - value : value - ys[0]) / (ys[1] - ys[0]);
  const y = (value) => height - MARGIN.bottom - risen(value) * (height - MARGIN.top - MARGIN.bottom);
  const chart = s("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" },
    ticks(ys, Math.max(2, height / 34), up.whole).map((each) => [
      s("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: y(each), y2: y(each) }),
      s("text", { x: MARGIN.left - 5, y: y(each) + 3, "text-anchor": "end" }, (up.text ?? tickText)(each)),
    ]),
    ticks(xs, 6, across.whole).map((each) =>
      s("text", { x: x(each), y: height - 4, "text-anchor": "middle" }, (across.text ?? tickText)(each))));
  return { chart, x, y };
}

function line(points, colour = "var(--accent)") {
  const path = points.map((each) => each.map((value) => value.toFixed(1)).join(",")).join(" ");
  const ends = { "stroke-linejoin": "round", "stroke-linecap": "round" };
  return s("polyline", { points: points.length > 1 ? path : `${path} ${path}`, fill: "none", stroke: colour, "stroke-width": 1.6, ...ends });
}

// With a `reach`, the line is the mean of so many points on each side, over a faint one of the points themselves.
function lineChart(xs, ys, up = {}, reach = 0) {
  const known = xs.flatMap((each, at) => (ys[at] === null ? [] : [[each, ys[at]]]));
  if (!known.length) return h("div", { class: "empty" }, "Nothing was measured.");
  const { chart, x, y } = axes({ range: extent(xs), whole: true }, { range: extent(ys), ...up });
  const mean = (at) => known.slice(Math.max(0, at - reach), at + reach + 1).reduce((total, [, b], _, near) => total + b / near.length, 0);
  if (reach) chart.append(line(known.map(([a, b]) => [x(a), y(b)]), "#d5ddf3"));
  chart.append(line(known.map(([a], at) => [x(a), y(mean(at))])));
  return chart;
}

// `counts` are [whole number, how often] pairs, in order.
function histogram(counts) {
  const low = counts[0][0], size = Math.ceil((counts.at(-1)[0] - low + 1) / 40), bins = new Map();
  for (const [value, times] of counts) {
    const start = low + size * Math.floor((value - low) / size);
    bins.set(start, (bins.get(start) ?? 0) + times);
  }
  const range = [low - 1, [...bins.keys()].at(-1) + size];
  const { chart, x, y } = axes({ range, whole: true }, { range: [0, extent([...bins.values()])[1]], whole: true });
  for (const [start, times] of bins) {
    const place = { x: x(start - 0.45), width: x(start + size - 0.55) - x(start - 0.45), y: y(times), height: y(0) - y(times) };
    const steps = size > 1 ? `${start} to ${start + size - 1}` : start;
    chart.append(s("rect", { ...place, rx: 1, fill: "var(--accent)" }, s("title", {}, `${steps} steps: ${count(times)} calls`)));
  }
  return chart;
}

const episodeColour = (culprit, ranOut) => `var(${culprit ? "--bad" : ranOut ? "--idle" : "--good"})`;

function returnsChart(episodes) {
  const ordered = [...episodes].sort((a, b) => a[1] - b[1]);
  const range = extent([0, ...ordered.map((each) => each[1])]);
  const { chart, x, y } = axes({ range: [0, ordered.length], whole: true }, { range });
  ordered.forEach(([number, total, steps, culprit, ranOut], at) => {
    const top = y(Math.max(total, 0)), height = Math.max(2, Math.abs(y(total) - y(0)));
    const note = `Episode ${number}: ${figure(total)} in ${count(steps)} steps${culprit ? `, failed in ${culprit}` : ""}`;
    const place = { x: x(at + 0.1), width: x(0.8) - x(0), y: top, height };
    chart.append(s("rect", { ...place, fill: episodeColour(culprit, ranOut) }, s("title", {}, note)));
  });
  return chart;
}

function bar(...pieces) {
  return h("div", { class: "bar" }, pieces.map(({ from, to, colour }) => h("span", {
    style: `left:${100 * Math.min(from, to)}%;width:${100 * Math.abs(to - from)}%;background:${colour}`,
  })));
}

function outcomeBar(node) {
  return h("div", { class: "outcomes" }, Object.entries(node.outcomes).map(([outcome, times]) => h("span", {
    style: `flex:${times};min-width:3px;background:${OUTCOMES[outcome].colour}`,
    title: `${OUTCOMES[outcome].word}: ${count(times)}`,
  })));
}
