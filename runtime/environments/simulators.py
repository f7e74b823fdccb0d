"""Steps a batch of environments, in this process."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.exchange import Exchange, Wiring
from hierarq.runtime.environments.failures import SimulatorError
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.machine.state import Cells, Status

_ACTING, _OVER = int(Status.ACTING), int(Status.OVER)


class Simulators(Protocol):
    """Reads each lane's action and writes its inputs. Learning can run between the two calls."""

    def start(self, statuses: list[int]) -> None:
        """Steps the lanes that are ACTING, and resets those that are OVER."""

    def finish(self) -> None: ...

    def close(self) -> None: ...


class LocalSimulators:
    def __init__(
        self, make: EnvFactory, wiring: Wiring, seeds: Sequence[int], inputs: Cells, actions: Cells
    ) -> None:
        self._envs = [make() for _ in seeds]
        if len({id(env.unwrapped) for env in self._envs}) < len(seeds):
            raise HierarqError("`env` must make a new environment at each call")
        self._exchanges = [Exchange(wiring, *rows) for rows in zip(inputs, actions, strict=True)]
        self._seeds: dict[object, int] = dict(zip(self._exchanges, seeds, strict=True))

    def start(self, statuses: list[int]) -> None:
        try:
            for status, env, exchange in zip(statuses, self._envs, self._exchanges, strict=True):
                if status == _ACTING:
                    exchange.step(env)
                elif status == _OVER:
                    exchange.reset(env, self._seeds.pop(exchange, None))
        except HierarqError:
            raise
        except Exception as error:
            raise SimulatorError.of(error) from error

    def finish(self) -> None:
        pass

    def close(self) -> None:
        for env in self._envs:
            env.close()


class Share(LocalSimulators):
    """Some of a run's lanes, in another process."""

    def __init__(
        self, make: EnvFactory, wiring: Wiring, seeds: Sequence[int], inputs: int, actions: int
    ) -> None:
        self._inputs, self._actions = (
            np.zeros((len(seeds), x), np.int64) for x in (inputs, actions)
        )
        super().__init__(make, wiring, seeds, self._inputs, self._actions)
        # The first request is always for resets, which are slow. The parent is busy loading now.
        self.start([_OVER] * len(seeds))
        self._is_fresh = True

    def step(self, statuses: list[int], actions: bytes) -> bytes:
        self._actions.data.cast("B")[:] = actions
        if not self._is_fresh:
            self.start(statuses)
        self._is_fresh = False
        return self._inputs.tobytes()
