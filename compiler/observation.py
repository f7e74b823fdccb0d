"""Checks what a spec says about its environment: the variables and the actions."""

from dataclasses import dataclass, replace

from hierarq.compiler import checked, domains, terms, vectors
from hierarq.compiler.bytecode import ENV_REWARD_CELL, LAST_ACTION_CELL
from hierarq.compiler.expressions import MAX_REPEATS, Scope, Value
from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.inputs import Part, State
from hierarq.compiler.spaces import Spaces
from hierarq.compiler.terms import Form, Term, constant
from hierarq.compiler.types import REAL, Sort, Type
from hierarq.compiler.vectors import Vector, vector
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import SpecError
from hierarq.grammar.problems import Problems


@dataclass(frozen=True)
class Action:
    first: int
    length: int | None  # None unless it names a row.

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + (self.length or 1))


class World:
    """The names that every node can read."""

    def __init__(self, hierarchy: Hierarchy, spaces: Spaces, problems: Problems) -> None:
        self.spaces = spaces
        self.enums = hierarchy.constants.enums
        self.state = State(spaces)
        constants = hierarchy.constants.scope
        self.actions: dict[str, Action] = {}
        declared = hierarchy.spec.all(syntax.Action)
        with problems.attempt(*(each.name.id for each in declared)):
            self.actions = self._name_actions(declared, constants)
        self._names: dict[str, Value] = {
            **self._action_values(),
            **constants.shared,
            "obs": Part(self.state, ("obs",)),
            "info": Part(self.state, ("info",)),
            "env_reward": vector(terms.term(Form.STATE, REAL, value=ENV_REWARD_CELL)),
        }
        self.scope = replace(constants, shared=self._names)
        self.variables: list[checked.Variable] = []
        self.variable_names: list[syntax.Name] = []
        for each in hierarchy.spec.all(syntax.Variable):
            self.variable_names.append(each.name)
            with problems.attempt(each.name.id):
                if not (each.domain or each.initially) and (image := self.scope.image(each.value)):
                    self._names[each.name.id] = image
                else:
                    self.variables.append(self._variable(each))

    @property
    def action_numbers(self) -> list[int]:
        """The discrete actions that the spec may use."""
        if self.actions:
            return list(dict.fromkeys(n for each in self.actions.values() for n in each.numbers))
        return list(range(int(self.spaces.action_low[0]), int(self.spaces.action_high[0]) + 1))

    def _name_actions(self, declared: list[syntax.Action], scope: Scope) -> dict[str, Action]:
        if declared and not self.spaces.is_discrete:
            remedy = "remove `actions`; an option with no `choose` learns continuous actions"
            raise SpecError(declared[0].span, "this environment's actions are continuous", remedy)
        actions: dict[str, Action] = {}
        low, high = self.spaces.action_low[0], self.spaces.action_high[0]
        number = int(low) if declared else 0
        for each in declared:
            length = scope.fixed_integer(each.length, least=1) if each.length else None
            action = Action(scope.fixed_integer(each.number) if each.number else number, length)
            for end in (action.first, action.numbers[-1]):
                if not low <= end <= high:
                    message = f"action {end} is outside the environment's action space"
                    raise SpecError(each.span, message, f"its actions are {low}..{high}")
            if len(action.numbers) > MAX_REPEATS:
                message = f"a row may have at most {MAX_REPEATS:,} actions"
                raise SpecError(each.span, message, "split it into several")
            actions[each.name.id] = action
            number = action.numbers.stop
        return actions

    def _action_values(self) -> dict[str, Value]:
        spaces = self.spaces
        if spaces.action_shape is not None:
            cells = range(LAST_ACTION_CELL, LAST_ACTION_CELL + len(spaces.action_low))
            last = vector([terms.term(Form.STATE, REAL, value=cell) for cell in cells])
            return {"last_action": last.reshape(spaces.action_shape)}
        none, highest = int(spaces.action_low[0]) - 1, int(spaces.action_high[0])
        type = Type(Sort.INTEGER, none, highest, enum="action", categorical=True)
        values: dict[str, Value] = {
            "none": vector(constant(none, type)),
            "last_action": vector(terms.term(Form.STATE, type, value=LAST_ACTION_CELL)),
        }
        for name, action in self.actions.items():
            row = [constant(number, type) for number in action.numbers]
            values[name] = vector(row if action.length else row[0])
        return values

    def _variable(self, variable: syntax.Variable) -> checked.Variable:
        name, span = variable.name.id, variable.name.span
        if variable.initially is None:
            first = later = self._in_domain(variable, self.scope.vector(variable.value))
            cells = vectors.elementwise(span, lambda each: self.state.cell(each.type), later)
        else:
            first, later, cells = self._remembering(variable, self.scope.vector(variable.initially))
        self._names[name] = cells
        return checked.Variable(name, span, cells, first, later)

    def _remembering(
        self, variable: syntax.Variable, initial: Vector
    ) -> tuple[Vector, Vector, Vector]:
        """A variable that reads its own `prev`, which at the start is `initial`."""
        span = variable.value.span

        def value_after(before: Vector) -> Vector:
            scope = self.scope.with_shared({variable.name.id: before})
            return self._in_domain(variable, scope.vector(variable.value))

        def cell_for(value: Term, start: Term) -> Term:
            if variable.domain or value.type.sort is start.type.sort is Sort.BOOL:
                return self.state.cell(value.type)
            return self.state.cell(Type(max(value.type.sort, start.type.sort)))

        first = value_after(initial)
        cells = vectors.elementwise(span, cell_for, first, initial)
        later = value_after(cells)
        if later.shape != first.shape or any(
            value.type.is_real > cell.type.is_real
            for value, cell in zip(later.flat, cells.flat, strict=True)
        ):
            remedy = "start it with a value like those that it takes later, such as `0.0`"
            raise SpecError(span, f"`{variable.name.id}` changes type after the start", remedy)
        if terms.reads(cells.flat, Form.STATE) & terms.reads(later.flat, Form.STATE, Form.PREVIOUS):
            remedy = f"write `prev({variable.name.id})`"
            raise SpecError(span, f"`{variable.name.id}` cannot depend on itself now", remedy)
        first, later = (
            vectors.elementwise(span, lambda x, cell: terms.stored_as(x, cell.type), each, cells)
            for each in (first, later)
        )
        return first, later, cells

    def _in_domain(self, variable: syntax.Variable, value: Vector) -> Vector:
        if variable.domain is None:
            return value
        domain = domains.resolve(variable.domain, self.scope, self.enums)
        span, subject = variable.span, f"`{variable.name.id}`"
        remedy = "widen the domain, or mend the expression"
        return vectors.elementwise(span, lambda x: domain.enforce(span, x, subject, remedy), value)
