"""Scores an agent on fresh episodes, acting greedily."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean, pstdev

from hierarq.compiler.program import Program
from hierarq.runtime.environments.connecting import connect
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.machine.batch import Episode, Machine
from hierarq.runtime.machine.state import TERMINATED, TRUNCATED, Status
from hierarq.runtime.metrics import NodeStatistics, node_statistics
from hierarq.runtime.networks.hardware import one_thread
from hierarq.runtime.seeds import Purpose, seeds_for
from hierarq.runtime.training import Learned

LANES = 8

TYPICAL_EPISODE = 200  # steps; only to judge whether workers are worth starting


@dataclass(frozen=True)
class Evaluation:
    """The scores of fresh episodes."""

    mean_return: float
    std_return: float
    mean_steps: float
    episodes: int
    ended_by_root: int
    cut_off: int  # Episodes that were still going after `max_steps`.
    steps_trained: int
    seed: int
    returns: list[float]
    nodes: dict[str, NodeStatistics]


def evaluate(
    program: Program,
    learned: Learned,
    make: EnvFactory,
    episodes: int,
    seed: int,
    polling: bool,
    max_steps: int,
    observer: Callable[[int, int], None] | None,
) -> Evaluation:
    lanes = min(LANES, episodes)
    machine_seeds = seeds_for(Purpose.EVALUATION_MACHINE, seed, lanes)
    machine = Machine(program, machine_seeds, learned.networks, learned.tables, polling=polling)
    m = machine.state
    # Each lane plays a fixed number, since taking the first to finish would favour short ones.
    remaining = [list(range(lane, episodes, lanes))[::-1] for lane in range(lanes)]
    by_number: dict[int, Episode] = {}
    cut_off = steps = 0
    env_seeds = seeds_for(Purpose.EVALUATION_ENVIRONMENTS, seed, lanes)
    simulators = connect(program, make, m, env_seeds, episodes * TYPICAL_EPISODE)
    with closing(simulators), one_thread(learned.networks):
        while any(remaining):
            simulators.start(statuses := machine.status.tolist())
            simulators.finish()
            if m.lanes["steps"].max() + 1 >= max_steps:
                late = (m.lanes["steps"] + 1 >= max_steps) & (machine.status == Status.ACTING)
                cut_off += int((~m.inputs[late][:, [TERMINATED, TRUNCATED]].any(axis=1)).sum())
                m.inputs[late, TRUNCATED] = True
            for episode in machine.ended() if machine.advance() else ():
                by_number[remaining[episode.lane].pop()] = episode
                if not remaining[episode.lane]:
                    machine.status[episode.lane] = Status.IDLE
            steps += statuses.count(int(Status.ACTING))
            if observer:
                observer(len(by_number), steps)
    played = [by_number[number] for number in range(episodes)]
    returns = [episode.reward for episode in played]
    return Evaluation(
        mean_return=fmean(returns),
        std_return=pstdev(returns),
        mean_steps=fmean(episode.steps for episode in played),
        episodes=episodes,
        ended_by_root=sum(episode.ended_by_root for episode in played),
        cut_off=cut_off,
        steps_trained=learned.metrics.steps,
        seed=seed,
        returns=returns,
        nodes=node_statistics(program, m.tallies),
    )
