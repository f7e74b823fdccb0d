"""Computes a spec's variables from what an environment answers."""

from typing import Any

import numpy as np

from hierarq.compiler.induction.factors import cells_of, factors_of, moves_of
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import SpecError
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import NOW


class Sensor:
    """It runs the compiled `observe` block, so induction sees exactly what training will."""

    def __init__(self, program: Program, probes: int = 0) -> None:
        self.program = program
        self.recorded, self.moves = factors_of(program.spec), moves_of(program.spec)
        self.factors = self.recorded[: len(self.recorded) - probes]
        self._machine = Machine(program, [0])
        m = self._machine.state
        self._exchange = Exchange(wiring_of(program), m.inputs[0], m.actions[0])
        self._memory, self._cells = m.memory[0, NOW], np.array(cells_of(program.spec), int)
        self._action = m.actions[0] if self.moves.are_discrete else m.actions[0].view(np.float64)
        self._no_action = m.run["no_action"][0]
        self._is_real = np.array([each.type.is_real for each in self.recorded])
        self._has_reals = self._is_real.any()

    def set_action(self, action: np.ndarray) -> Any:
        """Gives it as the environment takes it."""
        self._action[:] = action
        return self._exchange.action()

    def start(self, obs: Any, info: Any, values: np.ndarray) -> None:
        self._action[:] = self._no_action
        self._read(obs, 0.0, info, True, values)

    def step(self, obs: Any, reward: Any, info: Any, values: np.ndarray) -> float:
        """Fills `values`, and gives the objective."""
        return self._read(obs, reward, info, False, values)

    def _read(self, obs: Any, reward: Any, info: Any, is_first: bool, values: np.ndarray) -> float:
        self._exchange.report(obs, reward, False, False, info)
        objective = self._machine.sense(is_first)
        cells = self._memory[self._cells]
        if not self._has_reals:
            values[:] = cells
            return objective
        values[:] = np.where(self._is_real, cells.view(np.float64), cells)
        if not np.isfinite(values).all():
            name = self.recorded[np.isfinite(values).argmin()].variable
            span = next(x.span for x in self.program.spec.world.variables if x.name == name)
            raise SpecError(span, f"`{name}` is not a finite number", "clip it, or leave it out")
        return objective
