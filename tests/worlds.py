"""Tiny environments whose answers can be worked by hand, and ways to look inside an agent."""

import os
import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces

import hierarq
from hierarq.runtime.environments.describing import compile_for
from hierarq.runtime.learning.store import rows_of


class Graph(gymnasium.Env):
    """`moves[state][action]` is (next state, reward). The state None ends the episode."""

    def __init__(self, moves, limit=None, starts=(0,)):
        self.moves, self.limit, self.starts = moves, limit, starts
        self.observation_space = spaces.Discrete(len(moves) + 1)
        self.action_space = spaces.Discrete(len(moves[0]))

    def reset(self, *, seed=None, **_):
        super().reset(seed=seed)
        self.state, self.steps = int(self.np_random.choice(self.starts)), 0
        return self.state, {}

    def step(self, action):
        following, reward = self.moves[self.state][action]
        self.state = len(self.moves) if following is None else following
        self.steps += 1
        return self.state, reward, following is None, self.steps == self.limit, {}


def graph(moves, **options):
    return lambda: Graph(moves, **options)


def counter(length=20, reward=-1, actions=3, **options):
    """The observation counts the steps, whatever the action."""
    following = [*range(1, length), None]
    return graph([[(each, reward)] * actions for each in following], **options)


def corridor(length, **options):
    """Action 0 goes left and 1 goes right, at a cost of 1."""
    moves = [[(max(at - 1, 0), -1), (min(at + 1, length - 1), -1)] for at in range(length)]
    return graph(moves, **options)


class Scripted(gymnasium.Env):
    """Shows (observation, info) pairs in order, and keeps the actions that it is given."""

    def __init__(self, space, script, action_space=None):
        self.observation_space, self.script = space, script
        self.action_space = action_space or spaces.Discrete(100)
        self.actions = []

    def reset(self, **_):
        self.at = 0
        return self.script[0]

    def step(self, action):
        assert self.action_space.contains(action)
        self.actions.append(action)
        self.at += 1
        obs, info = self.script[self.at]
        return obs, 0.0, self.at == len(self.script) - 1, False, info


def parse(text, env=None):
    return hierarq.parse(textwrap.dedent(text), name="test.hq", env=env)


def compiled(text, env):
    return compile_for(parse(text), env)


def train(text, env=None, steps=0, seed=0, **settings):
    return hierarq.train(parse(text), steps, seed, env=env, progress=False, **settings)


def play(agent, env, most=100, **options):
    """The actions of one greedy episode."""
    env = env()
    obs, info = env.reset(seed=0)
    agent.reset(**options)
    actions, reward, is_over = [], 0.0, False
    while not is_over and len(actions) < most:
        if (action := agent.act(obs, reward, info)) is None:
            break
        actions.append(action)
        obs, reward, terminated, truncated, info = env.step(action)
        is_over = terminated or truncated
    return actions


def outcomes(agent):
    """For each node, how its calls ended in one greedy episode."""
    kinds = ("succeeded", "failed", "timed_out", "interrupted")
    return {
        name: {kind: getattr(node, kind) for kind in kinds if getattr(node, kind)}
        for name, node in agent.evaluate(1).nodes.items()
    }


def table(agent, node, choice=0):
    """Maps what a choice sees to [alternative, part] values. A machine's context comes first."""
    spec, tables = agent.program.spec, agent.learned.tables
    sites = [site for each in spec.nodes.values() for site in each.sites]
    site = spec.nodes[node].choices[choice]
    seen = len(spec.nodes[node].features) + len(site.live_before)
    parts = np.stack([tables[part] for part in ("during", "completion", "beyond")], axis=1)
    rows = {}
    for cells, first in rows_of(tables):
        if len(cells) > seen and cells[-seen - 1] == sites.index(site):
            context = cells[: -seen - 1]
            if not context or context[0] < 0:
                key = (*context, *cells[len(cells) - seen :])
                rows[key] = parts[first : first + len(site.alternatives)]
    return rows


def values(agent, node, *seen):
    """The whole value of each alternative."""
    return table(agent, node)[seen].sum(axis=1).tolist()


class Line(gymnasium.Env):
    """A point that starts at 0, and moves by a tenth of the action. A step costs 1."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, limit=20):
        self.limit = limit

    def reset(self, *, seed=None, **_):
        super().reset(seed=seed)
        self.position, self.steps = np.array([1e-9]), 0
        return self.position, {}

    def step(self, action):
        self.position, self.steps = self.position + action / 10, self.steps + 1
        return self.position, -1.0, False, self.steps == self.limit, {}


class Steady(hierarq.Learner):
    """Always gives the same answer, and keeps all that it is told."""

    def __init__(self, plan, run, seed, control=1.0, alternative=0):
        super().__init__(plan, run, seed)
        self.control, self.alternative, self.told, self.explored = control, alternative, [], []

    def choose(self, questions, explore):
        self.explored.append(explore)
        controls = np.full((len(questions.streams), self.plan.controls), self.control)
        return hierarq.Answers(self.alternative, controls=controls)

    def observe(self, transitions):
        self.told.append(transitions)

    def weights(self):
        return {"control": np.array(self.control)}

    def load(self, weights):
        self.control = weights["control"].item()


def learner(agent, node):
    return next(each for each in agent.learned.networks if node in each.plan.nodes)


def told(agent, node):
    return hierarq.Transitions.joined(learner(agent, node).told)


def replayed(agent, node):
    replay = learner(agent, node).replay
    return SimpleNamespace(**{name: rows[: replay.count] for name, rows in replay.columns.items()})


class Noise(gymnasium.Env):
    observation_space = spaces.MultiDiscrete([4, 4])
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, **_):
        super().reset(seed=seed)
        self.obs = self.np_random.integers(4, size=2)
        return self.obs.copy(), {}

    def step(self, action):
        self.obs[action % 2] = self.np_random.integers(4)
        terminated, truncated = self.np_random.random(2) < 0.03
        return self.obs.copy(), float(action - 2), terminated, truncated, {}


def cli(*arguments, cwd=None, stdin="", **variables):
    command = [sys.executable, "-m", "hierarq", *map(str, arguments)]
    options = {"cwd": cwd, "input": stdin, "env": os.environ | variables}
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)
