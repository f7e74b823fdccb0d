"""Network learners: their update rules by hand, and what they learn on tiny worlds."""

from copy import deepcopy
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from worlds import compiled, corridor, counter, graph, play, train

from hierarq import HierarqError
from hierarq.compiler.bytecode import NONE, Outcome
from hierarq.compiler.types import BOOL, REAL, Sort, Type
from hierarq.runtime.networks.adam import Adam
from hierarq.runtime.networks.dqn import Lesson, add_caution, double_q_errors
from hierarq.runtime.networks.encoder import Encoder
from hierarq.runtime.networks.interface import Questions, Transitions
from hierarq.runtime.networks.layers import layers
from hierarq.runtime.networks.ppo import Policy, advantages, clipped_objective
from hierarq.runtime.networks.replay import Replay
from hierarq.runtime.networks.sac import Critics, squashed

approx = pytest.approx
QUICK_DQN = {"learning_starts": 100, "net_arch": [32], "batch_size": 32, "learning_rate": 3e-3}
QUICK_PPO = {"n_steps": 32, "net_arch": [32], "batch_size": 64, "learning_rate": 3e-3}
QUICK = {"dqn": QUICK_DQN, "ppo": QUICK_PPO, "sac": QUICK_DQN | {"train_freq": 1}}


def value(agent, *features, head=0):
    [network] = agent.learned.networks
    available = np.ones((1, network.plan.alternatives), bool)
    asked = Questions(np.array([0]), np.array([head]), np.float32([features]), available)
    return network.choose(asked, explore=False).values[0]


def test_double_q_values_the_online_choice_by_the_target():
    values, online, target, errors = np.float32(
        [[[[9, 0, 0]]], [[[1, 2, 3]]], [[[30, 10, 50]]], [[[0, 0, 0]]]]
    )
    one = np.ones((1, 1), np.float32)
    lesson = Lesson(
        np.array([0]), one, one / 2, one, np.array([[True, True, False]]), np.zeros(1, int)
    )
    double_q_errors(values, online, target, lesson, (-99.0, 99.0), errors)
    assert errors.ravel().tolist() == [9 - (1 + 10 / 2), 0, 0]


def test_advantages_follow_each_stream_and_stop_at_its_end():
    errors, decays = np.array([1.0, 10, 2, 20, 4]), np.array([0.5, 0, 0.5, 0.5, 0.5])
    assert advantages(errors, decays, np.array([0, 1, 0, 1, 0])).tolist() == [3, 10, 4, 20, 4]


def test_the_clipped_objective_is_pessimistic():
    objective, slopes = clipped_objective(np.log([2.0, 2.0]), np.array([1.0, -1.0]), 0.2)
    assert (objective, slopes.tolist()) == (approx((1.2 - 2) / 2), approx([0, -1]))


def test_a_policys_slopes_are_those_that_autograd_finds():
    random = np.random.default_rng(0)
    outputs, log_std, weights, controls = (random.normal(size=x) for x in ((4, 5), 2, 4, (4, 2)))
    available = np.array([[True, True, row > 1] for row in range(4)])
    made = SimpleNamespace(
        controls=controls, available=available, alternatives=np.array([0, 1, 2, 0])
    )
    given = [torch.tensor(each, requires_grad=True) for each in (outputs, log_std)]
    logits = given[0][:, :3].masked_fill(torch.tensor(~available), -1e9)
    pick = torch.distributions.Categorical(logits=logits)
    aim = torch.distributions.Normal(given[0][:, 3:], given[1].exp())
    logs = pick.log_prob(torch.tensor(made.alternatives)) + aim.log_prob(
        torch.tensor(controls)
    ).sum(1)
    entropy = (pick.entropy() + aim.entropy().sum(1)).mean()
    known = torch.autograd.grad(logs @ torch.tensor(weights) + 0.3 * entropy, given)
    policy = Policy(outputs, log_std, 3, made, slice(None))
    assert policy.log_chances - np.log(2 * np.pi) == approx(logs.detach().numpy())
    for found, expected in zip(policy.slopes(weights, 0.3), known, strict=True):
        assert found == approx(expected.numpy())


def test_large_batches_go_through_the_same_layers():
    network, inputs = layers([3, 64, 64, 2], torch.nn.LayerNorm, torch.nn.Tanh), torch.randn(200, 3)
    torch.testing.assert_close(network(inputs), torch.nn.Sequential(*network)(inputs))


def test_the_encoder_goes_by_type():
    encoder = Encoder(
        [BOOL, Type(Sort.INTEGER, 5, 7, categorical=True), REAL, Type(Sort.REAL, scale=(0, 8))]
    )
    for batch in ([[0, 5, 8, 0]], [[0, 5, 12, 0], [0, 5, 8, 0], [0, 5, 12, 0]]):
        encoder.adapt(np.float32(batch))
    assert encoder(np.float32([[1, 6, 14, 6]]))[0].tolist() == approx(
        [1, 2, 0.5, 0, 1, 0], abs=1e-2
    )


