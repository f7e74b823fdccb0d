"""A trained hierarchy that can act, be scored, and be saved."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from hierarq.compiler.hierarchy import Hierarchy
from hierarq.compiler.program import Program
from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime import MAX_STEPS, evaluation
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.environments.making import EnvFactory, recipe_for
from hierarq.runtime.evaluation import Evaluation
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import Status
from hierarq.runtime.metrics import Metrics
from hierarq.runtime.runs import folder
from hierarq.runtime.runs.layout import reporting_damage
from hierarq.runtime.runs.saving import Policy, Writer, claimed
from hierarq.runtime.seeds import Purpose, seeds_for
from hierarq.runtime.training import Learned


def require_env(was_own: bool, given: EnvFactory | None) -> None:
    if was_own and not given:
        cause = "this agent was trained on an environment from Python"
        raise HierarqError(f"{cause}; pass it again as `env=`")


class Agent:
    """What `hierarq.train` returns, and what `Agent.load` opens."""

    def __init__(
        self,
        program: Program,
        learned: Learned,
        env: EnvFactory | None,
        own_env: bool,
        run: Path | None = None,
    ) -> None:
        self.run = run  # The folder that it is saved in.
        self.program = program
        self.learned = learned
        self._env, self._own_env = env, own_env
        self._machine = Machine(program, [0], learned.networks, learned.tables)
        m = self._machine.state
        self._exchange = Exchange(wiring_of(program), m.inputs[0], m.actions[0])

    @classmethod
    def load(
        cls, run: str | PathLike[str], *, env: EnvFactory | None = None, best: bool = False
    ) -> Agent:
        """Opens a run folder, at its latest policy or at its `best` in training.

        `env` makes the environment for `evaluate`, if the spec does not.
        """
        stored = folder.read_stored(Path(run), best)
        learned = folder.read_learned(Path(run), stored)
        with reporting_damage(Path(run)):
            return cls(stored.program, learned, env, stored.own_env, Path(run))

    def save(self, run: str | PathLike[str]) -> None:
        """Writes a run folder, which must be new or empty. It has no checkpoint to resume."""
        with claimed(Path(run)):
            Writer(Path(run), self.program, self._own_env).write(Policy.of(self.learned))
        self.run = Path(run)

    @property
    def hierarchy(self) -> Hierarchy:
        return self.program.hierarchy

    @property
    def metrics(self) -> Metrics:
        """The learning curve, and how the nodes' calls ended late in training."""
        return self.learned.metrics

    @property
    def stack(self) -> list[str]:
        """The names of the running nodes, from `Root` down."""
        m, names = self._machine.state, self.program.bytecode.node_names
        running = m.lanes["top"][0] + 1 if self._machine.status[0] == Status.ACTING else 0
        return [names[node] for node in m.frames["node"][0, :running]]

    def reset(self, *, seed: int | None = None, polling: bool = False) -> None:
        """Call at each episode's start.

        `seed` restarts the draws of `random` blocks. With `polling`, tasks and options choose
        again at every step instead of waiting for their child to end.
        """
        if seed is not None:
            self._machine.seed(seeds_for(Purpose.EVALUATION_MACHINE, seed, 1))
        self._machine.state.run["polling"] = polling
        self._machine.status[0] = Status.OVER

    def act(self, obs: Any, reward: float = 0.0, info: Mapping[str, Any] | None = None) -> Any:
        """The greedy action, given the last reset's or step's results. None once `Root` ends."""
        status = self._machine.status
        if (before := status.item(0)) == Status.IDLE:
            return None
        is_first = before == Status.OVER
        self._exchange.report(obs, 0.0 if is_first else reward, False, False, info or {})
        try:
            self._machine.advance()
        finally:
            if not (acts := status.item(0) == Status.ACTING):
                status[0] = Status.IDLE
        return self._exchange.action() if acts else None

    def factory(self, given: EnvFactory | None = None) -> EnvFactory | None:
        """What makes its environment, unless the spec does."""
        require_env(self._own_env, given or self._env)
        return given or self._env

    def evaluate(
        self,
        episodes: int = 100,
        *,
        seed: int = 0,
        polling: bool = False,
        max_steps: int = MAX_STEPS,
        env: EnvFactory | None = None,
        observer: Callable[[int, int], None] | None = None,
    ) -> Evaluation:
        """Scores fresh episodes on the objective. `observer` gets the episodes and steps done."""
        if min(episodes, max_steps) < 1 or seed < 0:
            raise HierarqError("`episodes` and `max_steps` must be 1 or more, and `seed` 0 or more")
        make = recipe_for(self.hierarchy, self.factory(env))
        return evaluation.evaluate(
            self.program, self.learned, make, episodes, seed, polling, max_steps, observer
        )
