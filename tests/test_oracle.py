"""The compiled machine against the reference interpreter, on programs that Hypothesis writes."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import event, given, reject, settings
from hypothesis import strategies as st
from programs import FUZZ, arithmetic, programs, seeded
from reference import Reference, Spins, Undefined
from worlds import Noise, Scripted, compiled, train

from hierarq import SpecError
from hierarq.compiler.bytecode import Chooser
from hierarq.grammar import parser, syntax
from hierarq.runtime.environments.connecting import wiring_of
from hierarq.runtime.environments.exchange import Exchange
from hierarq.runtime.machine.batch import Machine
from hierarq.runtime.machine.state import NOW, Status

LEARNERS = st.lists(st.sampled_from(["table", "table", "dqn", "ppo"]), max_size=5)


def drawing_lots(program):
    sites = program.bytecode.sites
    sites["chooser"][sites["chooser"] != Chooser.WRITTEN] = Chooser.UNIFORM
    return program


def machine_stack(machine, lane):
    m, names = machine.state, machine.program.bytecode.node_names
    frames = m.frames["node"][lane, : m.lanes["top"][lane] + 1]
    return [
        (names[node], tuple(m.locals[lane, depth, : m.nodes["arity"][node]]))
        for depth, node in enumerate(frames)
    ]


@settings(seeded, max_examples=120 * FUZZ)
@given(programs(), st.integers(0, 1000))
def test_machine_agrees_with_reference_step_for_step(text, seed):
    try:
        program = drawing_lots(compiled(text, Noise))
    except SpecError as error:
        assert "outside its domain" in str(error)
        reject()
    seeds = [seed, seed + 1]
    machine = Machine(program, seeds)
    m = machine.state
    references = [Reference(program.hierarchy.spec, each) for each in seeds]
    exchanges = [Exchange(wiring_of(program), m.inputs[n], m.actions[n]) for n in range(2)]
    envs, actions = [Noise(), Noise()], [None, None]

    for tick in range(60):
        problems = []
        for lane, (env, reference) in enumerate(zip(envs, references, strict=True)):
            if is_reset := actions[lane] is None:
                answer = (env.reset(seed=seeds[lane] * 100 + tick)[0], 0.0, False, False, {})
            else:
                answer = env.step(actions[lane])
            exchanges[lane].report(*answer)
            obs, reward, is_over = answer[0].tolist(), answer[1], any(answer[2:4])
            try:
                actions[lane] = (
                    reference.reset(obs) if is_reset else reference.step(obs, reward, is_over)
                )
            except (Spins, Undefined) as problem:
                problems.append(problem)
        if problems:
            event(type(problems[0]).__name__)
            cause = "without ever acting" if isinstance(problems[0], Spins) else "nest more than"
            with pytest.raises(SpecError, match=cause):
                machine.advance()
            return
        machine.advance()
        for lane, reference in enumerate(references):
            is_acting = machine.status[lane] == Status.ACTING
            assert (exchanges[lane].action() if is_acting else None) == actions[lane]
            assert machine_stack(machine, lane) == [
                (frame.node.name.id, frame.arguments) for frame in reference.stack
            ]

    expected = Counter()
    for name, outcome, steps in references[0].ended + references[1].ended:
        expected.update({(name, outcome): 1, (name, "calls"): 1, (name, "steps"): steps})
        event(f"some call {outcome}")
    for tally, name in zip(m.tallies, program.bytecode.node_names, strict=True):
        assert tally.item() == tuple(expected[name, field] for field in tally.dtype.names)


@settings(seeded, max_examples=30 * FUZZ)
@given(programs(), st.sampled_from(["maxq", "smdp", "intra_option", "alisp"]), LEARNERS)
def test_learning_on_any_program_gives_finite_values(text, method, learners):
    small = {"net_arch": [4], "batch_size": 8, "learning_starts": 250, "n_steps": 50, "n_epochs": 1}
    choosers = []
    with suppress(SpecError):
        choosers = list(compiled(text, Noise).learners)
    picks = {f"{node}.learn": name for node, name in zip(choosers, learners, strict=False)}
    try:
        agent = train(text, Noise, steps=300, n_envs=2, method=method, settings=small | picks)
    except SpecError as error:
        causes = ("ever acting", "nest more than", "before it acted", "outside its domain")
        assert any(cause in str(error) for cause in causes)
        return
    assert agent.metrics.steps == 300
    assert all(np.isfinite(array).all() for array in agent.learned.tables.values())


@settings(seeded, max_examples=200 * FUZZ)
@given(arithmetic(), st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([-2.5, 0.0, 0.3, 4.0]))
def test_expressions_mean_what_they_do_in_python(expression, i, j, r):
    """Once from observations, and once from constants, which the compiler folds."""
    node = "\nactions: a\nmachine Root:\n  do a"
    observed = f"observe:\n  i = obs[0]\n  j = obs[1]\n  r = obs[2][0]\n  it = {expression}{node}"
    folded = f"const i = {i}\nconst j = {j}\nconst r = {r}\nobserve:\n  it = {expression}{node}"
    spec = parser.parse(folded)
    expected = None
    with suppress(Undefined):
        expected = Reference(spec).value(spec.all(syntax.Variable)[0].value)

    whole = spaces.Discrete(19, start=-9)
    space = spaces.Tuple([whole, whole, spaces.Box(-9, 9, (1,), np.float64)])
    obs = (i, j, np.array([r]))
    for text in (observed, folded):
        try:
            program = compiled(text, lambda: Scripted(space, [(obs, {})]))
            machine = Machine(program, [0])
            m = machine.state
            Exchange(wiring_of(program), m.inputs[0], m.actions[0]).report(obs, 0, False, False, {})
            machine.advance()
        except SpecError:
            assert expected is None
            continue
        if expected is None:
            # Items of a vector that are never used are never computed.
            assert "[" in expression
            continue
        cell = program.spec.world.variables[-1].cells.item()
        bits = m.memory[0, NOW, cell.value]
        if cell.type.is_real:
            assert bits.view(np.float64) == pytest.approx(expected)
            assert cell.type.low - 1e-9 <= expected <= cell.type.high + 1e-9
        else:
            assert bits == expected
            assert cell.type.low <= expected <= cell.type.high
