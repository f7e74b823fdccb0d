"""The experiments on one rule: does it need each thing that was alike whenever it worked?"""

from collections import Counter

from hierarq.compiler.induction.conditions import Condition, all_hold
from hierarq.compiler.induction.mechanisms import REWARD
from hierarq.compiler.induction.rules import Rule
from hierarq.runtime.exploration.roaming import Plan
from hierarq.runtime.exploration.skills import Skills

TRIALS = 12  # of the rule as it stands, and with each suspect upset
MAX_FAILURES = 6  # to set one experiment up
MAX_UNTOUCHED = 4
UPSET = 0.4  # The largest share of the suspects that one experiment upsets.


class Study:
    """`failures` outlives it, so that what cannot be set up is not tried for ever."""

    def __init__(
        self, rule: Rule, skills: Skills, settable: set[int], failures: Counter[object]
    ) -> None:
        self.rule, self.skills, self.failures = rule, skills, failures
        experience, named = skills.experience, {each.factor for each in rule.conditions}
        self.suspects = dict(skills.alike(rule))
        untouched = {x for x, y in self.suspects.items() if skills.is_untouched(x, y)} - named
        for factor in untouched:
            # While there are many, the probes with everything set will clear them sooner.
            if len(untouched) > MAX_UNTOUCHED or factor not in settable:
                del self.suspects[factor]
        self.others = [each for each in rule.conditions if each.factor not in self.suspects]
        # These are left as they happen to be, except when they are on trial.
        self.loose = untouched | (set(skills.settings) - named)

        states = experience.states[experience.origins[rule.tried(experience)]]
        states = states[all_hold(self.others, states)]
        is_upset = states[:, list(self.suspects)] != list(self.suspects.values())
        counted = (
            is_upset & [each not in self.loose for each in self.suspects]
            if self.suspects
            else is_upset
        )
        is_alone = is_upset & (counted.sum(axis=1, keepdims=True) == counted)
        self.trials: dict[int | None, int] = {None: rule.tries}
        self.trials.update(zip(self.suspects, is_alone.sum(axis=0).tolist(), strict=True))

    @property
    def untested(self) -> list[int | None]:
        wanting = (each for each, trials in self.trials.items() if trials < TRIALS)
        return [each for each in wanting if self.failures[self._key(each)] < MAX_FAILURES]

    def run(self) -> Plan:
        """Upsets many suspects while there are many, and clears them all if it still works."""
        rule, skills, random, untested = self.rule, self.skills, self.skills.random, self.untested
        count = 1 + int(random.random() * UPSET * len(untested))
        picked = [untested[at] for at in random.permutation(len(untested))[:count]]
        upset = [each for each in picked if each is not None]
        held = (x for x in self.suspects.items() if x[0] not in self.loose and x[0] not in upset)
        own = [] if rule.target == REWARD else [Condition.equal(rule.target, *rule.sources)]
        context = [
            *own,
            *self.others,
            *(Condition.equal(*x) for x in held),
            *map(self._upset, upset),
        ]
        if not (yield from skills.bring_about(context)):
            self.failures[self._key(picked[0])] += 1
            return
        yield rule.moves[random.integers(len(rule.moves))]
        self.trials[picked[0]] += count == 1
        if rule.target != REWARD and skills.log.arrival[rule.target] == rule.value:
            for cleared in upset:
                del self.suspects[cleared], self.trials[cleared]

    def _upset(self, factor: int) -> Condition:
        values = self.skills.experience.bins[factor].lows
        others = values[values != self.suspects[factor]].tolist()
        is_setting = factor in self.skills.settings
        return Condition.equal(
            factor, *others if is_setting else [others[self.skills.random.integers(len(others))]]
        )

    def _key(self, factor: int | None) -> object:
        return self.rule.target, self.rule.value, self.rule.moves, self.rule.conditions, factor
