"""Finds which alternatives of a choice are available, and what the tables say they are worth.

Both questions recurse through child tasks, so one walk with its own stack of *probes* answers
them. It leaves the result for the choice itself in probe 0.
"""

from hierarq.compiler.bytecode import NONE, Chooser, Effect, Kind, Outcome
from hierarq.runtime.learning.tables import UNSEEN, row_of
from hierarq.runtime.machine.evaluate import compute
from hierarq.runtime.machine.jit import inlined, kernel
from hierarq.runtime.machine.stack import prepare, same_call, spare_level, too_deep
from hierarq.runtime.machine.state import Hindrance, Record, State


@kernel
def survey(m: State, lane: int, level: int, site: int, moment: int, create: bool) -> bool:
    """Gives whether anything is available to the frame whose locals are at `level`."""
    k = 0
    _open(m, lane, k, level, site, moment, m.sites[site].chooser >= Chooser.MAXQ, create)
    while True:
        probe = m.probes[k]
        here = m.sites[probe.site]
        if probe.cursor == here.alternatives or (k > 0 and probe.found and not probe.valued):
            if k == 0:
                return bool(probe.found)
            child = value(m, k, best(m, k))[0] if probe.found and probe.valued else 0.0
            k -= 1
            _settle(m, k, 0 if probe.found else Hindrance.NOTHING_BELOW.value, child)
            continue

        alternative = m.alternatives[here.first_alternative + probe.cursor]
        inner = spare_level(m) + 2 + k
        hindrance = _hindrance(m, lane, k, alternative, inner, moment)
        if not hindrance and alternative.effect == Effect.CALL:
            node = m.nodes[alternative.target]
            if node.kind == Kind.TASK and not alternative.open:
                if k + 1 == len(m.probes):
                    too_deep(m, lane, probe.level, alternative, moment)
                k += 1
                valued = probe.valued != 0 and alternative.decomposed != 0
                _open(m, lane, k, inner, node.site, moment, valued, False)
                continue
        _settle(m, k, hindrance, 0.0)


@inlined
def _hindrance(m: State, lane: int, k: int, alternative: Record, inner: int, moment: int) -> int:
    """Leaves the call's arguments at level `inner`."""
    if not prepare(m, lane, m.probes[k].level, alternative, inner, moment):
        # A false guard halts before any argument is output.
        return Hindrance.DOMAIN.value if m.run[0].outputs else Hindrance.GUARD.value
    if alternative.effect != Effect.CALL:
        return Hindrance.NONE.value
    may_repeat = m.nodes[alternative.target].recursive and not alternative.open
    if may_repeat and _on_stack(m, lane, k, alternative.target, inner):
        return Hindrance.ON_STACK.value
    verdict = compute(m, alternative.start, lane, inner, moment)
    if verdict == Outcome.RUNNING:
        return Hindrance.NONE.value
    return Hindrance.REFUSED.value if verdict == Outcome.FAILED else Hindrance.UNTIL.value


@kernel
def value(m: State, k: int, number: int) -> tuple[float, float]:
    """An alternative's value, as the part that parents read and the part beyond it."""
    entry = m.entries[m.probes[k].entry + number]
    return m.offers[k, number].child + entry.during + entry.completion, entry.beyond


@kernel
def total(m: State, k: int, number: int) -> float:
    clean, beyond = value(m, k, number)
    return clean + beyond


@kernel
def best(m: State, k: int) -> int:
    """While learning, an untried alternative counts as 0, which draws the learner to it."""
    return best_of(m, k, m.run[0].learning != 0 and not m.sites[m.probes[k].site].frozen)


@kernel
def best_of(m: State, k: int, is_hopeful: bool) -> int:
    """The first available alternative of the highest value.

    Without hope, those that have been tried come first, and then those whose child has a value.
    """
    site = m.sites[m.probes[k].site]
    winner, highest, best_known = NONE, 0.0, -1
    for number in range(site.alternatives):
        if m.offers[k, number].available:
            worth, known = total(m, k, number), 2
            if not is_hopeful and m.entries[m.probes[k].entry + number].visits == 0:
                known = m.alternatives[site.first_alternative + number].decomposed
            if known > best_known or (known == best_known and worth > highest):
                winner, highest, best_known = number, worth, known
    return winner


@inlined
def _open(
    m: State, lane: int, k: int, level: int, site: int, moment: int, valued: bool, create: bool
) -> None:
    probe = m.probes[k]
    probe.site, probe.level, probe.valued = site, level, valued
    probe.cursor = probe.found = 0
    probe.entry = row_of(m, lane, level, site, moment, create) if valued else UNSEEN


@inlined
def _settle(m: State, k: int, hindrance: int, child: float) -> None:
    probe = m.probes[k]
    offer = m.offers[k, probe.cursor]
    offer.available, offer.hindrance, offer.child = not hindrance, hindrance, child
    probe.found |= offer.available
    probe.cursor += 1


@kernel
def _on_stack(m: State, lane: int, k: int, node: int, level: int) -> bool:
    """Whether this call is among the probes, or the real frames under them."""
    for at in range(k + 1):
        probe = m.probes[at]
        if m.sites[probe.site].node == node and same_call(m, lane, node, level, probe.level):
            return True
    base = m.probes[0].level
    for depth in range(base if base < spare_level(m) else 0):
        if m.frames[lane, depth].node == node and same_call(m, lane, node, level, depth):
            return True
    return False
