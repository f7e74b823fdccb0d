"""Steps a batch of environments in worker processes, several to a worker."""

import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import cloudpickle
import numpy as np

from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.exchange import Wiring
from hierarq.runtime.environments.failures import SimulatorError
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.simulators import Share
from hierarq.runtime.machine.state import Cells
from hierarq.runtime.processes import Child, Gone, send, streams_to_parent


def shares_of(lanes: int, workers: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.linspace(0, lanes, workers + 1).astype(int))]


class WorkerSimulators:
    def __init__(
        self,
        make: EnvFactory,
        wiring: Wiring,
        seeds: Sequence[int],
        inputs: Cells,
        actions: Cells,
        workers: int,
    ) -> None:
        """They start in the background; see `wait`."""
        shares = shares_of(len(seeds), workers)
        orders = [
            cloudpickle.dumps((make, wiring, seeds[x], inputs.shape[1], actions.shape[1]))
            for x in shares
        ]
        self._workers = [
            (Child(__name__, OMP_NUM_THREADS="1"), x, inputs[x].data.cast("B"), actions[x])
            for x in shares
        ]
        self._is_busy = True
        for (child, *_), order in zip(self._workers, orders, strict=True):
            child.send(order)

    def wait(self) -> None:
        for child, *_ in self._workers:
            self._receive(child)

    def start(self, statuses: list[int]) -> None:
        self._is_busy = True
        for child, share, _, actions in self._workers:
            child.send((statuses[share], actions.tobytes()))

    def finish(self) -> None:
        for child, _, inputs, _ in self._workers:
            inputs[:] = self._receive(child)
        self._is_busy = False

    def close(self) -> None:
        for child, *_ in self._workers:
            child.hang_up()
        for child, *_ in self._workers:
            child.close(*[0.5] * self._is_busy)

    def _receive(self, child: Child) -> bytes:
        try:
            reply: bytes = child.receive()
        except Gone as gone:
            raise SimulatorError(f"a simulator died with status {gone}") from None
        return reply


def _serve() -> None:
    requests, replies = streams_to_parent()
    # On waking, it would take the parent's core before the other workers have had their actions.
    with suppress(AttributeError, OSError):  # Only Linux has this, and may forbid it.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        share = Share(*pickle.loads(pickle.load(requests)))
        send(replies, b"")
        while requests.peek(1):
            send(replies, share.step(*pickle.load(requests)))
        share.close()
    except Exception as error:
        send(replies, error if isinstance(error, HierarqError) else SimulatorError.of(error))
    with suppress(OSError):
        replies.close()


if __name__ == "__main__":
    _serve()
