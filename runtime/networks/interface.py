"""What a network learner is asked and told. It knows nothing of syntax or environments."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hierarq.compiler.networks import Network
from hierarq.runtime.networks.film import Film

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Questions:
    """A batch of choices to make. A *stream* is the run of choices that one frame makes."""

    streams: np.ndarray
    heads: np.ndarray
    features: np.ndarray
    available: np.ndarray
    pixels: np.ndarray | None = None  # [row, channel, height, width], as bytes
    modes: np.ndarray | None = None  # Those of each call's last answer, or -1 at its first choice.


@dataclass(frozen=True)
class Answers:
    """A learner's choices, for a batch of questions."""

    alternatives: np.ndarray | int = 0
    greedy: np.ndarray | bool = True
    values: np.ndarray | float = 0.0  # Of the states, for the machines that return to this choice.
    controls: np.ndarray | None = None  # An action or the holes, with -1..1 spanning each range.
    modes: np.ndarray | None = None  # An integer that the learner will be reminded of.


@dataclass(frozen=True)
class Assessment:
    """What lies behind a batch of greedy answers. A learner gives the parts that it has."""

    state_values: np.ndarray | None = None  # [row]
    values: np.ndarray | None = None  # [row, alternative]
    chances: np.ndarray | None = None  # [row, alternative], while it explores


@dataclass(frozen=True)
class Transitions:
    """A batch of semi-Markov transitions, each of which may teach several heads.

    `streams`, `heads`, `outcomes`, `child_outcomes`, `greedy` and `modes` describe the call that
    made the choice. They are -1 for a transition that has been relabelled.
    """

    streams: np.ndarray
    heads: np.ndarray
    outcomes: np.ndarray
    child_outcomes: np.ndarray
    greedy: np.ndarray
    modes: np.ndarray
    features: np.ndarray
    available: np.ndarray
    alternatives: np.ndarray
    controls: np.ndarray
    rewards: np.ndarray  # [row, head], discounted along the way
    discounts: np.ndarray  # [row, head]; 0 where no value follows
    applies: np.ndarray  # [row, head]
    next_features: np.ndarray
    next_available: np.ndarray
    evidence: np.ndarray  # What the child did, where the holes are to be corrected later.

    def __len__(self) -> int:
        return len(self.streams)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(each[rows] for each in vars(self).values()))

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(x).values() for x in batches), strict=True)))


@dataclass(frozen=True)
class Run:
    """The run that a learner is part of."""

    steps: int
    lanes: int
    streams: int
    film: Film | None = None  # The frames that its transitions refer to.
    device: str = "cpu"


class Learner(ABC):
    """Makes and learns a node's choices. Subclass it to bring a learner of your own."""

    # The attributes that a checkpoint keeps: numbers, arrays, tensors, generators, lists of those.
    lasting: tuple[str, ...] = ("random", "_lasting_weights")

    def __init__(self, plan: Network, run: Run, seed: int) -> None:
        self.plan, self.run = plan, run
        self.random = np.random.default_rng(seed)

    @abstractmethod
    def choose(self, questions: Questions, explore: bool) -> Answers: ...

    @abstractmethod
    def observe(self, transitions: Transitions) -> None: ...

    def learn(self, steps: int) -> None:  # noqa: B027
        """Does the updates that are due after so many environment steps."""

    def is_waiting(self, steps: int) -> bool:  # noqa: ARG002
        """Whether it has no use for transitions yet. They may then come later, in one batch,
        and `learn` may not be called."""
        return False

    def restart(self) -> None:  # noqa: B027
        """The episodes in progress have been dropped, so no stream goes on."""

    @abstractmethod
    def weights(self) -> Weights: ...

    @abstractmethod
    def load(self, weights: Weights) -> None: ...

    @property
    def _lasting_weights(self) -> Weights:
        return {name: np.array(each) for name, each in self.weights().items()}

    @_lasting_weights.setter
    def _lasting_weights(self, weights: Weights) -> None:
        self.load(weights)

    def start_from(self, weights: Weights, heads: slice) -> None:  # noqa: ARG002
        """Takes over what a learner in another run had learned with some of its heads."""
        self.load(weights)

    def assess(self, questions: Questions) -> Assessment:  # noqa: ARG002
        """For `explain` and the report."""
        return Assessment()

    def saliency(self, questions: Questions) -> np.ndarray | None:  # noqa: ARG002
        """How much each pixel counts, as [row, height, width]."""
        return None

    def statistics(self) -> dict[str, float]:
        """Figures for the metrics, over the time since it was last asked."""
        return {}


class Unteachable(Learner):
    """It only chooses."""

    def observe(self, transitions: Transitions) -> None:
        pass

    def weights(self) -> Weights:
        return {}

    def load(self, weights: Weights) -> None:
        pass
