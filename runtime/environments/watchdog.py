"""Ends a wait for a simulator that has hung."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hierarq.runtime.environments.failures import SimulatorError

TICK = 0.5  # seconds
PATIENCE_ONCE_STOPPED = 3.0


class Watchdog:
    """The loop sets `round` to something new while it waits for simulators, and else to None."""

    def __init__(self, timeout: float, stop: threading.Event | None) -> None:
        self.round: int | None = None
        self._timeout, self._stop = timeout, stop or threading.Event()
        self._suspect: int | None = None
        self._waited = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Only a signal gets a thread out of a blocked call, and only the main thread takes one."""
        main = threading.main_thread()
        if threading.current_thread() is not main or not hasattr(signal, "pthread_kill"):
            yield
            return
        before, done = signal.signal(signal.SIGURG, self._bite), threading.Event()
        thread = threading.Thread(target=self._watch, args=(main.ident, done), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.round = None
            done.set()
            thread.join()
            signal.signal(signal.SIGURG, before)

    def _watch(self, main: int, done: threading.Event) -> None:
        # It counts ticks, so that a laptop's sleep is not taken for a hang.
        while not done.wait(TICK):
            is_stuck = self.round is not None and self.round == self._suspect
            self._waited, self._suspect = (self._waited + TICK) * is_stuck, self.round
            if self._is_overdue():
                signal.pthread_kill(main, signal.SIGURG)

    def _is_overdue(self) -> bool:
        patience = PATIENCE_ONCE_STOPPED if self._stop.is_set() else self._timeout
        return self.round is not None and self.round == self._suspect and self._waited >= patience

    def _bite(self, *_: object) -> None:
        if self._is_overdue():
            self.round = None
            remedy = "if it is just slow, raise the setting `timeout`"
            raise SimulatorError(f"the environment has hung for {self._waited:.0f} s; {remedy}")
