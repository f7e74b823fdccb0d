"""Steps a batch of environments on the nodes of a Ray cluster."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from hierarq.runtime.cluster import awaited, joined, seats_in
from hierarq.runtime.environments.exchange import Wiring
from hierarq.runtime.environments.failures import SimulatorLost
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.simulators import Share
from hierarq.runtime.environments.workers import shares_of
from hierarq.runtime.machine.state import Cells


class _Actor:
    """It makes its environments in a call, so that an error there comes back as itself."""

    def open(self, *order: Any) -> None:
        self.share = Share(*order)

    def step(self, statuses: list[int], actions: bytes) -> bytes:
        return self.share.step(statuses, actions)


class RemoteSimulators:
    def __init__(
        self,
        make: EnvFactory,
        wiring: Wiring,
        seeds: Sequence[int],
        inputs: Cells,
        actions: Cells,
        workers: int | None,
        address: str,
    ) -> None:
        self._ray, self._inputs, self._actions = joined(address), inputs, actions
        seats = seats_in(self._ray)
        shares = shares_of(len(seeds), min(workers or len(seats), len(seeds)))
        # They claim no core, so that a smaller cluster than was asked for still runs them.
        kind = self._ray.remote(num_cpus=0)(_Actor)
        self._actors = [
            (kind.options(label_selector=seat).remote(), share)
            for seat, share in zip(cycle(seats), shares)
        ]
        widths = inputs.shape[1], actions.shape[1]
        self._replies = [x.open.remote(make, wiring, seeds[y], *widths) for x, y in self._actors]

    def start(self, statuses: list[int]) -> None:
        if self._replies:
            self._collect()
        self._replies = [
            actor.step.remote(statuses[share], self._actions[share].tobytes())
            for actor, share in self._actors
        ]

    def finish(self) -> None:
        for (_, share), reply in zip(self._actors, self._collect(), strict=True):
            self._inputs[share].data.cast("B")[:] = reply

    def close(self) -> None:
        for actor, _ in self._actors:
            self._ray.kill(actor)

    def _collect(self) -> list[bytes]:
        replies, self._replies = self._replies, []
        kinds = self._ray.exceptions
        try:
            return [awaited(each) for each in replies]
        except (kinds.RayActorError, kinds.ActorUnschedulableError) as error:
            raise SimulatorLost(f"a simulator on the cluster was lost: {error}") from None
