"""DIAYN on a cheetah, and Option-Critic on an Atari game."""

from importlib.resources import files
from pathlib import Path

import gymnasium
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import hierarq

CHEETAH = files("hierarq.examples") / "cheetah_skills.hq"
SKILLS, CALL = 4, 200  # steps
ATARI = """env "ALE/Boxing-v5" (obs_type="ram")
option Root:
    reward env_reward
    learn option_critic
"""


def paces(run: Path, skill: int, episodes: int) -> np.ndarray:
    """[episode, step], of one skill from fresh starts."""
    head, _, rest = CHEETAH.read_text().partition("task Root")
    option = rest[rest.index("option Skill") : rest.index("train:")]
    hierarchy = hierarq.parse(f"{head}machine Root:\n    do Skill({skill})\n{option}")
    frozen = {"Skill.learn": "frozen", "Skill.run": str(run)}
    agent = hierarq.train(hierarchy, 0, progress=False, settings=frozen)
    env, found = gymnasium.make("HalfCheetah-v5"), np.zeros((episodes, 1 + CALL))
    for episode, row in enumerate(found):
        obs, _ = env.reset(seed=10**6 + episode)
        agent.reset()
        for step in range(CALL):
            obs = env.step(agent.act(obs))[0]
            row[step + 1] = 0.9 * row[step] + 0.1 * obs[8]
    return found[:, 1:]


def cheetah(seed: int, runs: Path) -> dict[str, object]:
    """A classifier of its own tells the skills apart, from one step's pace in other episodes."""
    run = runs / f"skills-{seed}"
    agent = hierarq.train(hierarq.load(str(CHEETAH)), seed=seed, out=run, workers=0, progress=False)
    found = np.array([paces(run, each, 6) for each in range(SKILLS)])
    taught, tested = (x.reshape(-1, 1) for x in (found[:, :3], found[:, 3:]))
    labels = np.repeat(np.arange(SKILLS), 3 * CALL)
    return {
        "told apart": f"{KNeighborsClassifier(15).fit(taught, labels).score(tested, labels):.1%}",
        "paces": found[:, :, CALL // 2 :].mean(axis=(1, 2)).round(1).tolist(),
        "arrivals of 20": sum(agent.evaluate(20).returns),
    }


def flat_cheetah(seed: int, _: Path) -> dict[str, object]:
    hierarchy = hierarq.load(str(CHEETAH))
    agent = hierarq.train(hierarchy, seed=seed, flat=True, learn="ppo", workers=0, progress=False)
    was_paid = any(each.mean_return for each in agent.metrics.curve)
    return {"ever paid": was_paid, "arrivals of 20": sum(x > 0 for x in agent.evaluate(20).returns)}


def atari(seed: int, _: Path) -> dict[str, object]:
    found: dict[str, object] = {}
    for options, cost in ((4, 0.3), (4, 0.02), (1, 0.02)):
        how = {"options": options, "deliberation_cost": cost, "workers": 0, "threads": 1}
        agent = hierarq.train(hierarq.parse(ATARI), 50_000, seed, progress=False, settings=how)
        length = agent.metrics.curve[-1].nodes["Root"].get("option_length", np.inf)
        score = agent.evaluate(3).mean_return
        found[f"{options} options at {cost}"] = f"{score:.1f}, length {length:.0f}"
    return found
