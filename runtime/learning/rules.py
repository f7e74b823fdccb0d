"""How a table learns and explores. Every method differs only in the targets that it sends here."""

import math

from hierarq.compiler.bytecode import NONE
from hierarq.runtime.machine.evaluate import as_bits, draw, scramble
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.state import Record, State
from hierarq.runtime.machine.survey import best, total

FORGETTING = 4.0
CURIOSITY = 1.0


@kernel
def step_size(visits: int, is_noisy: bool) -> float:
    """1 while an alternative has always had the same result; then near to an average.

    The rescaled linear rate of Jin et al. (2018) forgets early targets, which were poor.
    """
    return FORGETTING / (FORGETTING + visits - 1) if is_noisy else 1.0


@kernel
def exploration_rate(visits: int) -> float:
    """Falls to 0 with a state's visits, slowly enough that everything is tried without end."""
    return CURIOSITY / math.sqrt(CURIOSITY**2 + visits)


@kernel
def signature(successor: int, reward: float, discount: float) -> int:
    """A digest of a transition's result, to tell whether it is always the same."""
    return scramble(scramble(successor + as_bits(reward)) + as_bits(discount))


@kernel
def update(
    entry: Record, fixed_rate: float, result: int, during: float, completion: float, beyond: float
) -> None:
    """Moves the three parts of a value toward their targets."""
    entry.is_noisy |= entry.visits > 0 and entry.signature != result
    entry.signature = result
    entry.visits += 1
    rate = step_size(entry.visits, entry.is_noisy != 0) if math.isnan(fixed_rate) else fixed_rate
    entry.during += rate * (during - entry.during)
    entry.completion += rate * (completion - entry.completion)
    entry.beyond += rate * (beyond - entry.beyond)


@kernel
def explore(m: State, lane: int) -> int:
    """Picks from the survey: anything untried, else now and then anything, else one of the best."""
    probe, offers = m.probes[0], m.offers[0]
    site = m.sites[probe.site]
    visits, any_untried = 0, False
    for number in range(site.alternatives):
        visits += m.entries[probe.entry + number].visits
        any_untried |= offers[number].available != 0 and m.entries[probe.entry + number].visits == 0
    rate = exploration_rate(visits) if math.isnan(site.exploration) else site.exploration
    if any_untried:
        for number in range(site.alternatives):
            offers[number].available &= m.entries[probe.entry + number].visits == 0
    elif draw(m, lane) >= rate:
        highest = total(m, 0, best(m, 0))
        for number in range(site.alternatives):
            offers[number].available &= not total(m, 0, number) < highest
    return pick_uniformly(m, lane)


@kernel
def pick_uniformly(m: State, lane: int) -> int:
    count = m.sites[m.probes[0].site].alternatives
    available = 0
    for number in range(count):
        available += m.offers[0, number].available
    skipped = int(draw(m, lane) * available)
    for number in range(count):
        skipped -= m.offers[0, number].available
        if skipped < 0:
            return number
    return NONE
