"""The options that the model implies so far, used to bring a context about."""

from collections.abc import Collection, Generator, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.geometry import Grid
from hierarq.compiler.induction.rules import Rule, leading_to
from hierarq.runtime.exploration.atlas import UNKNOWN, Atlas
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.roaming import RESTART

DONE, STUCK = -2, -3
MAX_RESTARTS = 12
GUESSES = 6
WALK = 100  # steps allowed for crossing a ground
SLIP = 0.05  # The share of steps on a ground that are random, in case the atlas is wrong.


class Context:
    """Conditions, in the order to meet them: switches from the latest found down, then grounds."""

    def __init__(self, conditions: Iterable[Condition], skills: Skills) -> None:
        conditions, grounded = list(conditions), skills.components.ground_of
        is_switch = {x: x.factor in skills.ranks and x.column.origin is None for x in conditions}
        switches = sorted(filter(is_switch.get, conditions), key=lambda x: -skills.ranks[x.factor])
        self.switches = [(each.factor, each.values) for each in switches]
        self.place = tuple(each for each in conditions if each.factor in grounded)
        self.fixed = [x for x in conditions if not is_switch[x] and x.factor not in grounded]


class Skills:
    def __init__(self, components: Components, log: Log, random: np.random.Generator) -> None:
        self.components, self.model = components, components.model
        self.log, self.random = log, random
        self.experience = experience = self.model.experience
        # A switch's parents must have changed before it first did.
        self.ranks = {x: int(experience.changed[:, x].argmax()) for x in components.switches}
        # What differs only between episodes is changed by starting another.
        narrow = (
            at for at, each in enumerate(experience.bins) if len(each) > 1 and not each.is_wide
        )
        self.settings = [each for each in narrow if not experience.rates[each]]
        self._ways: dict[tuple[int, tuple[float, ...]], list[tuple[Rule, Context]]] = {}
        self._walks: dict[object, np.ndarray] = {}
        self._alike: dict[Rule, dict[int, float]] = {}

    def alike(self, rule: Rule) -> dict[int, float]:
        """The switches and settings that had one value whenever it worked."""
        if rule not in self._alike:
            experience = self.experience
            states = experience.states[experience.origins[rule.worked(experience)]]
            is_alike, first = (states == states[0]).all(axis=0), states[0].tolist()
            factors = (each for each in (*self.ranks, *self.settings) if each != rule.target)
            self._alike[rule] = {each: first[each] for each in factors if is_alike[each]}
        return self._alike[rule]

    def is_untouched(self, factor: int, value: float) -> bool:
        return bool(self.experience.starts_alike[factor] and value == self.model.homes[factor])

    def bring_about(self, conditions: Iterable[Condition]) -> Generator[int, None, bool]:
        """Says whether it did."""
        context = Context(conditions, self)
        settings = [each for each in context.fixed if each.factor in self.settings]
        for _ in range(MAX_RESTARTS):
            if not all_hold(settings, self.log.state):
                yield RESTART
        has_restarted = False
        for _ in range(10 + 3 * len(self.ranks) + WALK * len(self.components.grounds)):
            move = self._next_move(context, self.log.state.tolist(), ())
            if move == STUCK and not (has_restarted or settings):
                has_restarted, move = True, RESTART  # Some things cannot be undone.
            elif move < 0:
                return move == DONE
            yield move
        return False

    def _next_move(self, context: Context, state: list[float], pursued: Collection[int]) -> int:
        if context.fixed and not all_hold(context.fixed, self.log.state):
            return STUCK
        for factor, values in context.switches:
            if state[factor] in values or factor in pursued:
                continue
            for rule, needed in self._ways_to(factor, values):
                if state[factor] in rule.sources:
                    move = self._next_move(needed, state, (*pursued, factor))
                    if move != STUCK:
                        return rule.moves[0] if move == DONE else move
            return STUCK
        if not context.place or all_hold(context.place, self.log.state):
            return DONE
        return self._walk(context.place)

    def _ways_to(self, factor: int, values: tuple[float, ...]) -> list[tuple[Rule, Context]]:
        if (factor, values) not in self._ways:
            known = self.model.rules(factor)
            ways = [(each, self._context_of(each)) for each in leading_to(known, values)]
            # What set a switch is the best guess at what clears it, until that has been tried.
            guesses = ((replace(x, sources=(x.value,)), self._context_of(x)) for x in known)
            ways = ways or [x for x in guesses if self._tries(x[0]) < GUESSES]
            self._ways[factor, values] = sorted(ways, key=lambda way: -way[0].chance)
        return self._ways[factor, values]

    def _tries(self, rule: Rule) -> int:
        states = self.experience.states[self.experience.origins[rule.tried(self.experience)]]
        return int(all_hold(rule.conditions, states).sum())

    def _context_of(self, rule: Rule) -> Context:
        """Until experiments show otherwise, whatever was always set may be needed."""
        named, rank = {each.factor for each in rule.conditions}, self.ranks[rule.target]
        usual = (each for each in self.alike(rule).items() if not self.is_untouched(*each))
        others = [
            Condition.equal(x, y)
            for x, y in usual
            if x not in named and self.ranks.get(x, rank) < rank
        ]
        return Context([*rule.conditions, *others], self)

    @cached_property
    def _atlas(self) -> Atlas:
        grid = Grid(list(self.components.ground_of))
        return Atlas(self.experience, grid, self.experience.ruins)

    def _walk(self, place: tuple[Condition, ...]) -> int:
        atlas, state = self._atlas, self.log.state
        origins = [each.column.origin for each in place if each.column.origin is not None]
        key = (place, *state[origins].tolist())
        if key not in self._walks:
            examples = self.experience.states[atlas.examples]
            examples[:, origins] = state[origins]
            self._walks[key] = atlas.toward(all_hold(place, examples).astype(float))
        cell, worths = atlas.locate(state), self._walks[key]
        if cell == UNKNOWN or not worths[:, cell].any() or self.random.random() < SLIP:
            return int(self.random.choice(self._ground_moves))
        return int(worths[:, cell].argmax())

    @cached_property
    def _ground_moves(self) -> list[int]:
        moves = [x for each in self.components.grounds for x in self.components.moves_of(each)]
        return moves or list(range(len(self.model.moves)))
