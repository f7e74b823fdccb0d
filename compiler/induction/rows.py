"""Writes one recursive node for a vector of flags that set one another up, and not one for each."""

from collections.abc import Callable

from hierarq.compiler.induction import naming
from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition
from hierarq.compiler.induction.outline import Outline, comment, vector
from hierarq.compiler.induction.rules import RELIABLE, Rule, totals


class RowWriter:
    def __init__(
        self,
        components: Components,
        outline: Outline,
        rules_for: Callable[[int], list[Rule]],
        kind: str,
    ) -> None:
        self.components, self.model, self.outline = components, components.model, outline
        self.rules_for, self.kind = rules_for, kind
        self._nodes: dict[tuple[str, float], tuple[str, set[int]]] = {}

    def call_for(self, condition: Condition) -> str | None:
        factor = self.model.factors[condition.factor]
        if len(factor.index) != 1 or factor.type.count != 2 or not condition.is_point:
            return None
        key = (factor.variable, condition.values[0])
        if key not in self._nodes:
            exits = self._exits(*key)
            is_worth_it = len(exits) > 2 and condition.factor in exits
            self._nodes[key] = (
                (self._write(*key, exits), set(exits)) if is_worth_it else ("", set())
            )
        name, items = self._nodes[key]
        return f"{name}({factor.index[0]})" if condition.factor in items else None

    def _exits(self, variable: str, value: float) -> dict[int, Rule]:
        """The items with one exit, by one row of actions, that needs only other such items."""
        model, exits = self.model, {}
        for item in self.components.switches:
            rules = (
                [x for x in self.rules_for(item) if x.value == value]
                if model.factors[item].variable == variable
                else []
            )
            if (
                len(rules) == 1
                and len(rules[0].moves) == 1
                and rules[0].hits >= RELIABLE * rules[0].tries
            ):
                exits[item] = rules[0]
        rows = {model.moves.names[each.moves[0]].partition("[")[:2] for each in exits.values()}
        while misfits := [
            item
            for item, rule in exits.items()
            if not all(
                x == Condition.equal(x.factor, value) and x.factor in exits for x in rule.conditions
            )
        ]:
            del exits[misfits[0]]
        return exits if len(rows) == 1 and rows.pop()[1] else {}

    def _write(self, variable: str, value: float, exits: dict[int, Rule]) -> str:
        model, outline = self.model, self.outline
        by_index = {model.factors[item].index[0]: rule for item, rule in exits.items()}
        indices, factor = range(max(by_index) + 1), model.factors[min(exits)]
        item, other = outline.local("item"), outline.local("other")
        node = outline.add(
            self.kind, naming.for_flag(variable, value), f"{item}: {min(by_index)}..{indices[-1]}"
        )

        def test(index: str) -> str:
            return (
                Condition.equal(0, value)
                .spell([factor])
                .replace(factor.name, f"{variable}[{index}]")
            )

        hits, tries = totals(exits.values())
        node.evidence = [
            f"Each of {len(exits)} items has one exit. They worked in {hits:,} of {tries:,} tries."
        ]
        if missing := [each for each in indices[min(by_index) :] if each not in by_index]:
            node.clauses.append(f"when {item} not in {vector(map(str, missing))}")
        node.clauses.append(f"until {test(item)}")

        names = {
            at: model.moves.names[rule.moves[0]][:-1].split("[") for at, rule in by_index.items()
        }
        row, numbers = (
            names[min(names)][0],
            [int(names[x][1]) if x in names else x for x in indices],
        )
        action = f"{row}[{item}]"
        if numbers != list(indices):
            table = outline.fresh(f"{row}_for")
            outline.declarations.append(f"const {table} = {vector(map(str, numbers))}")
            action = f"{row}[{table}[{item}]]"

        needs = [
            [model.factors[x.factor].index[0] for x in by_index[at].conditions]
            if at in by_index
            else []
            for at in indices
        ]
        if not (width := max(map(len, needs))):
            node.sees, node.alternatives = [], [action]
            return node.name
        table, is_met = outline.fresh("needs"), outline.fresh("are_met")
        rows = (vector(map(str, each + [-1] * (width - len(each)))) for each in needs)
        outline.declarations += [
            comment(f"For each item of {variable}, the others that it needs. -1 fills a row out."),
            f"const {table} = {vector(rows)}",
            f"def {is_met}({item}) = [{other} < 0 or {test(other)} for {other} in {table}[{item}]]",
        ]
        weakest = min(nats for each in exits for nats in model.mechanism(each).evidence.values())
        node.evidence.append(
            f"Every edge in `{table}` has {weakest:,.0f} nats of evidence or more."
        )
        node.sees = [f"{is_met}({item})"]
        node.alternatives = [
            f"{node.name}({other}) for {other} in {table}[{item}]",
            f"{action} if all({is_met}({item}))",
        ]
        return node.name
