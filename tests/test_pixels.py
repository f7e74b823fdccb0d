"""Images: how frames are stored and stacked, and that networks learn from them."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from worlds import Steady, compiled, learner, train

import hierarq
from hierarq.runtime.networks.film import Film

SPEC = "option Root:\n  reward env_reward"


class Clock(gymnasium.Env):
    """Every pixel shows the step's number. Episodes have three steps."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(70, 70)):
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)

    def reset(self, **_):
        self.time = 0
        return self.step(0)[0], {}

    def step(self, _action):
        self.time += 1
        return (
            np.full(self.observation_space.shape, self.time, np.uint8),
            0,
            self.time == 4,
            False,
            {},
        )


class Glimpse(gymnasium.Env):
    """A spot shows on the left or the right, and is gone a step later, when its side is asked."""

    observation_space = spaces.Box(0, 255, (65, 65), np.uint8)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, **_):
        super().reset(seed=seed)
        self.side, self.is_asked = self.np_random.integers(2), False
        image = np.zeros((65, 65), np.uint8)
        image[20:30, 10 + 30 * self.side :][:, :10] = 255
        return image, {}

    def step(self, action):
        is_over, self.is_asked = self.is_asked, True
        return (
            np.zeros((65, 65), np.uint8),
            float(is_over and action == self.side),
            is_over,
            False,
            {},
        )


@pytest.mark.parametrize("workers", [0, 2])
def test_each_frame_is_stored_once_and_stacked_within_its_episode(workers):
    agent = train(SPEC, Clock, 12, n_envs=2, workers=workers, buffer_size=100, n_stack=3)
    network = learner(agent, "Root")
    film, features = network.run.film, network.replay.columns["features"][:12:2]
    assert film.stacks(features)[:, :, 0, 0].tolist() == [[1, 1, 1], [1, 1, 2], [1, 2, 3]] * 2
    assert (film.ring.count, film.ring.columns["frames"].dtype, features.shape[1]) == (
        16,
        np.uint8,
        1,
    )


def test_replay_never_samples_a_transition_whose_frames_are_gone():
    network = learner(train(SPEC, Clock, 600, buffer_size=50), "Root")
    batch = network.replay.sample(500, n_steps=1)
    stacks = network.run.film.stacks(batch.features)[:, :, 0, 0]
    assert np.unique(stacks, axis=0).tolist() == [[1, 1, 1, 1], [1, 1, 1, 2], [1, 1, 2, 3]]
    assert network.run.film.ring.count - batch.features.min() <= 54


def test_frame_numbers_stay_exact_in_a_long_run():
    film = Film((1, 1, 1), depth=2, lanes=1, kept=5)
    film.ring.count, lane = 2**24 - 20, np.array([0])
    for time in range(1, 40):
        features = np.float32([film.record(lane, np.uint8([[[[time]]]]), np.array([time == 1]))])
        assert film.stacks(features).ravel().tolist() == [max(1, time - 1), time]
        assert film.holds(features).all()


@pytest.mark.parametrize(
    ("shape", "seen"),
    [((70, 70), (4, 70, 70)), ((210, 160, 3), (12, 84, 84)), ((4, 84, 84), (4, 84, 84))],
)
def test_the_shapes_of_images(shape, seen):
    class Watcher(Steady):
        def choose(self, questions, explore):
            self.pixels = questions.pixels
            return super().choose(questions, explore)

    pixels = learner(train(SPEC, lambda: Clock(shape), 2, n_envs=1, learn=Watcher), "Root").pixels
    assert (pixels.shape[1:], pixels[0, -1].min(), pixels[0, -1].max()) == (seen, 3, 3)


def test_a_small_array_of_bytes_is_numbers():
    [plan] = compiled(SPEC, lambda: Clock((7, 7, 3))).networks
    assert (plan.image, len(plan.features)) == (None, 147)


def test_a_variable_may_name_the_image_and_clauses_may_read_it():
    spec = "observe:\n  screen = obs\n  time = screen[0, 0]\noption Root:\n  until time == 3"
    agent = train(spec, Clock)
    assert (learner(agent, "Root").plan.width, agent.evaluate(1).mean_steps) == (2, 2)


@pytest.mark.parametrize("name", ["dqn", "ppo", "sac"])
def test_a_network_remembers_a_frame_that_has_gone(name, tmp_path):
    quick = {"cnn": [[4, 8, 8]], "net_arch": [16], "batch_size": 16, "learning_rate": 3e-3}
    quick |= {"n_steps": 16} if name == "ppo" else {"learning_starts": 100, "train_freq": 1}
    train(SPEC, Glimpse, 700, learn=name, n_stack=2, out=tmp_path, **quick)
    assert hierarq.Agent.load(tmp_path, env=Glimpse).evaluate(20).mean_return == 1
