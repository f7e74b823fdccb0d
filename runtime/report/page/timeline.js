// The call stack over time, and the plots that stand in for frames. Each gives a function that moves its cursor.

const LANE = 22;

function drawTimeline(replay, calls, seek) {
  const span = Math.max(1, replay.last - replay.first);
  const at = (step) => (100 * (Math.max(step, replay.first) - replay.first)) / span;
  const depth = extent(calls.map((call) => call.depth))[1] + 1;
  const boxes = calls.map((call) => h("div", {
    class: `call ${report.nodes[call.node].kind}${call.blamed ? " blamed" : ""}`,
    style: `top:${call.depth * LANE}px;left:min(${at(call.start)}%,100% - 2px);width:${at(call.end) - at(call.start)}%`,
    title: `${call.name}, steps ${call.start} to ${call.end}\n${OUTCOMES[call.outcome].word}: ${call.cause}`,
  }, at(call.end) - at(call.start) > 3 && call.name));

  // A reward that comes at almost every step is no event.
  const rewards = replay.earned.slice(1).map((total, step) => Number((total - replay.earned[step]).toPrecision(6)));
  const usual = [...rewards].sort((a, b) => a - b)[rewards.length >> 1];
  const marks = rewards.flatMap((reward, step) => reward === usual ? [] : h("div", {
    class: "reward", title: `reward ${figure(reward)}`,
    style: `top:${depth * LANE}px;left:${at(replay.first + step + 1)}%;background:var(${reward > usual ? "--good" : "--bad"})`,
  }));

  const cursor = h("div", { class: "cursor" });
  const drag = (event) => {
    const box = lanes.getBoundingClientRect();
    if (event.buttons) seek(replay.first + Math.floor(((event.clientX - box.left) / box.width) * span + 0.01));
  };
  const lanes = h("div", { class: "lanes", style: `height:${depth * LANE + 8}px`, onpointerdown: drag, onpointermove: drag },
    boxes, marks.length < rewards.length / 2 && marks, cursor);
  show($("timeline"), lanes);
  return (step) => { cursor.style.left = `clamp(1px, ${at(step)}%, 100% - 1px)`; };
}

function drawPlots(replay) {
  const steps = replay.earned.map((_, at) => replay.first + at);
  const series = [...Object.entries(replay.series), ["return", replay.earned]]
    .filter(([name, values]) => name === "return" || new Set(values).size > 1);
  const cursors = series.map(([name, values]) => {
    const { chart, x, y } = axes({ range: extent(steps), whole: true }, { range: extent(values) }, 76, 440);
    const marker = s("circle", { r: 3.5, fill: "var(--late)" });
    chart.append(line(steps.flatMap((step, at) => (values[at] === null ? [] : [[x(step), y(values[at])]]))), marker);
    const move = (step) => fill(marker, { cx: x(step), cy: y(values[step - replay.first] ?? 0) }, []);
    return { move, plot: [h("div", { class: "mono" }, name), chart] };
  });
  show($("screen"), cursors.map((each) => each.plot)).className = "plots";
  return (step) => cursors.forEach((each) => each.move(step));
}

function drawFrames(replay) {
  const picture = h("img", { id: "frame", alt: "The environment", onload: () => picture.classList.toggle("small", picture.naturalHeight < 260) });
  show($("screen"), picture).className = "";
  return (step) => {
    const [shown, number] = replay.frames.findLast(([each]) => each <= step) ?? replay.frames[0];
    picture.src = report.pictures[number];
    picture.title = `The frame at step ${shown}`;
  };
}
