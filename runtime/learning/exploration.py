"""How a table picks while it learns."""

import math

from hierarq.compiler.bytecode import NONE
from hierarq.runtime.machine.evaluate import draw
from hierarq.runtime.machine.jit import kernel
from hierarq.runtime.machine.state import State
from hierarq.runtime.machine.survey import best, total

CURIOSITY = 2.0


@kernel
def exploration_rate(fewest_visits: int, alternatives: int) -> float:
    """Starts at 1 and falls to 0, slowly enough that everything is tried without end."""
    return CURIOSITY / math.sqrt(CURIOSITY**2 + fewest_visits * alternatives)


@kernel
def explore(m: State, lane: int) -> int:
    """Picks from the survey: now and then the least tried, and otherwise one of the best."""
    probe, offers = m.probes[0], m.offers[0]
    site = m.sites[probe.site]
    fewest = 2**62
    for number in range(site.alternatives):
        if offers[number].available:
            fewest = min(fewest, m.entries[probe.entry + number].visits)
    is_default = math.isnan(site.exploration)
    rate = exploration_rate(fewest, site.alternatives) if is_default else site.exploration
    if fewest > 0 and draw(m, lane) >= rate:
        highest = total(m, 0, best(m, 0))
        for number in range(site.alternatives):
            offers[number].available &= not total(m, 0, number) < highest
    elif fewest == 0 or is_default:
        for number in range(site.alternatives):
            offers[number].available &= m.entries[probe.entry + number].visits == fewest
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
