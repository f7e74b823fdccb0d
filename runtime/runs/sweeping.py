"""Trains a spec for each seed and each combination of some settings."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import quote

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.settings import plain
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.checking import prepared
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.networks.hardware import threads_for
from hierarq.runtime.processes import cores
from hierarq.runtime.runs import orders
from hierarq.runtime.runs.folder import read_stored
from hierarq.runtime.runs.layout import RUN, is_run
from hierarq.runtime.runs.orders import Order
from hierarq.runtime.runs.resuming import require_unchanged

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Sweep:
    """The folders of a sweep's runs, by what became of them. `compare` takes its `folder`."""

    folder: Path
    trained: list[Path]
    skipped: list[Path]  # They had been finished before.
    failed: dict[Path, str]
    unfinished: list[Path]


class Plan:
    """Every combination is checked before any is trained."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        env: EnvFactory | None,
        folder: Path,
        seeds: Sequence[int],
        grid: Mapping[str, Sequence[Any]],
        jobs: int | None,
    ) -> None:
        self.folder, self.orders, self.skipped = folder, list[Order](), list[Path]()
        variants = list(_variants(grid))
        if not 0 < (count := len(variants) * len(seeds)) <= MOST_RUNS or "seed" in grid:
            cause = f"this has {count:,}" if "seed" not in grid else "give its seeds as `seeds`"
            raise HierarqError(f"a sweep has from 1 to {MOST_RUNS:,} runs; {cause}")
        self.jobs = min(count, jobs or cores())
        for name, settings in variants:
            _, program = prepared(variant := hierarchy.with_settings(settings), env)
            sharing = {
                "workers": 0,
                "threads": min(threads_for(program), cores() // self.jobs) or 1,
            }
            own = {k: v for k, v in sharing.items() if getattr(variant.settings, k) is None}
            for seed in dict.fromkeys(seeds):
                seeded = variant.with_settings({"seed": seed} | (own if self.jobs > 1 else {}))
                if _is_finished(run := folder / name / f"seed-{seeded.settings.seed}", seeded):
                    self.skipped.append(run)
                else:
                    self.orders.append(Order.of(seeded, env, run))

    def carry_out(self, ray: str | None, stop: Event, observer: Callable[[int], None]) -> Sweep:
        """`observer` is given the steps taken so far, over all the runs."""
        progress = dict.fromkeys((each.out for each in self.orders), 0)

        def observe(order: Order, steps: int) -> None:
            progress[order.out] = steps
            observer(sum(progress.values()))

        if ray:
            failed = orders.on_cluster(self.orders, ray, stop, observe)
        else:
            failed = orders.in_processes(self.orders, self.jobs, stop, observe)
        others = [each for each in self.orders if each.out not in failed]
        trained = [
            each.out for each in others if progress[each.out] >= each.steps and is_run(each.out)
        ]
        unfinished = [each.out for each in others if each.out not in trained]
        return Sweep(self.folder, trained, self.skipped, failed, unfinished)


def _variants(grid: Mapping[str, Sequence[Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    choices = []
    for key, values in grid.items():
        if isinstance(values, str) or not hasattr(values, "__iter__"):
            raise HierarqError(f"the grid must give a list of values for `{key}`")
        spelt = {_spelt(value): value for value in (plain(key, each) for each in values)}
        choices.append([(f"{key}={text}", key, value) for text, value in spelt.items()])
    for picked in product(*choices):
        name = ",".join(quote(text, safe="=[],") for text, _, _ in picked)
        yield name, {key: value for _, key, value in picked}


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=",:")  # type: ignore[arg-type]


def _is_finished(run: Path, hierarchy: Hierarchy) -> bool:
    if not (run / RUN).exists():
        return False
    stored = read_stored(run)
    require_unchanged(run, stored.program, hierarchy, hierarchy.overrides)
    return not stored.note or bool(stored.note["point"]["steps"] >= hierarchy.settings.steps)
