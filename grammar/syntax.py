"""The syntax tree. Every element knows its place in the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from hierarq.grammar.sources import Source, Span


@dataclass(frozen=True)
class Element:
    span: Span

    @property
    def extent(self) -> Span:
        """Its whole lines, from the comment that leads it. `span` runs on past its end."""
        text = self.span.source.text
        start = text.rfind("\n", 0, self.span.start) + 1
        leading = text[start : self.span.start] + "#"
        while start and text.startswith(leading, above := text.rfind("\n", 0, start - 1) + 1):
            start = above
        lines = self.span.text.split("\n")
        # A comment that is indented no further than it is belongs to what follows.
        while len(lines) > 1 and lines[-1][: len(leading)].lstrip()[:1] in ("", "#"):
            if lines[-1].strip() and "#" not in lines[-1][: len(leading)]:
                break
            lines.pop()
        return Span(
            self.span.source, start, text.index("\n", self.span.start + len("\n".join(lines)))
        )

    def find[Found: Element](self, kind: type[Found]) -> Iterator[Found]:
        """The elements of a kind at or under this one, in source order."""
        return (each for each in self.descendants if isinstance(each, kind))

    @cached_property
    def descendants(self) -> list[Element]:
        """It, and all the elements under it."""
        found, waiting = [], [self]
        while waiting:
            found.append(each := waiting.pop())
            waiting += [child for _, child in reversed(each.children())]
        return found

    def children(self) -> list[tuple[str, Element]]:
        """The elements directly under it, each with the name of its field."""
        found = []
        fields: tuple[str, ...] = self.__match_args__
        for field in fields[1:]:
            value = getattr(self, field)
            if isinstance(value, Element):
                found.append((field, value))
            elif isinstance(value, tuple):
                items = (x for each in value for x in (each if isinstance(each, tuple) else [each]))
                found += [(field, each) for each in items if isinstance(each, Element)]
        return found


class Expression(Element):
    pass


@dataclass(frozen=True)
class Literal(Expression):
    value: bool | int | float


@dataclass(frozen=True)
class String(Expression):
    value: str


@dataclass(frozen=True)
class Name(Expression):
    id: str


@dataclass(frozen=True)
class Hole(Expression):
    """`?`: an argument that the caller learns to fill."""


@dataclass(frozen=True)
class Range(Expression):
    """`low..high`, with both ends."""

    low: Expression
    high: Expression


@dataclass(frozen=True)
class Repeat(Element):
    """`for name in values`."""

    name: Name
    values: Expression


@dataclass(frozen=True)
class Vector(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Comprehension(Expression):
    item: Expression
    repeat: Repeat


@dataclass(frozen=True)
class Mapping(Expression):
    entries: tuple[tuple[String, Expression], ...]


@dataclass(frozen=True)
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass(frozen=True)
class Binary(Expression):
    left: Expression
    operator: str
    right: Expression


@dataclass(frozen=True)
class Comparison(Expression):
    """A chain such as `a < b <= c`."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Conditional(Expression):
    then: Expression
    test: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Slice(Expression):
    bounds: tuple[Expression | None, ...]


@dataclass(frozen=True)
class Index(Expression):
    base: Expression
    subscripts: tuple[Expression, ...]


@dataclass(frozen=True)
class Apply(Expression):
    function: Name
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Method(Expression):
    base: Expression
    name: Name
    arguments: tuple[Expression, ...]


class Statement(Element):
    pass


Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Call(Element):
    """A node or an action, with its arguments."""

    name: Name
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Alternative(Element):
    call: Call
    repeats: tuple[Repeat, ...]
    guard: Expression | None


@dataclass(frozen=True)
class Do(Statement):
    call: Call


@dataclass(frozen=True)
class Choose(Statement):
    alternatives: tuple[Alternative, ...]


@dataclass(frozen=True)
class Try(Statement):
    attempt: Do | Choose
    otherwise: Body = ()


@dataclass(frozen=True)
class Branch(Element):
    name: Name
    guard: Expression | None
    body: Body


@dataclass(frozen=True)
class ChooseBranch(Statement):
    branches: tuple[Branch, ...]


