"""Stands in for the simulators, where an environment's own table of moves matches its `step`."""

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import gymnasium
import numpy as np

from hierarq.compiler.bytecode import NONE
from hierarq.compiler.program import Program
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.model import Model, NoModel, Sights, model_of
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import WORLD_MOVE
from hierarq.runtime.machine.world import step_worlds

WORTH_CHECKING = 300_000  # steps
# Any other may count, record or change something that a trial would not notice.
HARMLESS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")


class ModelledSimulators:
    def __init__(
        self, machine: Machine, model: Model, sights: Sights, seeds: Sequence[int]
    ) -> None:
        self._machine = machine
        starts = np.flatnonzero(model.starts)
        moves = np.zeros(len(model.moves) + len(starts), WORLD_MOVE)
        for field in ("following", "reward", "ends"):
            moves[field][: len(model.moves)] = model.moves[field]
        moves["following"][len(model.moves) :] = starts
        first = np.vstack([model.first, np.full(model.first.shape[1], len(model.moves))])
        edges = np.unique(first)
        chances = np.split(np.concatenate([model.moves["chance"], model.starts[starts]]), edges[1:])
        moves["up_to"] = np.concatenate([[*each[:-1].cumsum(), np.inf] for each in chances])

        m = machine.state
        seen = np.zeros((len(model.starts), m.inputs.shape[1]), np.int64)
        seen[model.reachable] = sights.of(model.reachable)
        m.lanes["world_draws"], m.run["horizon"] = seeds, model.horizon or NONE
        machine.state = m._replace(moves=moves, first_moves=first, sights=seen)

    def start(self, statuses: list[int]) -> None:  # noqa: ARG002
        step_worlds(self._machine.state)

    def finish(self) -> None:
        pass

    def close(self) -> None:
        pass


def modelled(machine: Machine, make: EnvFactory, seeds: Sequence[int]) -> ModelledSimulators | None:
    program = machine.program
    if _may_have_model(program, make):
        with suppress(NoModel):
            sights = Sights(program)
            return ModelledSimulators(machine, model_of(make, [sights]), sights, seeds)
    return None


def _may_have_model(program: Program, make: EnvFactory) -> bool:
    settings = program.hierarchy.settings
    if program.networks or not settings.use_model or settings.steps < WORTH_CHECKING:
        return False
    harmless = [getattr(gymnasium.wrappers, each) for each in HARMLESS]
    with closing(make()) as env:
        layer: Any = env
        while type(layer) in harmless:
            layer = layer.env
        return layer is env.unwrapped
