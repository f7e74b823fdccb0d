"""`check --audit`."""

import re
from importlib.resources import files

import pytest
from factored import KeyDoor

import hierarq

TAXI = (files("hierarq.examples") / "taxi_maxq.hq").read_text()
WRITTEN = """
machine Root:
    do Fetch
    do Unlock
    do Leave

option Fetch:
    until has_key
    sees row, col

option Unlock:
    when has_key
    until door_open
    sees row, col

option Leave:
    when door_open
    until row == 4 and col == 6
    sees row, col
"""


def left_out(text, steps, **options):
    audited = hierarq.audit(hierarq.parse(text, **options), steps, progress=False)
    return {re.match(r"`(\w+)` does not see `(\w+)`", x.message).groups() for x in audited.unsafe}


def test_dietterichs_abstractions_are_safe():
    assert left_out(TAXI, 12_000) == set()


def test_each_missing_variable_is_named_with_its_node():
    text = TAXI.replace("sees row, col\n", "sees row\n").replace("col, destination", "col, 0")
    assert left_out(text, 12_000) == {("Navigate", "col"), ("Put", "destination")}


def test_what_the_reward_depends_on_must_be_read_somewhere():
    text = TAXI[: TAXI.index("task Root")] + (
        "task Root:\n    sees passenger\n    choose Get, Put(?)\n"
        "option Get:\n    until passenger == taxi\n    sees row, col, passenger\n"
        "option Put(to: red..blue):\n    until passenger == to\n    sees row, col, passenger\n"
    )
    assert left_out(text, 12_000) == {("Root", "destination")}


@pytest.mark.parametrize(
    ("dropped", "expected"),
    [("", set()), ("    when door_open\n", {("Leave", "door_open"), ("Leave", "has_key")})],
)
def test_a_when_clause_makes_a_variable_safe_to_leave_out(dropped, expected):
    text = KeyDoor.spec_text() + WRITTEN.replace(dropped, "")
    assert left_out(text, 10_000, env=KeyDoor.make) == expected


def test_an_induced_spec_passes():
    induced = hierarq.induce(TAXI, steps=12_000, progress=False)
    assert left_out(induced.text, 12_000) == set()
