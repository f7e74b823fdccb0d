"""Abstraction selection in the Continuous Playroom, for all fifteen options."""

from importlib.resources import files
from itertools import product
from pathlib import Path

import hierarq
from hierarq.examples.playroom import EFFECTORS, OBJECTS

EPISODE = 2_000  # steps
PAIRS = list(product(EFFECTORS, OBJECTS))


def fifteen_options() -> str:
    head = (files("hierarq.examples") / "playroom.hq").read_text().partition("machine Root")[0]
    calls = "".join(f"    do To_{x}_{y}\n" for x, y in PAIRS)
    options = (f'option To_{x}_{y}:\n    until on(obs["{x}"], obs["{y}"])\n' for x, y in PAIRS)
    return f"{head}machine Root:\n{calls}{''.join(options)}"


def rightly_picked(seed: int, episodes: int) -> int:
    steps = episodes * EPISODE
    picked = hierarq.induce(fifteen_options(), "abstraction", steps, seed, progress=False)
    seen = {name: x.sees and x.sees.span.words for name, x in picked.hierarchy.nodes.items()}
    return sum(seen[f"To_{x}_{y}"] == f"sees {x}_{y}" for x, y in PAIRS)


def selection(seed: int, _: Path) -> dict[str, object]:
    found: dict[str, object] = {f"right after {x}": rightly_picked(seed, x) for x in (2, 5, 10)}
    spec = hierarq.load(str(files("hierarq.examples") / "playroom.hq"))
    picked = hierarq.induce(spec, "abstraction", seed=seed, progress=False)
    steps = spec.settings.steps
    for name, hierarchy, budget in (
        ("picked", picked.hierarchy, steps),
        ("seeing all", spec, steps + picked.env_steps),
    ):
        returns = hierarq.train(hierarchy, budget, seed, progress=False).evaluate(20).returns
        found[f"wins of 20, {name}"] = sum(each > 0 for each in returns)
    return found
