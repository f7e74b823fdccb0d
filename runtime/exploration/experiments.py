"""Vigorito and Barto's global agent: it uses its options to set up what the model most needs."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from hierarq.compiler.induction.components import Components
from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.runtime.exploration.frontier import frontier, states_of
from hierarq.runtime.exploration.log import Log
from hierarq.runtime.exploration.roaming import Plan
from hierarq.runtime.exploration.skills import Skills
from hierarq.runtime.exploration.studies import Study

PROBES = 3  # of a move with everything set
MAX_STUDIED = 16  # rules of one factor
RARE = 30  # An effect that has been seen fewer times is rehearsed.
REHEARSALS = 3  # in a round
BURST = 6  # experiments on one rule, while most of its context still stands
ROAMING = 30  # steps at a stretch


class Experimenter:
    def __init__(self, log: Log, random: np.random.Generator) -> None:
        self.log, self.random = log, random
        self._failures: Counter[object] = Counter()
        self._probes: Counter[object] = Counter()

    def prepare(self, components: Components) -> None:
        """Works out what the latest model leaves open."""
        self._skills = skills = Skills(components, self.log, self.random)
        model, experience = skills.model, skills.experience
        rules = model.rules(REWARD)[:MAX_STUDIED]
        self._progress: list[Condition] = []  # Each switch away from where it starts.
        for switch in components.switches:
            is_flag = len(experience.bins[switch]) == 2
            onward = [x for x in model.rules(switch) if x.value != model.homes[switch]]
            rules += (onward if is_flag else model.rules(switch))[:MAX_STUDIED]
            lasting = [x.value for x in onward if (experience.before(switch) == x.value).any()]
            if lasting and (is_flag or experience.starts_alike[switch]):
                self._progress.append(Condition.equal(switch, lasting[-1]))
        settable = {each.factor for each in self._progress}
        self._studies = [Study(each, skills, settable, self._failures) for each in rules]
        events = [experience.pays, *(experience.changed[:, each] for each in components.switches)]
        self._rare = [x for x in map(np.flatnonzero, events) if 0 < len(x) < RARE]
        busy = {move for each in model.controlled for move in model.moves_for(each)}
        self._idle = [each for each in range(len(model.moves)) if each not in busy]

    @property
    def is_satisfied(self) -> bool:
        return not (any(each.untested for each in self._studies) or self._unprobed())

    def plan(self) -> Plan:
        components = self._skills.components
        roaming: Plan = iter(())
        if components.grounds:
            known = components.model.experience, states_of(components), components.switches
            roaming = frontier(*known, self.log, self.random)
        for experiment in self._experiments():
            started = len(self.log)
            yield from experiment
            yield from islice(roaming, max(ROAMING, len(self.log) - started))
            if len(self.log) == started:
                yield int(self.random.integers(len(components.model.moves)))

    def _experiments(self) -> Iterator[Plan]:
        for steps in self._rare if self._skills.components.grounds else ():
            yield from (self._rehearse(each) for each in self.random.choice(steps, REHEARSALS))
        yield from islice(self._try_exits_unpaid(), MAX_STUDIED)
        while not self.is_satisfied:
            studies, moves = [each for each in self._studies if each.untested], self._unprobed()
            if (at := self.random.integers(len(studies) + len(moves))) < len(studies):
                yield from (studies[at].run() for _ in range(BURST) if studies[at].untested)
            else:
                self._probes[move := moves[at - len(studies)], len(self._progress)] += 1
                yield self._probe(self._progress, move)
        while True:
            yield self._at_random()

    def _unprobed(self) -> list[int]:
        """The moves with no known effect, which may need what has only now been achieved."""
        return [each for each in self._idle if self._probes[each, len(self._progress)] < PROBES]

    def _at_random(self) -> Plan:
        """Finds what needs some switches set and others not."""
        random, homes = self.random, self._skills.model.homes
        if self._skills.components.grounds and random.random() < 0.8:
            return iter(())
        share = random.choice([0.5, 0.8, 1.0])
        context = [
            each if random.random() < share else Condition.equal(each.factor, homes[each.factor])
            for each in self._progress
        ]
        moves = (
            self._idle
            if self._idle and random.random() < 0.7
            else range(len(self._skills.model.moves))
        )
        return self._probe(context, moves[random.integers(len(moves))])

    def _try_exits_unpaid(self) -> Iterator[Plan]:
        """In the kinds of episode that have never paid, it takes the exits that it knows."""
        skills, model, experience = self._skills, self._skills.model, self._skills.experience
        settings = [each for each in model.parents(REWARD) if each in skills.settings]
        starts = experience.states[experience.starts]
        for rule in model.rules(REWARD):
            starts = starts[~all_hold((x for x in rule.conditions if x.factor in settings), starts)]
        exits = [x for each in skills.components.switches for x in model.rules(each)]
        for at in (
            self.random.permutation(len(exits)) if len(starts) and skills.components.grounds else ()
        ):
            start = starts[self.random.integers(len(starts))].tolist()
            kind = [Condition.equal(each, start[each]) for each in settings]
            rule = exits[at]
            yield self._probe(
                [*kind, Condition.equal(rule.target, *rule.sources), *rule.conditions],
                rule.moves[0],
            )

    def _rehearse(self, step: int) -> Plan:
        """Does again what once had an effect, before the model can say which part of it did."""
        skills, experience = self._skills, self._skills.experience
        state = experience.states[experience.origins[step]].tolist()
        factors = (*skills.components.ground_of, *skills.components.switches)
        context = [Condition.equal(each, state[each]) for each in factors]
        return self._probe(context, int(experience.taken[step]))

    def _probe(self, context: list[Condition], move: int) -> Plan:
        yield from self._skills.bring_about(context)
        yield move
