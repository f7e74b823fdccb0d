"""Gathers the experience for a spec: from datasets, then by acting."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hierarq.compiler import settings
from hierarq.compiler.induction.corrections import Corrections
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.exploration import datasets
from hierarq.runtime.exploration.explorer import Explorer, Observer
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.sensor import Sensor
from hierarq.runtime.exploration.settling import Aim


@dataclass(frozen=True)
class Request:
    steps: int | None = None
    seed: int = 0
    is_active: bool = True
    data: Sequence[Any] = ()
    save_data: Path | None = None
    edges: Iterable[tuple[str, str]] = ()
    no_edges: Iterable[tuple[str, str]] = ()
    observer: Observer = field(default=lambda *_: True)
    aim: Aim = Aim.CAUSES

    def __post_init__(self) -> None:
        given = {"seed": self.seed} | ({} if self.steps is None else {"steps": self.steps})
        checked = settings.build(
            settings.TrainSettings,
            {k: settings.Given(settings.plain(k, v)) for k, v in given.items()},
        )
        for name in given:
            object.__setattr__(self, name, getattr(checked, name))


def gather(program: Program, make: EnvFactory, request: Request, probes: int = 0) -> Explorer:
    """The program's last `probes` numbers are recorded, but play no part in exploring."""
    sensor = Sensor(program, probes)
    corrections = Corrections.named(sensor.factors, request.edges, request.no_edges)
    log = Log(sensor)
    with ExitStack() as stack:
        env, recorder = stack.enter_context(closing(make())), None
        if request.save_data:
            leaves = {*program.spec.world.state.inputs}
            env = recorder = stack.enter_context(datasets.recording(env, request.save_data, leaves))
        for episode in (x for each in request.data for x in datasets.read_episodes(each, env)):
            datasets.replay(episode, log)
            if recorder:
                recorder.add(episode)
        explorer = Explorer(env, log, request.seed, corrections, request.is_active, request.aim)
        explorer.run(request.steps, request.observer)
    if not len(log):
        raise HierarqError(
            "there is no experience to learn from: allow some steps, or give a dataset"
        )
    return explorer
