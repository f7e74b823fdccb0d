"""Builds a program's network learners."""

import numpy as np

from hierarq.compiler import settings
from hierarq.compiler.networks import Network
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.machine.allocation import question_rows
from hierarq.runtime.networks.film import Film
from hierarq.runtime.networks.interface import Answers, Learner, Questions, Run
from hierarq.runtime.own_code import find_class
from hierarq.runtime.seeds import Purpose, seeds_for

# By name, since importing torch takes seconds, which a run with only tables should not pay.
BUILT_IN: dict[type, str] = {
    settings.DQNSettings: "dqn:DQN",
    settings.PPOSettings: "ppo:PPO",
    settings.SACSettings: "sac:SAC",
    settings.FourierSettings: "fourier:Fourier",
    settings.OptionCriticSettings: "option_critic:OptionCritic",
    settings.OptionTableSettings: "option_tables:OptionTables",
    settings.DIAYNSettings: "diayn:DIAYN",
}


def make_learners(
    program: Program, lanes: int, seed: int, film: Film | None = None, device: str = "cpu"
) -> list[Learner]:
    steps, streams = max(1, program.hierarchy.settings.steps), question_rows(program, lanes)
    run = Run(steps, lanes, streams, film, device)
    seeds = seeds_for(Purpose.NETWORKS, seed, len(program.networks))
    return [_make(plan, run, own) for plan, own in zip(program.networks, seeds, strict=True)]


def _make(plan: Network, run: Run, seed: int) -> Learner:
    built_in = BUILT_IN.get(type(plan.learner.settings))
    name = f"{__package__}.{built_in}" if built_in else plan.learner.name
    kind = find_class(name, Learner)  # type: ignore[type-abstract]
    try:
        return kind(plan, run, seed, **plan.learner.keywords)
    except TypeError as error:
        raise HierarqError(f"cannot make the learner of `{plan.name}`: {error}") from error


def checked_answers(learner: Learner, questions: Questions, explore: bool) -> Answers:
    """Compiled code trusts the answers, so those of a user's own learner are checked."""
    answers, plan = learner.choose(questions, explore), learner.plan
    if isinstance(plan.learner.settings, settings.OwnSettings):
        count = len(questions.streams)
        picked = np.arange(plan.alternatives) == np.reshape(answers.alternatives, (-1, 1))
        if len(picked) not in (1, count) or not (picked & questions.available).any(axis=1).all():
            raise HierarqError(f"the learner of `{plan.name}` picked what is not available")
        if plan.controls and np.shape(answers.controls) != (count, plan.controls):  # type: ignore[arg-type]
            raise HierarqError(
                f"the learner of `{plan.name}` must give {plan.controls} controls a row"
            )
    if answers.controls is not None and not np.isfinite(answers.controls).all():
        raise Diverged(plan)
    return answers


class Diverged(HierarqError):
    def __init__(self, plan: Network) -> None:
        remedy = "lower its `learning_rate`, or scale its reward down"
        super().__init__(f"the network of `{plan.name}` has diverged; {remedy}")
