"""Times what hierarq adds to a bare simulator, and what a deep hierarchy adds to a flat one.

python benchmarks/overheads.py
"""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import gymnasium
from contenders.bare import rate_on_one_core
from speed import spread

import hierarq

ROUNDS = 3
TAXI = str(files("hierarq.examples") / "taxi_maxq.hq")
CART = 'env "CartPole-v1"\nactions: left, right\nobserve:\n    cart = obs\n'
SAME_UPDATES = {
    "n_envs": 16,
    "train_freq": 1,
    "gradient_steps": 2,
    "learning_starts": 100,
    "n_steps": 1,
}


def rate(hierarchy: hierarq.Hierarchy, steps: int, **settings: Any) -> float:
    return (
        steps
        / hierarq.train(hierarchy, steps, progress=False, **settings).metrics.curve[-1].seconds
    )


def deep_spec() -> str:
    """Root, three levels of tasks, and 50 options that share a network."""
    nodes = ["task Root:\n    sees []\n    choose A0, A1"]
    for level, below, count, callees in (
        ("A", "B", 2, 4),
        ("B", "C", 4, 10),
        ("C", "Push", 10, 50),
    ):
        for number in range(count):
            calls = ", ".join(f"{below}{x}" for x in range(number, callees, count))
            nodes.append(
                f"task {level}{number}:\n    limit 2 choices\n    sees []\n    choose {calls}"
            )
    for number in range(50):
        nodes.append(
            f"option Push{number}:\n    until abs(cart[0] - {number / 25 - 1}) < 0.02\n    limit 10"
        )
    return CART + "\n".join(nodes)


def wide_cart() -> gymnasium.Env[Any, Any]:
    """So many actions that one DQN has as many outputs as the 50 options have."""
    space = gymnasium.spaces.Discrete(149)
    return gymnasium.wrappers.TransformAction(gymnasium.make("CartPole-v1"), lambda x: x % 2, space)


def show(name: str, ours: Callable[[], float], other: Callable[[], float]) -> None:
    pairs = [(ours(), other()) for _ in range(ROUNDS)]
    rates = [spread([each[at] for each in pairs], ",.0f") for at in (0, 1)]
    print(
        f"| {name} |",
        " | ".join([*rates, spread([x / y for x, y in pairs], ".2f")]),
        "|",
        flush=True,
    )


def main() -> None:
    taxi, deep = hierarq.load(TAXI), hierarq.parse(deep_spec())
    flat = hierarq.parse(CART + "option Root:\n    reward env_reward\n    learn dqn")
    wide = hierarq.parse("option Root:\n    reward env_reward", env=wide_cart)
    print("| work | steps a second | beside | ratio |")
    for kind, spec in (("flat", taxi.flat()), ("MAXQ", taxi)):
        for way, steps in (("through Gymnasium", 200_000), ("on its model", 3_000_000)):
            show(
                f"{kind} taxi {way}, beside the bare simulator",
                partial(rate, spec, steps),
                partial(rate_on_one_core, partial(gymnasium.make, "Taxi-v4"), 100_000),
            )
    for kind, spec in (("of its size", wide), ("with one head", flat)):
        show(
            f"50 options five deep, beside a flat DQN {kind}",
            partial(rate, deep, 16_000, **SAME_UPDATES),
            partial(rate, spec, 16_000, **SAME_UPDATES),
        )


if __name__ == "__main__":
    main()
