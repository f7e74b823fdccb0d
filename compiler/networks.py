"""Lays out the networks: which nodes share one, and what its inputs and outputs stand for."""

from dataclasses import dataclass, field, replace
from itertools import accumulate

from hierarq.compiler import operators, terms
from hierarq.compiler.bytecode import Chooser, Effect
from hierarq.compiler.check import CheckedSpec
from hierarq.compiler.checked import Node, Site
from hierarq.compiler.learners import Learner
from hierarq.compiler.settings import DIAYNSettings, DQNSettings
from hierarq.compiler.suitability import marks_of
from hierarq.compiler.terms import FALSE, TRUE, Form, Term, constant
from hierarq.compiler.types import BOOL, Type


@dataclass(frozen=True)
class Reading:
    """What a site gives to a network: inputs, from position `first_input`, and a head.

    A choice's alternatives are the outputs from `first_output`.
    """

    inputs: list[Term]
    first_input: int = 0
    first_output: int = 0
    head: Term = FALSE


@dataclass
class Network:
    learner: Learner
    features: list[Type]
    alternatives: int
    gamma: float  # At least the discount of any step that it learns from.
    controls: int = 0  # How many real numbers it picks: an action's, or those for its holes.
    steers: bool = False  # Whether they are an action.
    image: tuple[int, int, int] | None = None  # The channels, height and width of stacked frames.
    only_acts: bool = False
    by_head: bool = False  # Whether arguments pick an output head. If not, they are inputs.
    marks: list[int] = field(default_factory=list)  # The features that tell skills apart.
    practice_end: int = 0  # The step at which its last practice ends.
    nodes: list[str] = field(default_factory=list)
    goal_heads: list[bool] = field(default_factory=list)  # For each head: has it an `until`?

    @property
    def name(self) -> str:
        return "+".join(self.nodes)

    @property
    def width(self) -> int:
        """The length of a row of features. With an image, the last one is its frame's number."""
        return len(self.features) + (self.image is not None)


class Networks:
    """A machine's network serves all its choices. Its first inputs say where it stands: a *slot*
    for each site that may be waiting under it, which is zero while that site is not."""

    def __init__(self, spec: CheckedSpec, learners: dict[str, Learner]) -> None:
        self._spec = spec
        self.choices: dict[Site, Reading] = {}
        self.slots: dict[Site, Reading] = {}
        self._slot_types: list[Type] = []
        self._networks: dict[object, Network] = {}
        nodes = [spec.nodes[x] for x, each in learners.items() if each.chooser is Chooser.NETWORK]
        for node in nodes:
            for caller, site in spec.waiting_under(node):
                self._add_slot(caller, site)
        for node in nodes:
            add = self._add_machine if node.kind == "machine" else self._add_subtask
            add(node, learners[node.name])
        self.all = list(self._networks.values())
        self.number_of = {name: at for at, each in enumerate(self.all) for name in each.nodes}

    def _add_slot(self, caller: Node, site: Site) -> None:
        if site not in self.slots:
            kept = caller.kept_at(site)
            self.slots[site] = Reading(_finite(caller, [TRUE, *kept]), len(self._slot_types))
            self._slot_types += [BOOL, *(each.type for each in kept)]

    def _add_machine(self, node: Node, learner: Learner) -> None:
        sites = node.choices
        locals = list(dict.fromkeys(each for site in sites for each in site.live_before))
        outputs = [0, *accumulate(len(site.alternatives) for site in sites)]
        for site, first_output in zip(sites, outputs, strict=False):
            held = [each if each in site.live_before else FALSE for each in locals]
            here = [constant(each is site) for each in sites]
            inputs = _seen(node) + _finite(node, [*node.seen_arguments, *held, *here])
            self.choices[site] = Reading(
                inputs + self._frame(node), len(self._slot_types), first_output
            )
        own = [*(each.type for each in [*node.features, *locals]), *[BOOL] * len(sites)]
        network = self._network(node, learner, self._slot_types + own, outputs[-1], 1.0)
        self._networks[node.name] = replace(network, nodes=[node.name], goal_heads=[False])

    def _add_subtask(self, node: Node, learner: Learner) -> None:
        [site] = node.choices
        offered = [x for each in site.alternatives for x in (each.guard, *each.outputs)]
        only_acts = all(each.effect is not Effect.CALL for each in site.alternatives)
        by_head = (
            isinstance(learner.settings, DQNSettings)
            and bool(learner.instances)
            and only_acts
            and not terms.reads([*node.seen, *offered], Form.LOCAL)
        )
        arguments = [] if by_head else node.seen_arguments
        types = [each.type for each in node.seen + arguments]
        shares = by_head and not learner.settings.run
        outlook = (learner.settings, learner.gamma, node.sees_image, *node.seen, None, *offered)
        network = self._network(node, learner, types, len(site.alternatives), learner.gamma)
        network = self._networks.setdefault(
            outlook if shares else node.name, replace(network, only_acts=only_acts, by_head=by_head)
        )
        if isinstance(learner.settings, DIAYNSettings):
            network.marks = marks_of(node, learner.settings)
            practices = self._spec.practices
            ends = zip(practices, accumulate(each.steps for each in practices), strict=True)
            network.practice_end = max((end for x, end in ends if x.pupil == node.name), default=0)
        head = _head(node, first=len(network.goal_heads)) if by_head else FALSE
        inputs = _seen(node) + _finite(node, arguments) + self._frame(node)
        self.choices[site] = Reading(inputs, head=head)
        network.nodes.append(node.name)
        has_goal = node.kind == "option" and node.declaration.until is not None
        network.goal_heads += [has_goal] * (len(learner.instances) if by_head else 1)

    def _network(
        self, node: Node, learner: Learner, features: list[Type], alternatives: int, gamma: float
    ) -> Network:
        world, image = self._spec.world, None
        if node.sees_image and world.state.image:
            height, width, channels = world.state.image.leaf.frame_shape
            image = (channels * self._spec.frames_stacked, height, width)
        controls = len(world.spaces.action_low) if node.steers else node.holes
        return Network(learner, features, alternatives, gamma, controls, node.steers, image)

    def _frame(self, node: Node) -> list[Term]:
        image = self._spec.world.state.image
        return [image.number] if image and node.sees_image else []


def _seen(node: Node) -> list[Term]:
    return [operators.finite(x.span, value, f"`{x.text}`") for x in node.sees for value in x.values]


def _finite(node: Node, values: list[Term]) -> list[Term]:
    span = node.declaration.name.span
    return [operators.finite(span, each, "a parameter or a local") for each in values]


def _head(node: Node, first: int) -> Term:
    """Numbers the node's lists of arguments in order."""
    span, head = node.declaration.name.span, constant(0)
    for each in node.arguments:
        head = operators.binary(span, "*", head, constant(int(each.type.count)))
        offset = operators.binary(span, "-", each, constant(int(each.type.low)))
        head = operators.binary(span, "+", head, offset)
    return operators.binary(span, "+", head, constant(first))
