"""How a table's values are updated. The methods differ only in the transitions that they send.

An entry's value is the average of its Q-learning targets. Those go stale as the following states
learn, so an entry keeps *links* to them, with the mean discount of each, and averages their present
values instead. Where that cannot be done, and under a fixed `learning_rate`, the target is folded
in as a number, which is the textbook update.
"""

import math
from typing import NamedTuple

from hierarq.compiler.bytecode import NONE, Chooser
from hierarq.runtime.machine.jit import entry_point, inlined, kernel
from hierarq.runtime.machine.state import Record, Records, State
from hierarq.runtime.machine.survey import best_of, value

MAX_LINKS = 16
MASK_BITS = 63
REFRESHES_PER_STEP = 8

# The nth target has step size h / (h + n - 1), so 1 is a plain mean and more forgets the past.
SETTLED_HORIZON = 1.5
SHIFTING_HORIZON = 8.0  # For targets that rest on values or children that are still learning.


class Future(NamedTuple):
    """The state in which a transition ends: its row if it can be linked to, and its value now."""

    row: int
    available: int  # as bits
    clean: float
    beyond: float


@kernel
def worth(number: float) -> Future:
    return Future(NONE, 0, number, 0.0)


@kernel
def surveyed(m: State) -> Future:
    """The state of the last survey, which must have found something available."""
    probe = m.probes[0]
    site = m.sites[probe.site]
    # This number may be folded in for good, so it must not rest on an untried alternative's 0.
    clean, beyond = value(m, 0, best_of(m, 0, False))
    row, available = probe.entry, 0
    for number in range(site.alternatives):
        if m.offers[0, number].available:
            # A child task's value depends on more than this row.
            is_own = not m.alternatives[site.first_alternative + number].decomposed
            row = row if is_own and number < MASK_BITS else NONE
            available |= 1 << min(number, MASK_BITS - 1)
    return Future(row if site.chooser >= Chooser.MAXQ else NONE, available, clean, beyond)


@kernel
def update(
    m: State,
    number: int,
    site: Record,
    rewards: tuple[float, float, float],
    discount: float,
    future: Future,
    is_one_step: bool,
    is_beyond: bool,
) -> None:
    """Learns from rewards in three parts, and what follows. That may lie wholly `beyond`."""
    entry = m.entries[number]
    entry.visits += 1
    link, rate = NONE, site.learning_rate
    if math.isnan(rate):
        if discount > 0 and future.row != NONE:
            link = _link_to(m, entry, future, is_beyond)
        is_settled = is_one_step and (link != NONE or future.clean == future.beyond == 0)
        horizon = SETTLED_HORIZON if is_settled else SHIFTING_HORIZON
        rate = horizon / (horizon + entry.visits - 1)

    during, completion, beyond = rewards
    if link == NONE:
        completion += 0.0 if is_beyond else discount * future.clean
        beyond += discount * (future.beyond + (future.clean if is_beyond else 0.0))
    entry.during += rate * (during - entry.during)
    entry.fixed_completion += rate * (completion - entry.fixed_completion)
    entry.fixed_beyond += rate * (beyond - entry.fixed_beyond)
    at = entry.first_link
    while at != 0:
        m.links[at].discount += rate * ((discount if at == link else 0.0) - m.links[at].discount)
        at = m.links[at].next
    _refresh(m.entries, m.links, number, math.nan)


@kernel
def refresh_some(m: State) -> None:
    """Goes round the table, so that news reaches states before they are visited again."""
    run = m.run[0]
    for _ in range(REFRESHES_PER_STEP):
        run.refreshed = (run.refreshed if run.refreshed > 0 else run.entries_used) - 1
        _refresh(m.entries, m.links, run.refreshed, math.nan)


@entry_point
def settle(entries: Records, links: Records, sweeps: int, unknown: float) -> None:
    """Refreshes every entry until none moves, trusting only alternatives that have been tried."""
    for _ in range(sweeps):
        largest = 0.0
        for number in range(len(entries) - 1, -1, -1):
            largest = max(largest, _refresh(entries, links, number, unknown))
        if largest < 1e-12:
            break


@inlined
def _refresh(entries: Records, links: Records, number: int, unknown: float) -> float:
    """Gives how far the value moved, for its size.

    Untried alternatives count as 0 if `unknown` is NaN. If not they are left out, and a state with
    nothing tried is worth `unknown`.
    """
    entry = entries[number]
    completion, beyond = entry.fixed_completion, entry.fixed_beyond
    at = entry.first_link
    while at != 0:
        link = links[at]
        clean, further, found = unknown, 0.0, False
        available, following = link.available, link.row
        while available:
            other = entries[following]
            if available & 1 and (other.visits > 0 or math.isnan(unknown)):
                own = other.during + other.completion
                if not found or own + other.beyond > clean + further:
                    clean, further, found = own, other.beyond, True
            available, following = available >> 1, following + 1
        completion += 0.0 if link.is_beyond else link.discount * clean
        beyond += link.discount * (further + (clean if link.is_beyond else 0.0))
        at = link.next
    moved = abs(completion - entry.completion) + abs(beyond - entry.beyond)
    entry.completion, entry.beyond = completion, beyond
    return float(moved / (abs(completion) + abs(beyond) + 1e-300))


@kernel
def _link_to(m: State, entry: Record, future: Future, is_beyond: bool) -> int:
    run, at, count = m.run[0], entry.first_link, 0
    while at != 0:
        link = m.links[at]
        is_same = link.row == future.row and link.available == future.available
        if is_same and link.is_beyond == is_beyond:
            return int(at)
        at, count = link.next, count + 1
    if count == MAX_LINKS or run.links_used == len(m.links):
        return NONE
    link = m.links[run.links_used]
    link.row, link.available, link.is_beyond = future.row, future.available, is_beyond
    link.next, entry.first_link = entry.first_link, run.links_used
    run.links_used += 1
    return int(entry.first_link)
