"""How a table picks while it learns."""

import math

from hierarq.compiler.bytecode import NONE
from hierarq.runtime.machine.evaluate import draw
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.state import State
from hierarq.runtime.machine.survey import best, total

CURIOSITY = 3.0


@kernel
def exploration_rate(visits: int) -> float:
    """Falls to 0 with a state's visits, slowly enough that everything is tried without end."""
    return CURIOSITY / math.sqrt(CURIOSITY**2 + visits)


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
