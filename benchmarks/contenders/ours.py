"""hierarq, as one leaf."""

from typing import Any

from workloads import NATURE_CNN, Work

import hierarq
import hierarq.runtime.agent
import hierarq.runtime.networks.module  # The clock starts after imports, for every library.

# Its own defaults would do other work than the peers do, or start from another policy.
AS_THE_PEERS: dict[str, dict[str, Any]] = {
    "ppo": {"log_std_init": 0},
    "sac": {"policy_delay": 1, "layer_norm": False},
    "dqn": {"double": False, "layer_norm": False},
}


def trained(work: Work, seed: int, **variant: Any) -> Any:
    settings = work.settings | {"anneal": False} | AS_THE_PEERS[work.algorithm] | variant
    settings |= {"learn": work.algorithm, "n_envs": work.n_envs, "net_arch": work.net_arch}
    if work.pixels:
        settings |= {"cnn": NATURE_CNN, "features_dim": 512}
    hierarchy = hierarq.parse("option Root:\n    reward env_reward")
    agent = hierarq.train(
        hierarchy, work.steps, seed, env=work.env, progress=False, settings=settings
    )

    def act(obs: Any, is_first: bool) -> Any:
        if is_first:
            agent.reset()
        return agent.act(obs)

    *_, first = (each for each in agent.metrics.curve if each.steps <= work.warm_up)
    last = agent.metrics.curve[-1]
    return (last.steps - first.steps) / (last.seconds - first.seconds), act
