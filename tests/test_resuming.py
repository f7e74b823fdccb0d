"""Checkpoints: what they keep, and what they survive."""

import os
import signal
import time
from threading import Event

import numpy as np
import psutil
import pytest
from gymnasium import spaces
from kills import survived
from worlds import Graph, Line, Scripted, corridor, parse, train

import hierarq
from hierarq import Agent, HierarqError
from hierarq.runtime.lasting import Ring, restore, state_of
from hierarq.runtime.runs import storage
from hierarq.runtime.runs.checkpoints import Checkpoints
from hierarq.runtime.training import Training

WORLD = corridor(6, limit=20)
WALK = "option Root:\n  until obs == 5"
SMALL = "net_arch=[8], learning_starts=20, batch_size=8, buffer_size=150"
GOALS = f"""
    observe:
        at = obs[0]
    task Root:
        choose Move(?)
        learn sac({SMALL}, subgoals="likeliest")
    option Move(to: -5.0..5.0 for at):
        until abs(at - to) < 0.5
        limit 4
        learn sac({SMALL})
"""


def screen():
    frames = [(np.full((70, 70), time, np.uint8), {}) for time in range(9)]
    return Scripted(spaces.Box(0, 255, (70, 70), np.uint8), frames, spaces.Discrete(2))


def flattened(state):
    if isinstance(state, Ring):
        return flattened(
            [state.count, state.between(max(0, state.count - state.capacity), state.count)]
        )
    if isinstance(state, dict):
        return {k: flattened(v) for k, v in state.items() if k not in ("seconds", "following")}
    if isinstance(state, list):
        return list(map(flattened, state))
    return state.tobytes() if isinstance(state, np.ndarray) else state


@pytest.mark.parametrize(
    ("spec", "world"),
    [
        (WALK, WORLD),
        (f"{WALK}\n  learn dqn({SMALL})", WORLD),
        (f"{WALK}\n  learn ppo(n_steps=16)", WORLD),
        (GOALS, Line),
        (f"option Root:\n  reward 1\n  learn dqn({SMALL}, cnn=[[2, 8, 8]])", screen),
    ],
    ids=["table", "dqn", "ppo", "goals", "pixels"],
)
def test_resuming_restores_all_that_was_there(spec, world, tmp_path, monkeypatch):
    states, run = [], Training.run

    def watched(training, *arguments):
        if training.steps:
            states.append(flattened(state_of(training)))
        learned = run(training, *arguments)
        states.append(flattened(state_of(training)))
        return learned

    monkeypatch.setattr(Training, "run", watched)
    first = train(spec, world, 200, out=tmp_path)
    second = train(spec, world, 260, out=tmp_path, resume=True)
    assert states[0] == states[1] != states[2]
    assert second.metrics.curve[: len(first.metrics.curve)] == first.metrics.curve
    assert Agent.load(tmp_path).metrics.steps == 260


@pytest.mark.parametrize("learner", [f"dqn({SMALL})", f"sac({SMALL})"])
def test_a_restored_learner_takes_the_same_next_step(learner, tmp_path):
    """This fails if an attribute that bears on learning is missing from `lasting`."""
    [kept], [fresh] = (
        train(f"{WALK}\n  learn {learner}", WORLD, x).learned.networks for x in (99, 0)
    )
    checkpoints = Checkpoints(tmp_path)
    checkpoints.prepared(state_of(kept))()
    restore(fresh, checkpoints.read())
    fresh.run = kept.run
    for each in (kept, fresh):
        each.learn(110)
    assert flattened(kept.weights()) == flattened(fresh.weights())


def test_a_ring_is_written_a_stretch_at_a_time_and_old_ones_go(tmp_path):
    ring, checkpoints = Ring(5), Checkpoints(tmp_path)
    for first in range(0, 12, 3):
        ring.add({"number": np.arange(first, first + 3)})
        checkpoints.prepared([ring])()
    names = {each.stem for each in (tmp_path / "checkpoint").iterdir()}
    assert names == {"state", "rows-0-6-9", "rows-0-9-12"}
    [again] = restore([Ring(5)], Checkpoints(tmp_path).read())
    assert again.between(7, 12)["number"].tolist() == [7, 8, 9, 10, 11]