@dataclass(frozen=True)
class Chance(Element):
    weight: Expression
    body: Body


@dataclass(frozen=True)
class Random(Statement):
    chances: tuple[Chance, ...]


@dataclass(frozen=True)
class If(Statement):
    test: Expression
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True)
class While(Statement):
    """`while test:`, or `loop:` when there is no test."""

    test: Expression | None
    body: Body


@dataclass(frozen=True)
class For(Statement):
    repeat: Repeat
    body: Body


@dataclass(frozen=True)
class Assign(Statement):
    name: Name
    value: Expression


@dataclass(frozen=True)
class Goto(Statement):
    state: Name


@dataclass(frozen=True)
class Return(Statement):
    outcome: Name | None


@dataclass(frozen=True)
class Jump(Statement):
    """`break`, `continue` or `pass`."""

    keyword: str


@dataclass(frozen=True)
class Setting(Element):
    name: Name
    value: Expression


@dataclass(frozen=True)
class Clause(Element):
    """`when`, `until`, `fail` or `reward`."""

    keyword: str
    value: Expression


@dataclass(frozen=True)
class Limit(Element):
    count: Expression
    of_choices: bool


@dataclass(frozen=True)
class Sees(Element):
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Learn(Element):
    name: Name | String  # A string names a class of the user's own.
    settings: tuple[Setting, ...]


@dataclass(frozen=True)
class State(Element):
    name: Name
    body: Body


@dataclass(frozen=True)
class Parameter(Element):
    name: Name
    length: Expression | None
    domain: Name | Range | None
    achieved: Expression | None  # What it is a goal for.


@dataclass(frozen=True)
class Node(Element):
    """A machine, a task or an option."""

    kind: str
    name: Name
    parameters: tuple[Parameter, ...] = ()
    when: Expression | None = None
    until: Expression | None = None
    fail: Expression | None = None
    reward: Expression | None = None
    limit: Limit | None = None
    sees: Sees | None = None
    learn: Learn | None = None
    body: Body = ()
    states: tuple[State, ...] = ()

    @property
    def comment(self) -> str:
        above = self.span.source.text[self.extent.start : self.span.start]
        return " ".join(line.lstrip("#").strip() for line in above.split("\n")).strip()


@dataclass(frozen=True)
class Import(Element):
    file: String
    names: tuple[Name, ...]  # With none, it brings in the whole file.


@dataclass(frozen=True)
class Wrap(Element):
    name: Name | String
    settings: tuple[Setting, ...]


@dataclass(frozen=True)
class Env(Element):
    id: String
    settings: tuple[Setting, ...]


@dataclass(frozen=True)
class Const(Element):
    name: Name
    value: Expression


@dataclass(frozen=True)
class Enum(Element):
    name: Name
    members: tuple[Name, ...]


@dataclass(frozen=True)
class Function(Element):
    name: Name
    parameters: tuple[Name, ...]
    body: Expression


@dataclass(frozen=True)
class Variable(Element):
    name: Name
    domain: Name | Range | None
    value: Expression
    initially: Expression | None


@dataclass(frozen=True)
class Action(Element):
    name: Name
    length: Expression | None
    number: Expression | None


@dataclass(frozen=True)
class Objective(Element):
    value: Expression


@dataclass(frozen=True)
class Practice(Element):
    call: Call
    steps: Expression


@dataclass(frozen=True)
class Group(Element):
    """Declarations under one heading: `observe`, `actions`, `train`, or `env` with its wrappers."""

    members: tuple[Element, ...]


@dataclass(frozen=True)
class Spec:
    """A whole file. The lines of `observe`, `actions` and `train` are declarations too."""

    source: Source
    declarations: tuple[Element, ...]
    groups: tuple[Group, ...]  # How they were written. One with no heading is a group by itself.

    def all[Found: Element](self, kind: type[Found]) -> list[Found]:
        return [each for each in self.declarations if isinstance(each, kind)]

    @property
    def start(self) -> Span:
        """Where to report something that is missing from the file."""
        return Span(self.source, 0, 0)
