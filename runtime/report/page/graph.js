// The drawing of the hierarchy. A large one scrolls, since shrunk to fit it could not be read.

const SMALLEST_AT_FIRST = 0.75, POINT = 4 / 3, LARGE_GRAPH = 25;
const LIVE_SIZE = { width: 680, height: 310 };  // A drawing within this also stands beside the replay.
const drawing = $("graph").querySelector("svg");
const boxOf = (number) => drawing.querySelector(`.node-${number}`);
let zoom = 1;

function setZoom(wanted) {
  const { width, height } = drawing.viewBox.baseVal;
  zoom = Math.min(Math.max(wanted, 0.02), 3);
  Object.assign(drawing.style, { width: `${width * POINT * zoom}px`, height: `${height * POINT * zoom}px` });
  const chosen = drawing.querySelector(".chosen");
  if (chosen) reveal($("graph"), chosen);
}

function fittingZoom() {
  const { width, height } = drawing.viewBox.baseVal;
  return Math.min(1, ($("graph").clientWidth - 28) / POINT / width, 590 / POINT / height);
}

function markInGraph(number) {
  markOnly(drawing, "chosen", [boxOf(number)]);
  const near = [...drawing.querySelectorAll(`.from-${number}, .to-${number}`)];
  markOnly(drawing, "near", near);
  if (report.nodes.length > LARGE_GRAPH) {
    drawing.querySelectorAll(".edge").forEach((edge) => edge.classList.toggle("dim", !edge.classList.contains("near")));
  }
  reveal($("graph"), boxOf(number));
}

function markRunning(nodes, action) {
  for (const each of [drawing, $("live")]) {
    const leaf = [...each.querySelectorAll(".action")].find((box) => box.textContent.trim() === action?.split("[")[0]);
    const path = leaf ? [...nodes, [...leaf.classList].find((name) => name.startsWith("node-")).slice(5)] : nodes;
    const steps = path.map((node, at) => `.node-${node}, .from-${path[at - 1]}.to-${node}`);
    markOnly(each, "running", steps.length ? each.querySelectorAll(steps.join()) : []);
  }
}

function startGraph() {
  const { width, height } = drawing.viewBox.baseVal;
  if (width < LIVE_SIZE.width && height < LIVE_SIZE.height && report.nodes.length > 1) {
    const copy = drawing.cloneNode(true);
    copy.style.maxHeight = `${height * POINT}px`;
    show($("live"), copy).hidden = false;
  }
  report.nodes.forEach((node, number) => {
    boxOf(number).addEventListener("click", () => chooseNode(number));
    boxOf(number).classList.toggle("weak", node.name === report.weakest);
  });
  $("zoom-in").addEventListener("click", () => setZoom(zoom * 1.25));
  $("zoom-out").addEventListener("click", () => setZoom(zoom / 1.25));
  $("zoom-fit").addEventListener("click", () => setZoom(fittingZoom()));
  drawing.closest(".overview").classList.toggle("large", report.nodes.length > LARGE_GRAPH);
  setZoom(Math.max(SMALLEST_AT_FIRST, fittingZoom()));
}
