"""Has runs trained in child processes, or on a Ray cluster. A lost worker is replaced."""

import os
import pickle
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import cloudpickle

from hierarq.compiler import classes
from hierarq.compiler.hierarchy import Hierarchy
from hierarq.grammar import parser
from hierarq.grammar.diagnostics import HierarqError
from hierarq.grammar.sources import Source
from hierarq.runtime.cluster import awaited, joined
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.metrics import Progress
from hierarq.runtime.processes import Child, Gone, send, streams_to_parent
from hierarq.runtime.runs.layout import RUN
from hierarq.runtime.runs.running import Job, carry_out
from hierarq.runtime.runs.saving import UNFINISHED, claimed, reporting_failure
from hierarq.runtime.runs.storage import replace_file

REPLACEMENTS = 3  # of the worker for one run
Observer = Callable[["Order", int], None]


@dataclass(frozen=True)
class Order:
    """A run to be trained, in a form that can be sent."""

    source: Source
    is_flat: bool
    overrides: dict[str, Any]
    own_classes: list[type]
    env: EnvFactory | None
    out: Path
    steps: int
    threads: int

    @staticmethod
    def of(hierarchy: Hierarchy, env: EnvFactory | None, out: Path) -> Order:
        overrides, settings = hierarchy.overrides, hierarchy.settings
        own = classes.passed_in(overrides.values())
        source = Source(os.path.abspath(hierarchy.spec.source.name), hierarchy.spec.source.text)  # noqa: PTH100
        return Order(
            source,
            hierarchy.is_flat,
            overrides,
            own,
            env,
            out,
            settings.steps,
            settings.threads or 1,
        )

    def train(self, observer: Callable[[Progress], None] | None, stop: Event) -> None:
        for each in self.own_classes:
            classes.name_of(each)
        hierarchy = Hierarchy(parser.parse_source(self.source))
        hierarchy = hierarchy.flat() if self.is_flat else hierarchy
        settings = self.overrides | {"steps": self.steps}
        job = Job(hierarchy, self.env, self.out, (self.out / RUN).exists(), settings=settings)
        carry_out(job, lambda _: nullcontext(observer), stop)


def in_processes(
    orders: Sequence[Order], jobs: int, stop: Event, observer: Observer
) -> dict[Path, str]:
    """Gives the causes of those that failed."""

    def attend(order: Order) -> str:
        for _ in range(1 + REPLACEMENTS):
            try:
                return "" if stop.is_set() else _in_child(order, stop, observer)
            except Gone as gone:
                status = gone
        return f"its process died {1 + REPLACEMENTS} times, the last with status {status}"

    with ThreadPoolExecutor(jobs) as threads:
        try:
            causes = list(threads.map(attend, orders))
        except BaseException:
            stop.set()
            raise
    return {order.out: cause for order, cause in zip(orders, causes, strict=True) if cause}


def _in_child(order: Order, stop: Event, observer: Observer) -> str:
    with closing(Child(__name__)) as child:
        child.send(cloudpickle.dumps(order))
        while isinstance(news := child.receive(), int):
            observer(order, news)
            if stop.is_set():
                child.process.stdin.close()
    return str(news)


def on_cluster(
    orders: Sequence[Order], address: str, stop: Event, observer: Observer
) -> dict[Path, str]:
    """The nodes need not share a disk, so each run comes back when it is finished."""
    ray, failed = joined(address), {}
    task = ray.remote(max_retries=REPLACEMENTS, scheduling_strategy="SPREAD")(_files_of)
    waiting = {task.remote(each): each for each in orders}
    try:
        while waiting and not stop.is_set():
            for done in ray.wait(list(waiting), timeout=0.5)[0]:
                order = waiting.pop(done)
                try:
                    _store(order.out, awaited(done))
                    observer(order, order.steps)
                except (HierarqError, ray.exceptions.RayError) as error:
                    failed[order.out] = str(error)
    finally:
        for each in waiting:
            ray.cancel(each, force=True)
    return failed


def _files_of(order: Order) -> dict[str, bytes]:
    with TemporaryDirectory() as folder:
        replace(order, out=Path(folder)).train(None, Event())
        return {each.name: each.read_bytes() for each in Path(folder).iterdir() if each.is_file()}


def _store(folder: Path, files: dict[str, bytes]) -> None:
    with claimed(folder), reporting_failure(folder):
        replace_file(folder / UNFINISHED, files.pop(RUN))
        for name, contents in files.items():
            replace_file(folder / Path(name).name, contents)
        (folder / UNFINISHED).replace(folder / RUN)


def _stop_at_end(stream: int, stop: Event) -> None:
    os.read(stream, 1)
    stop.set()


def _serve() -> None:
    """Sends its steps now and then, and at last the cause of its failure, or an empty one."""
    requests, replies = streams_to_parent()
    stop, cause = Event(), ""
    try:
        order = pickle.loads(pickle.load(requests))
        Thread(target=_stop_at_end, args=(requests.fileno(), stop), daemon=True).start()
        order.train(lambda now: send(replies, now.steps), stop)
    except HierarqError as error:
        cause = str(error)
    except Exception:
        cause = traceback.format_exc()
    with suppress(OSError):
        send(replies, cause)


if __name__ == "__main__":
    from hierarq.runtime.runs import orders  # So that an order is of the class that was sent.

    orders._serve()
