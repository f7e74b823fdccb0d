"""Steps a batch of environments in worker processes, several to a worker.

A worker is a fresh interpreter that talks over its standard streams. So it needs no main guard in
the user's script, and it stops by itself when its parent dies.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import IO, Any

import cloudpickle
import numpy as np

from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.exchange import Wiring
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.environments.simulators import LocalSimulators
from hierarq.runtime.machine.state import Cells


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
        self._inputs, self._actions = inputs, actions
        edges = np.linspace(0, len(seeds), workers + 1).astype(int)
        shares = [slice(*ends) for ends in pairwise(edges)]
        orders = [
            cloudpickle.dumps((make, wiring, seeds[x], inputs[x], actions[x])) for x in shares
        ]
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", __name__]
        pipe = subprocess.PIPE
        self._workers = [
            (subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables), share)
            for share in shares
        ]
        for (process, _), order in zip(self._workers, orders, strict=True):
            _send(process.stdin, order)
        try:
            for process, _ in self._workers:
                _receive(process)
        except BaseException:
            self.close()
            raise

    def start(self, statuses: list[int]) -> None:
        for process, share in self._workers:
            _send(process.stdin, (statuses[share], self._actions[share].tobytes()))

    def finish(self) -> None:
        for process, share in self._workers:
            self._inputs[share].data.cast("B")[:] = _receive(process)

    def close(self) -> None:
        for process, _ in self._workers:
            with suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
            process.stdout.close()  # type: ignore[union-attr]
        for process, _ in self._workers:
            try:
                process.wait(timeout=5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _send(stream: IO[bytes] | None, message: Any) -> None:
    assert stream is not None
    with suppress(BrokenPipeError):  # The other end has gone, which the next read reports.
        stream.write(pickle.dumps(message))
        stream.flush()


def _receive(process: "subprocess.Popen[bytes]") -> Any:
    assert process.stdout is not None
    try:
        reply = pickle.load(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        raise HierarqError(f"a simulator died with status {process.wait()}") from None
    if isinstance(reply, Exception):
        raise reply
    return reply


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an environment prints must not mix with the replies.
    try:
        make, wiring, seeds, inputs, actions = pickle.loads(pickle.load(requests))
        simulators = LocalSimulators(make, wiring, seeds, inputs, actions)
        _send(replies, "ready")
        while requests.peek(1):
            statuses, actions.data.cast("B")[:] = pickle.load(requests)
            simulators.start(statuses)
            _send(replies, inputs.tobytes())
        simulators.close()
    except HierarqError as error:
        _send(replies, error)
    except Exception:
        _send(replies, HierarqError(f"the environment failed:\n{traceback.format_exc()}"))
    with suppress(OSError):
        replies.close()


if __name__ == "__main__":
    _serve()
