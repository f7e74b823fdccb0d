"""Child processes. Each is a fresh interpreter that talks over its standard streams.

So it starts the same way on every system, and needs no main guard in the user's script.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from threading import Thread
from time import sleep
from typing import IO, Any

PARTING = 2.0  # seconds that a child has to end by itself


class Gone(Exception):
    """A child has died. Holds its exit status."""


def cores() -> int:
    return os.process_cpu_count() or 1


class Child:
    """Runs a module, which should begin with `streams_to_parent`."""

    def __init__(self, module: str, **variables: str) -> None:
        command, pipe = [sys.executable, "-P", "-m", module, str(os.getpid())], subprocess.PIPE
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables}
        self.process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables)

    def send(self, message: Any) -> None:
        send(self.process.stdin, message)

    def receive(self) -> Any:
        """Raises an exception that it is sent."""
        try:
            reply = pickle.load(self.process.stdout)
        except EOFError, pickle.UnpicklingError:
            raise Gone(self.process.wait()) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def hang_up(self) -> None:
        with suppress(OSError):
            self.process.stdin.close()
        self.process.stdout.close()

    def close(self, patience: float = PARTING) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        self.process.kill()
        self.process.wait()


def send(stream: IO[bytes], message: Any) -> None:
    with suppress(BrokenPipeError):  # The other end has gone, which the next read reports.
        stream.write(pickle.dumps(message))
        stream.flush()


def streams_to_parent() -> tuple[Any, Any]:
    """For requests and for replies. From now on this process ends when its parent does."""
    # These may be sent to a whole group of processes. The parent decides what they mean.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if os.name == "posix":  # Elsewhere it ends when it next reads a request.
        Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an environment prints must not mix with the replies.
    return streams


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        sleep(0.2)
    os._exit(1)
