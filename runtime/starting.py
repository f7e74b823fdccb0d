"""A first spec, from the environment itself or from the examples."""

from contextlib import closing

from gymnasium import spaces

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.induction import starter
from hierarq.compiler.template import Facts
from hierarq.compiler.template import starter as starter_text
from hierarq.grammar.diagnostics import HierarqError, SpecError
from hierarq.runtime.environments.describing import describe
from hierarq.runtime.environments.making import recipe_for
from hierarq.runtime.environments.naming import action_labels, observation_labels

ENDLESS_EPISODE = 1_000  # steps


def starter_for(env_id: str) -> str:
    hierarchy = Hierarchy(starter.with_stand_in(starter.for_id(env_id)))
    try:
        env, arguments = recipe_for(hierarchy)(), ""
        if hasattr(env.unwrapped, "ale"):
            # Variables can name the RAM's bytes, and it is far quicker to learn from.
            env.close()
            env = recipe_for(hierarchy.with_settings({"env.obs_type": "ram"}))()
            arguments = '(obs_type="ram")'
        elif ":" in env_id and env.spec and env.spec.id == env_id:
            arguments = f"(max_episode_steps={ENDLESS_EPISODE})"
        with closing(env):
            described, space, scales = describe(env, hierarchy), env.observation_space, []
            if isinstance(space, spaces.Box) and len(space.shape) == 1:
                scales = list(zip(space.low.tolist(), space.high.tolist(), strict=True))
            labels = action_labels(env), observation_labels(env)
    except SpecError as error:
        raise HierarqError(f"{error.diagnostic.message}; {error.diagnostic.remedy}") from error
    steps = 300_000 if arguments.count("ram") else 50_000
    return starter_text(Facts(env_id, arguments, *labels, scales, steps), described)
