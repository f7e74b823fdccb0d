"""A frame's cells: parameters and local variables, their types, and where each is still needed."""

from collections.abc import Iterable

from hierarq.compiler import terms, vectors
from hierarq.compiler.checked import Assign, Jump, Label, Loop, Parameter, Return, Site, Step
from hierarq.compiler.expressions import Scope
from hierarq.compiler.terms import Form, Term
from hierarq.compiler.types import BOOL, Sort, Type
from hierarq.compiler.vectors import Vector
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import Problems


class Widened(Exception):
    """A local turned out to need a wider type, so its machine must be checked again."""


class Locals:
    def __init__(self, scope: Scope, parameters: list[Parameter], types: dict[str, Type]) -> None:
        self.scope = scope.with_own({each.name: each.values for each in parameters})
        self.cells = vectors.flat(each.values for each in parameters)
        self.arity = len(self.cells)
        self.has_gaps = False
        self._types = types  # Carried from one attempt to the next.
        self._named: dict[str, Vector] = {}
        self._names: dict[Term, syntax.Name] = {}

    def hidden(self, type: Type) -> Term:
        self.cells.append(terms.term(Form.LOCAL, type, value=len(self.cells)))
        return self.cells[-1]

    def assign(self, name: syntax.Name, value: Vector) -> Assign:
        is_new = name.id not in self._named
        if is_new and (name.id in self.scope.own or name.id in self.scope.shared):
            message = f"`{name.id}` is not a local variable, so it cannot be set"
            raise SpecError(name.span, message, "pick another name")
        known = self._types.get(name.id)
        type = _holding([*(each.type for each in value.flat), *([known] if known else [])])
        self._types[name.id] = type
        if is_new:
            cells = vectors.elementwise(name.span, lambda _: self.hidden(type), value)
            self._named[name.id] = cells
            self._names |= dict.fromkeys(cells.flat, name)
            self.scope = self.scope.with_own({name.id: cells})
        elif type != known:
            raise Widened
        cells = self._named[name.id]
        if cells.shape != value.shape:
            held, found = vectors.describe(cells.shape), vectors.describe(value.shape)
            message = f"`{name.id}` holds {held}, but this is {found}"
            raise SpecError(name.span, message, "give this value a local of its own")
        return Assign(tuple(cells.flat), tuple(terms.stored_as(x, type) for x in value.flat))

    def mark_live(self, steps: list[Step], problems: Problems) -> None:
        """Tells each site which locals still matter there. Only these reach a learner."""
        if len(self.cells) == self.arity:
            return
        following = successors(steps)
        read = [terms.reads(terms_read(step), Form.LOCAL) for step in steps]
        written = [
            terms.reads(step.locals if isinstance(step, Assign) else (), Form.LOCAL)
            for step in steps
        ]
        before: list[set[int]] = [set() for _ in steps]
        after: list[set[int]] = [set() for _ in steps]
        changed = True
        while changed:
            changed = False
            for at in reversed(range(len(steps))):
                after[at] = set().union(*(before[each] for each in following[at]))
                live = read[at] | (after[at] - written[at])
                changed |= live != before[at]
                before[at] = live

        # A statement with an error has left a gap, so some paths are not real.
        for cell in [] if self.has_gaps else self._locals_among(before[0]):
            name = self._names[cell]
            message = f"`{name.id}` may be read before it is set"
            remedy = "give it a value at the top of the machine"
            problems.note(SpecError(name.span, message, remedy))
        for at, step in enumerate(steps):
            if isinstance(step, Site):
                step.live_before = self._locals_among(before[at])
                step.live_after = self._locals_among(after[at])

    def _locals_among(self, numbers: set[int]) -> list[Term]:
        return [self.cells[number] for number in sorted(numbers) if number >= self.arity]


def _holding(types: list[Type]) -> Type:
    """A type without bounds that holds them all."""
    sort = max((each.sort for each in types), default=Sort.BOOL)
    enums = {each.enum for each in types}
    return BOOL if sort is Sort.BOOL else Type(sort, enum=enums.pop() if len(enums) == 1 else None)


def terms_read(step: Step) -> Iterable[Term]:
    match step:
        case Assign(_, values):
            return values
        case Jump(_, Term() as test):
            return [test]
        case Site(_, alternatives):
            return [x for each in alternatives for x in (each.guard, *each.outputs)]
    return []


def successors(steps: list[Step]) -> list[list[int]]:
    """For each step, the positions of those that may come next."""
    positions = {step: at for at, step in enumerate(steps) if isinstance(step, Label)}
    return [_following(step, at, positions) for at, step in enumerate(steps)]


def _following(step: Step, at: int, positions: dict[Label, int]) -> list[int]:
    match step:
        case Jump(_, unless) if unless and unless.is_constant and unless.value:
            return [at + 1]
        case Jump(label, unless):
            return [positions[label], *([at + 1] if unless else [])]
        case Loop(label):
            return [positions[label]]
        case Return():
            return []
        case Site():
            targets = [step.resume, step.rescue, *(each.target for each in step.alternatives)]
            if any(isinstance(each.target, Label) for each in step.alternatives):
                targets.remove(step.resume)
            return [positions[each] for each in targets if isinstance(each, Label)]
    return [at + 1]
