"""What a network learner is asked and told. It knows nothing of syntax or environments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.runtime.learning.experience import APPLIES, DISCOUNT, END, REWARD, START
from hierarq.runtime.machine.allocation import question_rows
from hierarq.runtime.machine.state import State
from hierarq.runtime.seeds import Purpose, seeds_for

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Questions:
    """A batch of choices to make. A *stream* is the run of choices that one frame makes."""

    streams: np.ndarray
    heads: np.ndarray
    features: np.ndarray
    available: np.ndarray


@dataclass(frozen=True)
class Answers:
    alternatives: np.ndarray | int = 0
    greedy: np.ndarray | bool = True
    values: np.ndarray | float = 0.0  # Of the states, for the machines that return to this choice.
    controls: np.ndarray | None = None  # Continuous actions, with -1..1 spanning the space.


@dataclass(frozen=True)
class Transitions:
    """A batch of semi-Markov transitions, each of which may teach several heads.

    `streams`, `heads`, `outcomes` and `greedy` describe the call that made the choice. They are
    NONE for a step that another node took.
    """

    streams: np.ndarray
    heads: np.ndarray
    outcomes: np.ndarray
    greedy: np.ndarray
    features: np.ndarray
    available: np.ndarray
    alternatives: np.ndarray
    controls: np.ndarray
    rewards: np.ndarray  # [row, head], discounted along the way
    discounts: np.ndarray  # [row, head]; 0 where no value follows
    applies: np.ndarray  # [row, head]
    next_features: np.ndarray
    next_available: np.ndarray

    def __len__(self) -> int:
        return len(self.streams)


@dataclass(frozen=True)
class Run:
    """The size of the run that a learner is part of."""

    steps: int
    lanes: int
    streams: int
    controls: int  # The dimensions of a continuous action.


class Learner(Protocol):
    plan: Network

    def choose(self, questions: Questions, explore: bool) -> Answers: ...

    def observe(self, transitions: Transitions) -> None: ...

    def learn(self, steps: int) -> None:
        """Does the updates that are due after so many environment steps."""

    def weights(self) -> Weights: ...

    def load(self, weights: Weights) -> None: ...


def make_learners(program: Program, lanes: int, seed: int) -> list[Learner]:
    if not program.networks:
        return []
    # Importing torch takes seconds, which a run with only tables should not pay.
    from hierarq.runtime.networks.dqn import DQN
    from hierarq.runtime.networks.ppo import PPO

    controls = 0 if program.spaces.is_discrete else len(program.spaces.action_low)
    run = Run(
        max(1, program.hierarchy.settings.steps), lanes, question_rows(program, lanes), controls
    )
    kinds: dict[str, Callable[[Network, Run, int], Learner]] = {"dqn": DQN, "ppo": PPO}
    seeds = seeds_for(Purpose.NETWORKS, seed, len(program.networks))
    return [
        kinds[plan.learner.name](plan, run, own)
        for plan, own in zip(program.networks, seeds, strict=True)
    ]


@contextmanager
def one_thread(networks: Sequence[Learner]) -> Iterator[None]:
    """Leaves the other cores to the simulators, and makes results the same on any core count."""
    if not networks:
        yield
        return
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def read_questions(m: State, rows: np.ndarray, plan: Network) -> Questions:
    features = m.features[rows, START, : len(plan.features)]
    available = m.masks[rows, START, : plan.alternatives]
    return Questions(rows, m.experience["head"][rows], features, available)


def read_transitions(m: State, number: int, plan: Network) -> Transitions:
    first, count = m.run["first_emitted"][0], m.run["emitted"][0]
    rows = first + np.flatnonzero(m.experience["network"][first : first + count] == number)
    headers = m.experience[rows]
    features = m.features[rows, :, : len(plan.features)]
    masks = m.masks[rows, :, : plan.alternatives]
    lessons = m.lessons[rows, :, : len(plan.goal_heads)]
    return Transitions(
        streams=headers["stream"],
        heads=headers["head"],
        outcomes=headers["outcome"],
        greedy=headers["greedy"],
        features=features[:, START],
        available=masks[:, START],
        alternatives=headers["alternative"],
        controls=m.controls[rows],
        rewards=lessons[:, REWARD],
        discounts=lessons[:, DISCOUNT],
        applies=lessons[:, APPLIES],
        next_features=features[:, END],
        next_available=masks[:, END],
    )