def test_resuming_says_what_changed(tmp_path):
    train(WALK, WORLD, 50, out=tmp_path, exploration=0.5)
    with pytest.raises(HierarqError) as caught:
        train(WALK.replace("5", "4"), WORLD, 60, seed=1, out=tmp_path, resume=True, exploration=0.5)
    assert str(caught.value).splitlines()[2:5] == [
        "  -    until obs == 5",
        "  +    until obs == 4",
        "  `seed` was 0, and is now 1",
    ]
    with pytest.raises(HierarqError, match="not those of this run"):
        train(WALK, Line, 60, out=tmp_path, resume=True)
    reworded = f"# A comment.\n{WALK.replace('  ', '    ')}"
    assert train(reworded, WORLD, 60, out=tmp_path, resume=True).metrics.steps == 60


def test_the_best_policy_outlasts_a_worse_one(tmp_path):
    class Fickle(Graph):
        """Action 0 pays 10 at first. Later it costs, and action 1 pays 1."""

        def __init__(self):
            super().__init__([[(None, 10), (None, 0)]])
            self.count = 0

        def step(self, action):
            self.count += 1
            self.moves = [[(None, -10), (None, 1)]] if self.count > 500 else self.moves
            return super().step(action)

    train("option Root:\n  reward env_reward", Fickle, 1000, out=tmp_path, learning_rate=0.5)
    best, latest = Agent.load(tmp_path, best=True), Agent.load(tmp_path)
    assert (best.act(0), latest.act(0)) == (0, 1)
    assert best.metrics.steps <= 500


def failing(trouble, after=100):
    class Failing(Graph):
        count = 0

        def step(self, action):
            self.count += 1
            if self.count > after:
                trouble()
            return super().step(action)

    return lambda: Failing(WORLD().moves, limit=20)


@pytest.mark.parametrize(
    ("trouble", "workers", "cause"),
    [
        (lambda: 1 / 0, 0, "ZeroDivisionError"),
        (lambda: time.sleep(600), 0, "has hung"),
        (lambda: time.sleep(600), 1, "has hung"),
        (lambda: os._exit(3), 1, "died with status 3"),
    ],
)
def test_a_run_is_saved_when_its_simulator_fails(trouble, workers, cause, tmp_path):
    before = psutil.Process().children()
    with pytest.raises(HierarqError, match=f"(?s){cause}.*checkpoint from step 100"):
        train(WALK, failing(trouble), 500, out=tmp_path, workers=workers, timeout=1.5)
    assert psutil.Process().children() == before
    assert train(WALK, WORLD, 500, out=tmp_path, resume=True, workers=0).metrics.steps == 500


def test_ctrl_c_in_python_saves_before_it_interrupts(tmp_path):
    world = failing(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(WALK, world, 500, out=tmp_path)
    assert Agent.load(tmp_path).metrics.steps == 101


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    world = failing(lambda: monkeypatch.setattr(storage.os, "fsync", full))
    with pytest.raises(HierarqError, match="No space left"):
        train(WALK, world, 500, out=tmp_path, checkpoint_seconds=0)
    monkeypatch.undo()
    assert 90 < Agent.load(tmp_path).metrics.steps <= 100
    assert not list(tmp_path.rglob("*.part"))
    assert train(WALK, WORLD, 120, out=tmp_path, resume=True).metrics.steps == 120


def test_kills_lose_nothing(tmp_path):
    first, second = survived(tmp_path, 2)
    assert 0 < first < second


def test_a_stopped_run_goes_on_without_the_run_that_it_borrowed_from(tmp_path):
    train("machine Root:\n  do Go\noption Go:\n  until obs == 5", WORLD, 300, out=tmp_path / "old")
    borrowing = parse(
        "task Root:\n  choose Go\noption Go:\n  until obs == 5\n"
        f"  learn frozen(run='{tmp_path}/old')"
    )
    (stop := Event()).set()
    hierarq.train(borrowing, 50, env=WORLD, out=tmp_path / "new", stop=stop, progress=False)
    (tmp_path / "old").rename(tmp_path / "gone")
    agent = hierarq.train(None, env=WORLD, out=tmp_path / "new", resume=True, progress=False)
    assert (agent.metrics.steps, agent.evaluate(1).mean_return) == (50, -5)
