"""Reads the machine's rows of experience as questions and transitions."""

import numpy as np

from hierarq.compiler.networks import Network
from hierarq.runtime.learning.experience import APPLIES, DISCOUNT, END, REWARD, START
from hierarq.runtime.machine.state import State
from hierarq.runtime.networks.film import Film
from hierarq.runtime.networks.interface import Questions, Transitions


def read_questions(m: State, rows: np.ndarray, plan: Network, film: Film | None) -> Questions:
    features = m.features[:, START, : plan.width][rows]
    available = m.masks[:, START, : plan.alternatives][rows]
    pixels = film.stacks(features) if film and plan.image else None
    headers = m.experience.take(rows)
    return Questions(rows, headers["head"], features, available, pixels, headers["mode"])


def read_transitions(m: State, rows: np.ndarray, plan: Network) -> Transitions:
    headers = m.experience.take(rows)
    features = m.features[rows, :, : plan.width]
    masks = m.masks[rows, :, : plan.alternatives]
    lessons = m.lessons[rows, :, : len(plan.goal_heads)]
    return Transitions(
        streams=headers["stream"],
        heads=headers["head"],
        outcomes=headers["outcome"],
        child_outcomes=headers["child_outcome"],
        greedy=headers["greedy"],
        modes=headers["mode"],
        features=features[:, START],
        available=masks[:, START],
        alternatives=headers["alternative"],
        controls=m.controls[rows, : plan.controls],
        rewards=lessons[:, REWARD],
        discounts=lessons[:, DISCOUNT],
        applies=lessons[:, APPLIES],
        next_features=features[:, END],
        next_available=masks[:, END],
        evidence=np.empty((len(rows), 0)),
    )
