"""TorchRL, in the plainest loop that its tutorials show."""

from itertools import count
from time import perf_counter
from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, TensorDictModule
from torch import nn
from torchrl import collectors, data, envs, modules, objectives
from workloads import Work

_times: dict[int, float] = {}


def trained(work: Work, seed: int, threads: int, processes: bool) -> Any:
    torch.manual_seed(seed)
    torch.set_num_threads(threads)

    def make() -> Any:
        return envs.GymWrapper(work.env(), categorical_action_encoding=True)

    batch = envs.ParallelEnv(work.n_envs, make, mp_start_method="fork") if processes else None
    to_floats = envs.DTypeCastTransform(
        torch.uint8 if work.algorithm == "dqn" else torch.float64, torch.float32, ["observation"]
    )
    env = envs.TransformedEnv(batch or envs.SerialEnv(work.n_envs, make), to_floats)
    env.set_seed(seed)
    actor = {"ppo": _ppo, "sac": _sac, "dqn": _dqn}[work.algorithm](work, env)

    @torch.no_grad()
    def act(obs: Any, _: bool) -> Any:
        with envs.set_exploration_type(envs.ExplorationType.DETERMINISTIC):
            return actor(TensorDict(observation=torch.tensor(obs).float()))["action"].numpy()

    return (work.steps - work.warm_up) / (_times[work.steps] - _times[work.warm_up]), act


def _mlp(work: Work, env: Any, outputs: int, more_inputs: int = 0) -> Any:
    inputs = env.observation_spec["observation"].shape[-1] + more_inputs
    activation = nn.Tanh if work.algorithm == "ppo" else nn.ReLU
    return modules.MLP(inputs, outputs, num_cells=work.net_arch, activation_class=activation)


def _gaussian(*layers: nn.Module) -> Any:
    return modules.ProbabilisticActor(
        TensorDictModule(nn.Sequential(*layers), ["observation"], ["loc", "scale"]),
        ["loc", "scale"],
        distribution_class=modules.TanhNormal,
        return_log_prob=True,
    )


def _rollouts(work: Work, env: Any, policy: Any, length: int) -> Any:
    size = length * work.n_envs
    collector = collectors.Collector(env, policy, frames_per_batch=size, total_frames=work.steps)
    for steps, rollout in zip(count(size, size), collector):
        _times[steps] = perf_counter()
        yield rollout


def _descent(work: Work, loss: Any) -> Any:
    adam = torch.optim.Adam(loss.parameters(), work.settings["learning_rate"])

    def descend(batch: Any) -> None:
        adam.zero_grad()
        sum(v for k, v in loss(batch).items() if k.startswith("loss")).backward()  # type: ignore[union-attr]
        adam.step()

    return descend


def _ppo(work: Work, env: Any) -> Any:
    controls, settings = env.action_spec.shape[-1], work.settings
    actor = _gaussian(_mlp(work, env, controls), AddStateIndependentNormalScale(controls))
    critic = modules.ValueOperator(_mlp(work, env, 1), ["observation"])
    estimate = objectives.value.GAE(gamma=0.99, lmbda=0.95, value_network=critic)
    loss = objectives.ClipPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage=True)
    descend = _descent(work, loss)
    for rollout in _rollouts(work, env, actor, settings["n_steps"]):
        with torch.no_grad():
            rows = estimate(rollout).reshape(-1)
        for _ in range(settings["n_epochs"]):
            for picked in torch.split(torch.randperm(len(rows)), settings["batch_size"]):
                descend(rows[picked])
    return actor


def _sac(work: Work, env: Any) -> Any:
    controls = env.action_spec.shape[-1]
    actor = _gaussian(_mlp(work, env, 2 * controls), NormalParamExtractor())
    critic = modules.ValueOperator(_mlp(work, env, 1, controls), ["observation", "action"])
    loss = objectives.SACLoss(actor, critic, target_entropy=-controls)
    _replaying(work, env, actor, loss, objectives.SoftUpdate(loss, tau=work.settings["tau"]))
    return actor


def _dqn(work: Work, env: Any) -> Any:
    space = env.action_spec[0]
    actor = modules.QValueActor(_mlp(work, env, space.n), in_keys=["observation"], spec=space)
    rate = work.settings["exploration_final_eps"]
    explorer = modules.SafeSequential(actor, modules.EGreedyModule(env.action_spec, rate, rate))
    loss = objectives.DQNLoss(actor, action_space="categorical")
    _replaying(
        work, env, explorer, loss, objectives.HardUpdate(loss, value_network_update_interval=125)
    )
    return actor


def _replaying(work: Work, env: Any, policy: Any, loss: Any, target: Any) -> None:
    settings, descend = work.settings, _descent(work, loss)
    replay = data.ReplayBuffer(storage=data.LazyTensorStorage(settings["buffer_size"]))
    rollouts = _rollouts(work, env, policy, settings["train_freq"])
    for steps, rollout in zip(count(0, work.n_envs), rollouts):
        replay.extend(rollout.reshape(-1))
        for _ in range(settings["gradient_steps"] * (steps >= settings["learning_starts"])):
            descend(replay.sample(settings["batch_size"]))
            target.step()
