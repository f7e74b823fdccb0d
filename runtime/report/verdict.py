"""Says in plain words how good an agent is, and which node fails most."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hierarq.compiler.bytecode import Outcome
from hierarq.compiler.vocabulary import figure
from hierarq.grammar.diagnostics import counted, in_words
from hierarq.runtime.inspection.endings import has_an_end
from hierarq.runtime.intervals import interval_of_mean
from hierarq.runtime.report.census import Census, Played

EARLY_EPISODES = 10
ENDINGS = {
    Outcome.SUCCEEDED: "`Root` succeeded in {}",
    Outcome.FAILED: "`Root` failed in {}",
    Outcome.TIMED_OUT: "`Root` timed out in {}",
    "terminated": "the environment ended {}",
    "truncated": "time ran out in {}",
    "cut off": "{} had to be cut off",
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """The top of a report."""

    mean_return: float
    interval: tuple[float, float]
    mean_steps: float
    episodes: int
    weakest: str | None  # The node in which most failures began.
    quality: str
    weakness: str

    def __repr__(self) -> str:
        return f"{self.quality}\n{self.weakness}"


def verdict_of(census: Census) -> Verdict:
    returns = np.array([each.total for each in census.episodes])
    low, high = interval_of_mean(returns).tolist()
    blamed = Counter({name: each.blamed_calls.total() for name, each in census.tallies.items()})
    weakest = blamed.most_common(1)[0][0] if blamed.total() else None
    return Verdict(
        mean_return=float(returns.mean()),
        interval=(low, high),
        mean_steps=float(np.mean([each.steps for each in census.episodes])),
        episodes=len(returns),
        weakest=weakest,
        quality=_quality(census, returns),
        weakness=_weakness(census, weakest) if weakest else _weakness_in_training(census),
    )


def _quality(census: Census, returns: np.ndarray) -> str:
    episodes, metrics = counted(len(returns), "fresh episode"), census.subject.learned.metrics
    earns = f"{figure(returns.mean())} on average over {episodes}"
    earns += f", from {figure(returns.min())} to {figure(returns.max())}"
    if np.ptp(returns) == 0:
        earns = f"{figure(returns[0])} in {'each of ' * (len(returns) > 1)}{episodes}"
    endings = Counter(map(_ending, census.episodes))
    share = {each: "all of them" if n == len(returns) else f"{n:,}" for each, n in endings.items()}
    ended = in_words([ENDINGS[each].format(share[each]) for each, _ in endings.most_common()])
    first = next((each for each in metrics.curve[:-1] if each.episodes >= EARLY_EPISODES), None)
    before = ""
    if first and first.mean_return is not None:
        before = (
            f" After {first.steps:,} steps of training it was earning {figure(first.mean_return)}."
        )
    return f"The agent earns {earns}. {ended[0].upper()}{ended[1:]}.{before}"


def _ending(episode: Played) -> Outcome | str:
    return episode.outcome if episode.ending == "Root" else episode.ending


def _weakness(census: Census, name: str) -> str:
    tally = census.tallies[name]
    failures, calls = tally.blamed_calls.total(), tally.outcomes.total()
    [(cause, _)], [(call, own)] = (
        tally.blamed_causes.most_common(1),
        tally.blamed_calls.most_common(1),
    )
    text = f"`{name}` fails most: in {failures:,} of its {counted(calls, 'call')}."
    if len(tally.calls) > 1 and tally.calls[call] > 1:
        text += f" `{call}` fails in {own:,} of {tally.calls[call]:,}."
    return f"{text} The {'usual ' * (len(tally.blamed_causes) > 1)}cause: {cause}."


def _weakness_in_training(census: Census) -> str:
    program, nodes = census.subject.program, census.subject.learned.metrics.nodes
    failures = Counter(
        {
            name: each.failed + each.timed_out * has_an_end(program.spec.nodes[name])
            for name, each in nodes.items()
            if name in program.learners
        }
    )
    text = "No node failed in these episodes."
    if not failures.total():
        return text
    [(name, count)] = failures.most_common(1)
    share = f"in {count:,} of its {counted(nodes[name].calls, 'call')}"
    return f"{text} Late in training, while exploring, `{name}` failed most: {share}."
