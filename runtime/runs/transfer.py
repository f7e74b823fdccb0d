"""Starts nodes from what they learned in other runs, or freezes them there."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hierarq.compiler import settings
from hierarq.compiler.hierarchy import Hierarchy, is_frozen
from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program, compile_program
from hierarq.compiler.settings import Given, LearnerSettings
from hierarq.compiler.signatures import differences
from hierarq.compiler.spaces import Spaces
from hierarq.grammar.diagnostics import HierarqError, suggest
from hierarq.runtime.learning.store import SAVED_FIELDS, Tables, packed_keys, rows_of
from hierarq.runtime.networks.interface import Learner
from hierarq.runtime.runs.folder import Stored, read_stored

MOST_VISITS = 4  # A table that goes on learning must still be able to change its mind.
GENTLE_STARTS = {"dqn": {"exploration_initial_eps": 0.1}, "sac": {"exploration_fraction": 0.0}}


@dataclass(frozen=True)
class _Source:
    stored: Stored
    node: str


def compile_borrowing(hierarchy: Hierarchy, spaces: Spaces) -> Program:
    """A borrowed node takes its learner from its run, so that a new run can open without that."""
    sources: dict[str, _Source] = {}
    inherited: dict[str, Any] = {}
    for name in hierarchy.borrowers:
        sources[name] = source = _source(hierarchy, name)
        inherited |= {f"{name}.{k}": v for k, v in _inherited(hierarchy, name, source).items()}
    program = compile_program(hierarchy.with_settings(inherited), spaces)
    for name, source in sources.items():
        for difference in differences(program, name, source.stored.program, source.node):
            run = hierarchy.learner_settings(name)[1]["run"]
            raise run.error(f"`{name}` does not match `{source.node}` in {run.value}", difference)
    return program


def start_borrowers(program: Program, networks: list[Learner]) -> Tables | None:
    """Loads the networks that are borrowed, and gives the tables."""
    by_name = {each.plan.name: each for each in networks}
    tables: dict[str, _Source] = {}
    for name in program.hierarchy.borrowers:
        source = _source(program.hierarchy, name)
        if name not in by_name:
            tables[name] = source
            continue
        [plan] = (each for each in source.stored.program.networks if source.node in each.nodes)
        by_name[name].start_from(source.stored.arrays[f"network {plan.name}"], _heads(source, plan))
    return _tables(program, tables) if tables else None


def _source(hierarchy: Hierarchy, name: str) -> _Source:
    own = hierarchy.learner_settings(name)[1]
    blamed = own.get("run") or Given(None, hierarchy.nodes[name].name.span)
    chosen = settings.build(LearnerSettings, own)
    if hierarchy.nodes[name].kind == "machine":
        raise blamed.error(
            "a machine cannot come from a run", "what it learns depends on its callers"
        )
    if chosen.run is None:
        raise blamed.error(
            f"`{name}` needs a run to come from", 'write `learn frozen(run="runs/x")`'
        )
    try:
        stored = read_stored(Path(chosen.run).expanduser())
    except HierarqError as error:
        raise blamed.error(str(error), "train it first, or name another run") from error
    node, nodes = chosen.node or name, stored.program.spec.nodes
    known = [each for each in stored.program.learners if nodes[each].kind != "machine"]
    if node not in known:
        remedy = suggest(node, known, f'name one with `node="..."`: {", ".join(known)}')
        raise blamed.error(f"{chosen.run} has no task or option `{node}`", remedy)
    return _Source(stored, node)


def _inherited(hierarchy: Hierarchy, name: str, source: _Source) -> dict[str, Any]:
    """A frozen node takes every setting. One that learns on takes those that shape its weights."""
    own, learner = hierarchy.learner_settings(name)[1], source.stored.program.learners[source.node]
    values = {key: each.value for key, each in own.items()}
    theirs = {k: v for k, v in asdict(learner.settings).items() if v is not None}
    theirs = {k: v for k, v in theirs.items() if k not in settings.names(LearnerSettings)}
    if is_frozen(own):
        return theirs | learner.keywords | {"learn": learner.name, "frozen": True}
    if values.get("learn", learner.name) != learner.name:
        message = f"`{name}` learns by {values['learn']}, but its run did by {learner.name}"
        raise own["run"].error(message, f"write `learn {learner.name}`")
    shape = {k: v for k, v in theirs.items() if k in settings.shaping(learner.settings)}
    shape |= GENTLE_STARTS.get(learner.name, {})
    return {k: v for k, v in (shape | learner.keywords).items() if k not in own} | {
        "learn": learner.name
    }


def _heads(source: _Source, plan: Network) -> slice:
    learners = source.stored.program.learners
    counts = [len(learners[each].instances) if plan.by_head else 1 for each in plan.nodes]
    at = plan.nodes.index(source.node)
    return slice(sum(counts[:at]), sum(counts[: at + 1]))


def _tables(program: Program, sources: dict[str, _Source]) -> Tables:
    unseen = int(program.bytecode.sites["alternatives"].max())
    rows, columns = [], {field: [np.zeros(unseen)] for field in SAVED_FIELDS}
    for name, source in sources.items():
        tables, site = source.stored.arrays["table"], program.site_of(name)
        theirs, width = (
            source.stored.program.site_of(source.node),
            program.bytecode.sites["alternatives"][site],
        )
        found = [(cells, entry) for cells, entry in rows_of(tables) if cells[0] == theirs]
        first = sum(map(len, columns["visits"]))
        rows += [([site, *cells[1:]], first + at * width) for at, (cells, _) in enumerate(found)]
        entries = np.add.outer(
            np.array([entry for _, entry in found], int), np.arange(width)
        ).ravel()
        for field in SAVED_FIELDS:
            columns[field].append(tables[field][entries])
        columns["visits"][-1] = np.minimum(columns["visits"][-1], MOST_VISITS)
    return {"keys": packed_keys(rows)} | {k: np.concatenate(v) for k, v in columns.items()}
