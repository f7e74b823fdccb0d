"""A spec whose names and types are checked: terms, and bodies flattened to jumps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from hierarq.compiler.bytecode import Effect, Outcome
from hierarq.compiler.domains import Domain
from hierarq.compiler.expressions import Scope, Value
from hierarq.compiler.terms import FALSE, TRUE, Form, Term, apart_from, reads
from hierarq.compiler.vectors import Vector, flat
from hierarq.grammar import syntax
from hierarq.grammar.sources import Span


@dataclass(frozen=True, eq=False)
class Label:
    state: syntax.Name | None = None  # The state that starts here.


@dataclass(frozen=True)
class Assign:
    """Sets locals, all at once."""

    locals: tuple[Term, ...]
    values: tuple[Term, ...]


@dataclass(frozen=True)
class Jump:
    """Goes forward to a label, or only if `unless` is false."""

    label: Label
    unless: Term | None = None
    written: syntax.Expression | None = None  # The test of an `if` or a `while`.


@dataclass(frozen=True)
class Loop:
    """Goes to a label that may lie behind."""

    label: Label
    span: Span


@dataclass(frozen=True)
class Return:
    outcome: Outcome


@dataclass(frozen=True)
class Hole:
    """An argument that one of the caller's *controls* fills: -1..1 spans `low..high`."""

    argument: int
    control: int
    low: float
    high: float


@dataclass(frozen=True)
class Alternative:
    effect: Effect
    span: Span
    target: str | Label | None = None  # The node that it calls, or its branch.
    outputs: tuple[Term, ...] = ()  # The call's arguments, or the action's number.
    guard: Term = TRUE
    admissible: Term = TRUE  # Whether the outputs lie in their domains.
    holes: tuple[Hole, ...] = ()  # Those with real domains; a finite one is expanded.
    written: syntax.Alternative | syntax.Branch | None = None  # None for a leaf's own actions.
    picks: Mapping[str, Value] = field(default_factory=dict)  # The values of its `for` names.


@dataclass(eq=False)
class Site:
    """A `do` or a `choose`."""

    span: Span
    alternatives: list[Alternative]
    scope: Scope
    is_choice: bool
    resume: Label
    rescue: Label | None = None
    # The locals that are read later, on arriving here and once the call is made.
    live_before: list[Term] = field(default_factory=list)
    live_after: list[Term] = field(default_factory=list)


Step = Label | Assign | Jump | Loop | Return | Site


@dataclass(frozen=True)
class Parameter:
    name: str
    domain: Domain
    values: Vector
    achieved: Vector | None = None  # For a goal: the value that the present state achieves.


@dataclass(frozen=True)
class Seen:
    """One item of a node's state abstraction."""

    text: str
    span: Span
    values: tuple[Term, ...]
    has_image: bool = False


@dataclass(frozen=True, eq=False)
class Node:
    declaration: syntax.Node
    parameters: list[Parameter]
    when: Term
    until: Term
    fail: Term
    reward: Term | None
    step_limit: int
    choice_limit: int
    sees: list[Seen]  # Without the parameters that it sees directly.
    body: list[Step]
    frame_size: int

    @property
    def name(self) -> str:
        return self.declaration.name.id

    @property
    def kind(self) -> str:
        return self.declaration.kind

    @property
    def arguments(self) -> list[Term]:
        return flat(parameter.values for parameter in self.parameters)

    @property
    def goals(self) -> set[int]:
        """The positions of the arguments that are goals."""
        goals = (each.values for each in self.parameters if each.achieved is not None)
        return reads(flat(goals), Form.LOCAL)

    @property
    def sees_image(self) -> bool:
        return any(each.has_image for each in self.sees)

    @property
    def seen(self) -> list[Term]:
        return [value for each in self.sees for value in each.values]

    @cached_property
    def seen_arguments(self) -> list[Term]:
        """A parameter that a `sees` expression uses is seen only through it."""
        through_sees = reads(self.seen, Form.LOCAL)
        return [each for each in self.arguments if each.value not in through_sees]

    @property
    def features(self) -> list[Term]:
        return self.seen + self.seen_arguments

    def apart_from_arguments(self, clause: Term) -> Term:
        """Its `fail` or `until`, as far as that can be judged without its frame."""
        return apart_from(set(range(len(self.arguments))), clause, FALSE)

    def kept_at(self, site: Site) -> list[Term]:
        """What its frame still needs while it waits at a site."""
        return self.arguments + site.live_after

    @cached_property
    def sites(self) -> list[Site]:
        return [step for step in self.body if isinstance(step, Site)]

    @cached_property
    def sites_calling(self) -> dict[object, list[Site]]:
        """For each node that it calls."""
        found: dict[object, list[Site]] = {}
        for site in self.sites:
            for target in {each.target for each in site.alternatives}:
                found.setdefault(target, []).append(site)
        return found

    @property
    def steers(self) -> bool:
        """Whether it takes continuous actions."""
        return any(x.effect is Effect.ACT_CONTINUOUSLY for s in self.sites for x in s.alternatives)

    @property
    def holes(self) -> int:
        """How many real numbers it picks for its calls."""
        return len({x.control for s in self.sites for each in s.alternatives for x in each.holes})

    @cached_property
    def choices(self) -> list[Site]:
        return [site for site in self.sites if site.is_choice]


@dataclass(frozen=True)
class Variable:
    name: str
    span: Span
    cells: Vector
    first: Vector  # Its value at an episode's start.
    later: Vector