def test_n_step_returns_stop_at_exploration_and_at_endings():
    [plan] = compiled("option Root:\n  learn dqn(buffer_size=100)", counter()).networks
    replay = Replay(plan, np.random.default_rng(0))
    states = np.arange(6, dtype=np.float32)[:, None]
    ones = np.ones((6, 1), np.float32)
    replay.add(
        Transitions(
            streams=np.array([0, 0, 0, 0, 0, NONE]),
            heads=np.zeros(6, int),
            outcomes=np.array([0, 0, 0, Outcome.TIMED_OUT, 0, NONE]),
            child_outcomes=np.full(6, NONE),
            greedy=np.array([1, 1, 0, 1, 1, 0]),
            modes=np.full(6, NONE),
            features=states,
            available=ones > 0,
            alternatives=np.zeros(6, int),
            controls=ones,
            rewards=8 * ones,
            discounts=ones / 2,
            applies=ones,
            next_features=states + 1,
            next_available=ones > 0,
            evidence=ones,
        )
    )
    batch = replay.sample(100, n_steps=3)
    columns = (batch.features, batch.rewards, batch.discounts, batch.next_features)
    assert np.unique(np.hstack(columns), axis=0).tolist() == [
        [0, 12, 0.25, 2],
        [1, 8, 0.5, 2],
        [2, 12, 0.25, 4],
        [3, 8, 0.5, 4],
        [4, 8, 0.5, 5],
        [5, 8, 0.5, 6],
    ]


@pytest.mark.parametrize(
    ("world", "expected"), [(graph([[(0, 300)]], limit=2), 600), (graph([[(None, 300)]]), 300)]
)
def test_dqn_bootstraps_through_truncation_only(world, expected):
    agent = train(
        "option Root:\n  reward env_reward\n  learn dqn", world, 1500, gamma=0.5, **QUICK_DQN
    )
    assert value(agent, 0) == approx(expected, rel=0.02)


@pytest.mark.parametrize("learner", ["dqn", "sac"])
def test_a_machines_network_bootstraps_through_truncation(learner):
    spec = f"actions: a\nmachine Root:\n  learn {learner}\n  loop: choose a"
    agent = train(spec, graph([[(0, 1)]], limit=2), 1500, gamma=0.5, **QUICK[learner])
    assert value(agent, 0, 1) == approx(2, rel=0.05)


def test_dqn_learns_every_option_from_every_step():
    spec = """
        actions: left, right
        machine Root:
            loop:
                random:
                    1: do left
                    1: do right
                if obs == 9: do Walk(1)
                if obs == 9: do Home
        option Walk(to: 1..3):
            until obs == to
            learn dqn
        option Home:
            until obs == 0
            learn dqn
    """
    agent = train(spec, corridor(5, limit=50), 4000, gamma=0.5, **QUICK_DQN)
    assert [each.plan.name for each in agent.learned.networks] == ["Walk+Home"]
    assert agent.metrics.nodes["Walk"].calls == 0
    assert [value(agent, 4, head=head) for head in range(4)] == approx(
        [1 / 4, 1 / 2, 1, 1 / 8], abs=0.03
    )


@pytest.mark.parametrize("learner", QUICK)
def test_networks_pick_and_bootstrap_among_available_alternatives(learner):
    """Action 0 would pay 100 in state 1, but is available only in state 0."""
    world = graph([[(1, 0), (None, 1), (None, 0)], [(None, 100), (None, 0), (None, 0)]])
    spec = f"actions: a, b, c\ntask Root:\n  choose a if obs == 0, b, c\n  learn {learner}"
    assert play(train(spec, world, 2000, **QUICK[learner]), world) == [1]


@pytest.mark.parametrize("learner", QUICK)
def test_a_network_chooses_between_subtasks(learner):
    spec = f"""
        actions: left, right
        task Root:
            until obs == 4
            choose Walk(?)
            learn {learner}
        option Walk(to: 0..4):
            until obs == to
    """
    world = corridor(5, limit=30)
    assert play(train(spec, world, 3000, gamma=0.9, **QUICK[learner]), world) == [1] * 4


@pytest.mark.parametrize("learner", QUICK)
def test_a_machines_network_sees_its_caller_its_site_and_its_loop_position(learner):
    right = [1, 0, 0, 0, 1, 1]
    moves = [[(at + 1, action == right[at]) for action in range(2)] for at in range(6)]
    world = graph([*moves, [(None, 0)] * 2])
    spec = f"""
        actions: a, b
        machine Root:
            do Thrice
            do Thrice
        machine Thrice:
            sees []
            learn {learner}
            for n in 1..2: choose a, b
            choose a, b
    """
    assert play(train(spec, world, 2500, **QUICK[learner]), world) == right


