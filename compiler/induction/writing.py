"""From experience to the text of a spec, by one of the methods."""

from dataclasses import dataclass

import numpy as np

from hierarq.compiler.induction import himat, record, subgoals
from hierarq.compiler.induction.chain import ChainWriter
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.experience import Experience
from hierarq.compiler.induction.factors import UNNAMED
from hierarq.compiler.induction.hexq import HexqWriter
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.methods import CAUSAL, ON_GRAPH, WITHOUT_SUBGOALS, Method
from hierarq.compiler.induction.model import CausalModel
from hierarq.compiler.induction.naming import spell_seen
from hierarq.compiler.induction.outline import NoHierarchy, Outline, comment
from hierarq.compiler.induction.places import Places
from hierarq.compiler.induction.root import write_root
from hierarq.compiler.induction.routes import RouteWriter
from hierarq.compiler.induction.tasks import TaskWriter
from hierarq.compiler.induction.terrain import Terrain, terrain_of
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import in_words, some
from hierarq.grammar.formatting import laid_out

FEWEST_UNPAID = 100  # steps


@dataclass(frozen=True)
class Written:
    text: str
    doubts: list[str]


def write_spec(
    spec: syntax.Spec, model: CausalModel, method: Method, given: int, doubts: list[str]
) -> Written:
    """The first `given` steps came from datasets, whose episodes HI-MAT and chaining prefer."""
    outline, experience = Outline(spec), model.experience
    terrain = terrain_of(experience)
    objectives = [f"({x.value.span.text})" for x in spec.all(syntax.Objective)]
    arguments = (outline, [*objectives, "env_reward"][0])
    by = CAUSAL.get(method.name, f"the method `{method.name}`")
    title = f"Induced by {by} from {len(experience):,} steps."
    if method.name in ON_GRAPH:
        places, are_doors = Places(experience, terrain), method.name == "betweenness"
        find = subgoals.bottlenecks if are_doors else subgoals.peaks
        goals, where = find(places, method.score or ON_GRAPH[method.name][0], method.options)
        if terrain:
            spots = list(places.points[list(dict.fromkeys(each[0] for each in goals))])
            RouteWriter(model, terrain, *arguments).write_choice(spots, where)
        else:
            subgoals.SubgoalWriter(places, *arguments).write(goals, where, are_doors)
    elif method.name == "chain":
        if not terrain:
            raise NoHierarchy("no real or wide variable is a place that the agent steers")
        trajectory = _episode(experience, terrain, method, given)
        ChainWriter(model, terrain, *arguments).write(trajectory, bool(trajectory[0] < given))
    elif terrain:
        RouteWriter(model, terrain, *arguments).write(_episode(experience, terrain, method, given))
        place = in_words(spell_seen(model.factors, terrain.place))
        title = f"Induced from {len(experience):,} steps, with {place} in bins."
    else:
        components = Components(model)
        _write_for_tables(
            components, outline, method.name, _episode(experience, None, method, given)
        )
        for child in (*components.switches, REWARD):
            if hints := in_words(spell_seen(model.factors, model.mechanism(child).hints)):
                outline.doubts.append(f"{model.name(child)} may also depend on {hints}")
    doubts = [*doubts, *outline.doubts]
    actions = []
    if model.moves.are_discrete and not spec.all(syntax.Action):
        actions = [f"actions: {UNNAMED}[{len(model.moves)}]"]
    heading = [title, *(f"Not settled: {each}." for each in doubts)]
    parts = [record.without(spec.source.text), *actions, "\n".join(map(comment, heading))]
    parts += [outline.text(), record.write(model) if method.is_causal else ""]
    return Written(laid_out("\n\n".join(filter(None, map(str.strip, parts)))), doubts)


def alternative_to(method: Method, experience: Experience) -> str:
    """What suits a world in which this method found nothing."""
    terrain = terrain_of(experience)
    if any(each.is_wide for each in experience.bins) and (not terrain or terrain.objection):
        return WITHOUT_SUBGOALS
    if method.name == "abstraction":
        return "--method visa finds options together with what they see"
    if method.name == "eigenoptions":
        return f"--method visa needs no graph of states, and {WITHOUT_SUBGOALS}"
    if terrain and method.name == "chain" and experience.pays.any():
        return "--method visa follows the best episode by waypoints"
    if terrain or method.name == "betweenness":
        return "--method eigenoptions needs neither a reward nor a bottleneck"
    return "--method betweenness and --method eigenoptions need only a graph of states"


def _episode(
    experience: Experience, terrain: Terrain | None, method: Method, given: int
) -> np.ndarray:
    usable = terrain.unharmed(experience) if terrain else True
    best = experience.best_episode(usable)
    if method.name not in ("himat", "chain"):
        return best
    shown = experience.best_episode(usable & (np.arange(len(experience)) < given))
    if not len(best := shown if len(shown) else best):
        name = CAUSAL.get(method.name, "a chain")
        raise NoHierarchy(f"{name} needs a successful episode, and none earned more than usual")
    return best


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
    if len(model.experience) < FEWEST_UNPAID and not model.experience.pays.any():
        raise NoHierarchy("no reward was seen, and in so few steps anything may look like an exit")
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
