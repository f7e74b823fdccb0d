"""A trained agent, with all that it takes to look into it."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from hierarq.compiler.check import CheckedSpec, check
from hierarq.compiler.program import Program
from hierarq.compiler.vocabulary import Vocabulary
from hierarq.runtime.environments.making import EnvFactory
from hierarq.runtime.inspection.formulas import Formulas
from hierarq.runtime.machine.allocation import allocate
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import Pauses, State
from hierarq.runtime.networks.film import MAX_BYTES, Film
from hierarq.runtime.training import Learned

MOST_FRAMES = 100_000


@dataclass(frozen=True)
class Subject:
    program: Program
    learned: Learned
    factory: EnvFactory | None  # None if the spec names the environment.

    def fresh_spec(self) -> CheckedSpec:
        """To check a user's expressions in. One that reads a new input adds cells to its spec."""
        return check(self.program.hierarchy, self.program.spaces)

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary(self.program.spec)

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.program)

    @cached_property
    def spare(self) -> State:
        """Shares the machine's tables, and may be used while that is in the middle of a step."""
        m = self.machine.state
        tables = {name: getattr(m, name) for name in ("slots", "keys", "entries", "links")}
        return allocate(self.program, 1, learning=False)._replace(**tables)

    @cached_property
    def machine(self) -> Machine:
        """It has one lane, and keeps the images that it has seen."""
        spec, film = self.program.spec, None
        if image := spec.world.state.image:
            shape = image.leaf.frame_shape
            film = Film(shape, spec.frames_stacked, 1, min(MOST_FRAMES, MAX_BYTES // prod(shape)))
        networks, tables = self.learned.networks, self.learned.tables or None
        return Machine(self.program, [0], networks, tables, pauses=Pauses.EVERYWHERE, film=film)