@pytest.mark.parametrize("learners", [("dqn", "table"), ("table", "dqn"), ("ppo", "dqn")])
def test_value_flows_between_machines_with_different_learners(learners):
    """The far door costs more, but only behind it can the second machine earn 10."""
    world = graph([[(1, -1), (2, -3)], [(None, 0)] * 2, [(None, 0), (None, 10)]])
    spec = """
        actions: a, b
        machine Root:
            learn {}
            choose a, b
            do Second
        machine Second:
            learn {}
            choose a, b
    """
    agent = train(spec.format(*learners), world, 2000, **QUICK_DQN | {"n_steps": 16})
    assert agent.evaluate(1).mean_return == 7


@pytest.mark.parametrize("learner", QUICK)
def test_a_network_is_not_trapped_by_an_alternative_that_never_acts(learner):
    spec = f"actions: a\ntask Root:\n  choose Idle, a\n  learn {learner}\nmachine Idle:\n  pass"
    assert play(train(spec, counter(3), 400, **QUICK[learner]), counter(3)) == [0, 0, 0]


class Aim(gymnasium.Env):
    """One step: the closer the action is to 15 + 3 times the observation, the better."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(10, 20, (1,))

    def reset(self, *, seed=None, **_):
        super().reset(seed=seed)
        self.obs = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.obs, -abs(action[0] - 15 - 3 * self.obs[0]), True, False, {}


@pytest.mark.parametrize(
    ("name", "steps", "settings"), [("ppo", 6000, QUICK_PPO), ("sac", 1000, QUICK_DQN)]
)
def test_continuous_actions_are_learned_within_their_bounds(name, steps, settings):
    agent = train("option Root:\n  reward env_reward", Aim, steps, **settings)
    assert agent.program.learners["Root"].name == name
    assert agent.evaluate(100).mean_return > -0.25


def test_the_squashed_density_is_that_of_a_tanh_of_a_gaussian():
    means, log_stds, noise = torch.tensor([[[0.3, -1.0]], [[-0.5, 0.2]], [[1.0, -0.4]]])
    normal = torch.distributions.Normal(means, log_stds.exp())
    known = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    controls, densities = squashed(means, log_stds, noise)
    assert densities.item() == approx(known.log_prob(controls).sum().item(), abs=1e-4)


def test_adam_steps_as_torchs_own_does():
    ours = torch.nn.Linear(3, 2)
    theirs, inputs = deepcopy(ours), torch.arange(6.0).view(2, 3)
    adam, known = Adam(ours, max_norm=20), torch.optim.Adam(theirs.parameters(), 0.1)
    for scale in (1, 100, 0.01):
        adam.descend([scale * ours(inputs).sum()], [], 0.1)
        known.zero_grad()
        (scale * theirs(inputs).sum()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 20)
        known.step()
    torch.testing.assert_close(ours.weight, theirs.weight)


def test_the_defaults_balance_a_pole():
    agent = train('env "CartPole-v1"\noption Root:\n  reward env_reward\n  learn ppo', steps=40_000)
    assert agent.evaluate(10).mean_return > 400


def test_a_diverging_network_stops_the_run_by_name():
    with pytest.raises(HierarqError, match="`Root` has diverged"):
        train("option Root:\n  reward 1\n  learn dqn", counter(), 2000, learning_rate=1e30)


def test_caution_leans_only_on_the_untaken_favourites_of_other_heads():
    values, errors = np.float32([[[0, 1], [0, 1], [1, 0]]]), np.zeros((1, 3, 2), np.float32)
    ones, first = np.ones((1, 3), np.float32), np.zeros(1, int)
    add_caution(values, Lesson(first, ones, ones, ones, np.ones((1, 2), bool), first), 0.5, errors)
    assert errors.tolist() == [[[0, 0], [0, 0.5], [0, 0]]]


def test_a_rollout_that_the_last_step_completes_is_learned():
    spec = "option Root:\n  reward env_reward\n  learn ppo(n_steps=16, anneal=false)"
    short, whole = (train(spec, Aim, x, n_envs=4).learned.networks[0] for x in (60, 64))
    assert (short.updates, whole.updates) == (0, 1)


@pytest.mark.parametrize("rows", [3, 4])
def test_over_both_orders_of_a_batch_either_critic_gives_their_mean(rows):
    critics = Critics(torch.nn.Identity(), [3, 8], alternatives=1, normed=True)
    seen, controls = torch.linspace(-2, 2, 3 * rows).view(rows, 3).split([2, 1], dim=1)
    forward = critics.by_either(seen, controls)
    backward = critics.by_either(seen.flip(0), controls.flip(0)).flip(0)
    torch.testing.assert_close((forward + backward) / 2, critics(seen, controls).mean(dim=0))
