// One scrubber moves everything: frames, timeline, variables, source and decisions.

const player = { replay: null, calls: [], step: 0, movers: [], timer: null };

function chooseReplay(number) {
  const replay = report.replays[number], calls = replay.calls.map(readCall);
  pause();
  [...$("episodes").children].forEach((tab, at) => tab.setAttribute("aria-selected", at === number));
  Object.assign($("scrubber"), { min: replay.first, max: replay.last });
  const screen = replay.frames.length ? drawFrames(replay) : drawPlots(replay);
  Object.assign(player, { replay, calls, movers: [screen, drawTimeline(replay, calls, seek)] });
  seek(replay.first);
}

function seek(wanted) {
  const { replay, calls } = player, step = Math.min(Math.max(wanted, replay.first), replay.last), at = step - replay.first;
  const [stack, behind] = [replay.stacks, replay.behind].map((each) => each[at].map((x) => readDecision(replay.decisions[x])));
  player.step = $("scrubber").value = step;
  player.movers.forEach((move) => move(step));
  show($("clock"), `step ${count(step)} of ${count(replay.last)} · return ${figure(replay.earned[at])}`);
  show($("path"), stack.map((each) => `${calls[each.call].name} › `), h("b", {}, text(replay.actions[at] ?? null) ?? "end"));
  show($("variables"), Object.entries(replay.variables).map(([name, values]) =>
    h("tr", { class: at > 0 && values[at] !== values[at - 1] && "changed" }, h("td", {}, name), h("td", {}, text(values[at])))));
  show($("why"), whyPanel(calls, behind, step));
  player.lines = stack.map((each) => each.line);
  markLines();
  markRunning(stack.map((each) => calls[each.call].node), text(replay.actions[at] ?? null));
}

function markLines() {
  const source = $("source"), lines = player.lines.map((number) => source.children[number - 1]);
  markOnly(source, "pointed", []);
  markOnly(source, "waiting", lines.slice(0, -1));
  markOnly(source, "active", lines.slice(-1));
  if (lines.length) reveal(source, lines.at(-1));
  markOnly($("node"), "active", player.lines.flatMap((number) => [...$("node").querySelectorAll(`.line-${number}`)]));
}

function pause() {
  clearInterval(player.timer);
  player.timer = null;
  show($("play"), "Play");
}

function toggle() {
  if (player.timer) return pause();
  if (player.step === player.replay.last) seek(player.replay.first);
  const stride = Math.ceil(report.rate / 30);
  const tick = () => (player.step < player.replay.last ? seek(player.step + stride) : pause());
  player.timer = setInterval(tick, (1000 * stride) / report.rate);
  show($("play"), "Pause");
}

function onKey(event) {
  const target = event.target, isTyping = target.matches("select, input[type=search]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  // Elsewhere on the page, these keys must still scroll and press buttons.
  const place = $("replay").getBoundingClientRect(), isInView = place.top < innerHeight - 120 && place.bottom > 200;
  if (!isInView || (event.key === " " && target.matches("button:not([role=tab]), tr"))) return;
  const { step, calls, replay } = player, stride = event.shiftKey ? 10 : 1;
  const starts = calls.map((call) => call.start), failures = calls.filter((call) => call.blamed).map((call) => call.end).sort((a, b) => a - b);
  const steps = {
    ArrowLeft: step - stride,
    ArrowRight: step + stride,
    Home: replay.first,
    End: replay.last,
    "[": starts.findLast((each) => each < step) ?? replay.first,
    "]": starts.find((each) => each > step) ?? replay.last,
    f: failures.find((each) => each > step) ?? failures[0] ?? step,
  };
  if (event.key === " ") toggle();
  else if (Object.hasOwn(steps, event.key)) stepTo(steps[event.key]);
  else return;
  event.preventDefault();
}

function stepTo(step) {
  pause();
  seek(step);
}

function startReplay() {
  show($("episodes"), report.replays.map((replay, at) => h("button", { role: "tab", onclick: () => chooseReplay(at) },
    dot(episodeColour(replay.culprit, report.episodes[replay.number][4])),
    `Episode ${replay.number} · ${replay.culprit ? `failed in ${replay.culprit}` : replay.label} · ${figure(replay.total)}`)));
  $("scrubber").addEventListener("input", (event) => stepTo(Number(event.target.value)));
  $("back").addEventListener("click", () => stepTo(player.step - 1));
  $("forward").addEventListener("click", () => stepTo(player.step + 1));
  $("play").addEventListener("click", toggle);
  document.addEventListener("keydown", onKey);
  chooseReplay(0);
}
