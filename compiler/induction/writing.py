"""From a causal model to the text of a spec, by one of the methods."""

from dataclasses import dataclass

import numpy as np

from hierarq.compiler.induction import himat, record
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.factors import UNNAMED
from hierarq.compiler.induction.hexq import HexqWriter
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.naming import spell_seen
from hierarq.compiler.induction.outline import NoHierarchy, Outline, comment
from hierarq.compiler.induction.root import write_root
from hierarq.compiler.induction.routes import RouteWriter
from hierarq.compiler.induction.tasks import TaskWriter
from hierarq.compiler.induction.terrain import terrain_of
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import in_words, some
from hierarq.grammar.formatting import laid_out

METHODS = {"visa": "VISA", "hexq": "HEXQ", "himat": "HI-MAT"}


@dataclass(frozen=True)
class Written:
    text: str
    doubts: list[str]


def write_spec(
    spec: syntax.Spec, model: CausalModel, method: str, given: int, doubts: list[str]
) -> Written:
    """The first `given` steps came from datasets, whose episodes HI-MAT prefers."""
    outline, experience = Outline(spec), model.experience
    title = f"Induced by {METHODS[method]} from {len(experience):,} steps."
    terrain = terrain_of(experience)
    usable = terrain.unharmed(experience) if terrain else True
    trajectory = experience.best_episode(usable)
    if method == "himat":
        shown = experience.best_episode(usable & (np.arange(len(experience)) < given))
        if not len(trajectory := shown if len(shown) else trajectory):
            raise NoHierarchy("HI-MAT needs a successful episode, and none earned more than usual")
    if terrain:
        objective = [f"({x.value.span.text})" for x in spec.all(syntax.Objective)]
        RouteWriter(model, terrain, outline, [*objective, "env_reward"][0]).write(trajectory)
        place = in_words(spell_seen(model.factors, terrain.place))
        title = f"Induced from {len(experience):,} steps, with {place} in bins."
    else:
        components = Components(model)
        _write_for_tables(components, outline, method, trajectory)
        for child in (*components.switches, REWARD):
            if hints := in_words(spell_seen(model.factors, model.mechanism(child).hints)):
                outline.doubts.append(f"{model.name(child)} may also depend on {hints}")
    doubts = [*doubts, *outline.doubts]
    actions = []
    if model.moves.are_discrete and not spec.all(syntax.Action):
        actions = [f"actions: {UNNAMED}[{len(model.moves)}]"]
    heading = [title, *(f"Not settled: {each}." for each in doubts)]
    parts = [record.without(spec.source.text), *actions, "\n".join(map(comment, heading))]
    parts += [outline.text(), record.write(model)]
    return Written(laid_out("\n\n".join(filter(None, map(str.strip, parts)))), doubts)


def _write_for_tables(
    components: Components, outline: Outline, method: str, trajectory: np.ndarray
) -> None:
    model = components.model
    if not model.moves.are_discrete:
        raise NoHierarchy(
            "the actions are continuous, but no variable is a position that they steer"
        )
    if not (components.switches or len(components.grounds) > 1):
        raise NoHierarchy(_why_none(components))
    if method == "hexq":
        HexqWriter(components, outline).write()
    elif method == "himat":
        himat.write(components, outline, trajectory)
    else:
        write_root(TaskWriter(components, outline, model.rules))
    if len(outline.nodes) == 1:
        raise NoHierarchy("the reward depends on nothing that has to be brought about first")


def _why_none(components: Components) -> str:
    model = components.model
    still = [x.name for at, x in enumerate(model.factors) if not model.experience.rates[at]]
    never = f", and {some(still)} never changed" if still else ""
    if not components.grounds:
        return f"no action was seen to bear on any variable{never}"
    moved = some([model.name(each) for each in components.grounds[0]])
    return f"actions change {moved} freely, but no other variable was seen to depend on that{never}"
