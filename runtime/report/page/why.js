// "Why this?": each decision behind a step, from Root down.

const readCall = ([node, name, depth, start, end, outcome, cause, blamed]) =>
  ({ node, name: text(name), depth, start, end, outcome, cause: text(cause), blamed });

const readOffer = ([name, taken, hindrance, line, value, parts, chance, tries]) => ({
  name: text(name), taken, hindrance: text(hindrance), line, value, chance, tries,
  parts: inPairs(parts).map(([label, amount]) => [text(label), amount]),
});

const readDecision = ([call, step, line, learner, value, sees, offers, more, glow]) =>
  ({ call, step, line, learner: text(learner), value, sees: inPairs(sees.map(text)), offers: offers.map(readOffer), more, glow });

function whyPanel(calls, decisions, step) {
  const ended = calls.filter((call) => call.end === step).reverse();
  return [
    ended.map((call) => h("p", { class: "ending", style: `border-color:${OUTCOMES[call.outcome].colour}` },
      h("b", { class: "mono" }, call.name), ` ${OUTCOMES[call.outcome].word}: `, prose(call.cause))),
    decisions.map((decision) => decisionPanel(calls[decision.call], decision, step)),
  ];
}

function decisionPanel(call, decision, step) {
  const taken = decision.offers.find((offer) => offer.taken);
  const when = decision.step < step && `at step ${decision.step}`;
  const heading = h("h4", {},
    h("span", {}, h("a", { onclick: () => chooseNode(call.node, true) }, call.name),
      h("i", {}, decision.learner ? " chose " : " does "), h("b", {}, taken?.name ?? "nothing")),
    h("small", {}, [when, decision.learner].filter(Boolean).map((each) => `${each} · `), lineLink(decision.line)));
  const offers = decision.learner ? decision.offers : decision.offers.filter((offer) => offer.hindrance);
  const scale = scaleFor(offers);
  return h("div", { class: "decision", style: `margin-left:${Math.min(call.depth, 4) * 8}px` }, heading,
    decision.sees.length > 0 && h("div", { class: "sees" }, `sees ${decision.sees.map((each) => each.join(" = ")).join(", ")}`),
    decision.glow !== null && h("img", { class: "glow", src: report.pictures[decision.glow], alt: "Saliency" }),
    offers.map((offer) => offerRow(offer, decision, scale)),
    decision.more > 0 && h("div", { class: "note" }, `and ${count(decision.more)} more`));
}

// Close values would look alike on a bar from 0, so those without parts of their own get a closer scale.
function scaleFor(offers) {
  const valued = offers.filter((offer) => offer.value !== null);
  const isSplit = valued.some((offer) => offer.parts.length > 0 && offer.parts.at(-1)[0] !== "advantage");
  let [low, high] = extent(valued.map((offer) => offer.value));
  if (isSplit) {
    const sums = (sign) => valued.map((offer) => sum(offer.parts.map(([, amount]) => amount).filter((x) => x * sign > 0)));
    [low, high] = extent([0, ...sums(1), ...sums(-1)]);
  } else {
    low -= (high - low) / 6 || 1;
  }
  return { isSplit, at: (value) => (value - low) / (high - low || 1) };
}

function valueBar(offer, scale) {
  if (!scale.isSplit) return bar({ from: 0, to: scale.at(offer.value), colour: PALETTE[0] });
  const reached = { true: 0, false: 0 };
  return bar(...offer.parts.flatMap(([, amount], at) => {
    const from = reached[amount > 0];
    reached[amount > 0] += amount;
    return amount ? [{ from: scale.at(from), to: scale.at(from + amount), colour: PALETTE[at % PALETTE.length] }] : [];
  }));
}

function offerRow(offer, decision, scale) {
  const kind = `offer${offer.taken ? " taken" : ""}${offer.hindrance ? " hindered" : ""}`;
  const row = (...cells) => h("div", { class: kind }, h("span", { class: "name" }, offer.name), cells);
  if (offer.hindrance) return row(h("span", { class: "reason" }, prose(offer.hindrance), offer.line && [" · ", lineLink(offer.line)]));
  if (offer.value !== null) {
    const parts = offer.parts.map(([label, amount], at) =>
      h("span", { class: "part" }, dot(PALETTE[at % PALETTE.length]), h("b", {}, figure(amount)), ` ${label}`));
    const note = [offer.tries !== null && `tried ${count(offer.tries)} times here`, offer.chance !== null && `probability ${percent(offer.chance)}`];
    return row(valueBar(offer, scale), h("span", { class: "value", title: note.filter(Boolean).join(", ") }, figure(offer.value)),
      scale.isSplit && h("div", { class: "parts" }, parts));
  }
  const worth = offer.taken && decision.value !== null && `the state is worth ${figure(decision.value)}`;
  if (offer.chance === null) return row(h("span", { class: "reason note" }, offer.tries === 0 ? "never tried here" : worth));
  return row(bar({ from: 0, to: offer.chance, colour: PALETTE[0] }), h("span", { class: "value" }, percent(offer.chance)),
    worth && h("div", { class: "parts" }, worth));
}

function lineLink(number) {
  const point = () => {
    const target = $("source").children[number - 1];
    markOnly($("source"), "pointed", [target]);
    reveal($("source"), target);
  };
  return h("a", { onclick: point }, `line ${number}`);
}
