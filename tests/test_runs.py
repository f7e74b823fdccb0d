"""Run folders and the command line."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from worlds import Line, Steady, cli, corridor, play, train, wait_until

import hierarq
from hierarq import Agent, HierarqError
from hierarq.runtime.runs.events import EVENTS

TAXI = str(files("hierarq.examples") / "taxi_maxq.hq")
HIERARQ = [sys.executable, "-m", "hierarq"]
STORED = Path(__file__).with_name("stored")
WORLD = corridor(6, limit=20)


@pytest.fixture
def run(tmp_path):
    train("option Root:\n  until obs == 5", WORLD, 500, out=tmp_path / "a run")
    return tmp_path / "a run"


@pytest.mark.parametrize(
    "learner", ["table", "dqn(net_arch=[8])", "ppo(n_steps=16)", "sac(net_arch=[8])"]
)
def test_a_saved_agent_acts_as_it_did(learner, tmp_path):
    spec = f'env "Taxi-v4"\noption Root:\n  limit 30\n  reward env_reward\n  learn {learner}'
    agent = train(spec, steps=1200, settings={"env.is_rainy": True})
    agent.save(tmp_path / "run")
    loaded = Agent.load((tmp_path / "run").rename(tmp_path / "moved"))
    assert loaded.evaluate(8) == agent.evaluate(8)
    assert loaded.metrics == agent.metrics
    assert [agent.reset() or agent.act(x) for x in range(500)] == [
        loaded.reset() or loaded.act(x) for x in range(500)
    ]


def test_a_run_is_the_spec_json_and_safetensors(run):
    names = {"spec.hq", "run.json", "metrics.json", "learned.safetensors", EVENTS}
    names |= {"best.safetensors", "checkpoint"}
    assert {each.name for each in run.iterdir()} == names
    stored = json.loads((run / "run.json").read_text())
    assert (stored["format"], stored["settings"]["Root.method"]) == (3, "smdp")
    assert {"python", "gymnasium", "numba"} <= set(stored["versions"])


def test_an_agent_of_ones_own_environment_acts_without_it_and_is_scored_with_it(run):
    assert play(Agent.load(run), WORLD) == [1] * 5
    assert Agent.load(run, env=WORLD).evaluate(1).mean_return == -5
    with pytest.raises(HierarqError, match="pass it again as `env=`"):
        Agent.load(run).evaluate(1)


def test_a_run_is_never_overwritten(run):
    before = {each: each.read_bytes() for each in run.rglob("*.*")}
    with pytest.raises(HierarqError, match="already exists"):
        train("option Root:\n  until obs == 1", WORLD, 10, out=run)
    assert {each: each.read_bytes() for each in run.rglob("*.*")} == before


def test_settings_may_come_from_numpy_and_must_be_storable(tmp_path):
    spec = "option Root:\n  reward 1"
    train(spec, WORLD, np.int64(10), np.int32(2), exploration=np.float32(0.5), out=tmp_path)
    assert Agent.load(tmp_path).hierarchy.settings.seed == 2
    with pytest.raises(HierarqError, match="must be made of"):
        train(spec, WORLD, 10, settings={"env.thing": object()})


def test_a_run_that_fails_leaves_no_folder(tmp_path):
    with pytest.raises(HierarqError, match="division by zero"):
        train("option Root:\n  reward 1 // obs", WORLD, 100, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("learned.safetensors", lambda data: data[:-9], "damaged"),
        ("learned.safetensors", lambda data: data[:-1] + b"!", "checksum"),
        ("metrics.json", lambda _: b"[]", "damaged"),
        ("run.json", lambda data: data.replace(b'"format": 3', b'"format": 9'), "newer hierarq"),
        ("spec.hq", lambda data: data + b"  sees obs // 2\n", "has been edited"),
    ],
)
def test_a_damaged_run_is_refused(run, name, change, cause):
    (run / name).write_bytes(change((run / name).read_bytes()))
    with pytest.raises(HierarqError, match=cause):
        Agent.load(run)


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda each: each.name)
def test_a_stored_run_acts_as_it_did(folder):
    """`actions.json` holds what the release that wrote the run did in its first episodes."""
    agent = Agent.load(folder)
    env = gymnasium.make(agent.hierarchy.env.name)
    for seed, expected in enumerate(json.loads((folder / "actions.json").read_text())):
        obs, _ = env.reset(seed=seed)
        agent.reset()
        for action in expected:
            assert agent.act(obs) == pytest.approx(np.array(action), abs=1e-4)
            obs = env.step(action)[0]
    assert agent.metrics.steps == agent.hierarchy.settings.steps


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/checkpoint")), ids=lambda x: x.parent.name)
def test_a_stored_checkpoint_resumes(folder, tmp_path):
    shutil.copytree(folder.parent, tmp_path / "run")
    steps = Agent.load(tmp_path / "run").metrics.steps + 20
    agent = hierarq.train(None, steps, out=tmp_path / "run", resume=True, progress=False)
    assert agent.metrics.steps == steps


def test_a_link_cannot_lead_out_of_a_run(run):
    (run / "spec.hq").rename(run.parent / "elsewhere.hq")
    (run / "spec.hq").symlink_to(run.parent / "elsewhere.hq")
    with pytest.raises(HierarqError, match="leads out of its run"):
        Agent.load(run)


@pytest.mark.parametrize("module", ["theirs", "run.theirs"])
@pytest.mark.parametrize("line", ['env "{}:World"', "learn"])
def test_code_in_a_runs_folder_is_never_imported(module, line, tmp_path, monkeypatch):
    run = tmp_path / "run"
    train('env "Taxi-v4"\noption Root:\n  reward 1', steps=5, out=run)
    (run / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    stored = json.loads((run / "run.json").read_text())
    if line == "learn":
        stored["settings"]["Root.learn"] = f"{module}:Learner"
    else:
        (run / "spec.hq").write_text(text := f"{line.format(module)}\noption Root:\n  reward 1\n")
        stored["spec_sha256"] = hashlib.sha256(text.encode()).hexdigest()
    (run / "run.json").write_text(json.dumps(stored))
    monkeypatch.syspath_prepend(run if module == "theirs" else tmp_path)
    with pytest.raises(HierarqError, match="never imported"):
        Agent.load(run).evaluate(1)
    assert not (tmp_path / "ran").exists()


def test_tensorboard_reads_each_nodes_figures(tmp_path):
    spec = "machine Root:\n  do Go\noption Go:\n  until obs == 5\n  learn dqn(net_arch=[8])"
    agent = train(spec, WORLD, 600, learning_starts=400, out=tmp_path)
    events = EventAccumulator(str(tmp_path)).Reload()
    assert {"run/mean_return", "Go/success_rate", "Go/loss"} <= set(events.Tags()["scalars"])
    assert [(each.step, each.value) for each in events.Scalars("Go/calls")] == [
        (point.steps, point.nodes["Go"]["calls"]) for point in agent.metrics.curve
    ]
    assert (
        sum(point.nodes["Root"]["calls"] for point in agent.metrics.curve)
        == agent.metrics.curve[-1].episodes
    )


@pytest.mark.parametrize("spoiled", ["answers", "weights"])
def test_the_last_good_checkpoint_stays_when_a_network_diverges(spoiled, tmp_path):
    class Doomed(Steady):
        steps = 0

        def learn(self, steps):
            self.steps = steps
            self.control = np.nan if steps > 450 and spoiled == "answers" else 0.5

        def weights(self):
            return {"control": np.array(np.nan if self.steps > 450 else self.control)}

    with pytest.raises(HierarqError, match=r"(?s)`Root` has diverged.* checkpoint from step 416"):
        train("option Root:\n  reward 1", Line, 1000, out=tmp_path, learn=Doomed)
    agent = Agent.load(tmp_path)
    assert (agent.metrics.steps, agent.act([0.0])) == (416, 0.5)


def test_check_train_and_eval(tmp_path):
    assert "Navigate  task  table (maxq)  400   row, col, to" in cli("check", TAXI).stdout
    trained = cli("train", TAXI, "--steps", 20000, "--seed", 3, cwd=tmp_path)
    assert "steps/s" in trained.stderr
    assert trained.stdout.splitlines()[-1].split()[::2][:2] == ["Navigate", "100%"]
    result = json.loads(cli("eval", "runs/taxi_maxq", "--json", "--polling", cwd=tmp_path).stdout)
    assert (result["episodes"], result["steps_trained"], result["ended_by_root"]) == (100, 20000, 0)
    assert result["mean_return"] == pytest.approx(7.93, abs=0.8)


def test_flat_and_set(tmp_path):
    overrides = ["--set", "env.max_episode_steps=5", "--set", "Root.learning_rate=0.5"]
    cli("train", TAXI, "--flat", "--steps", 100, *overrides, "--out", tmp_path)
    agent = Agent.load(tmp_path)
    assert agent.program.learners["Root"].settings.learning_rate == 0.5
    assert (list(agent.hierarchy.nodes), agent.evaluate(2).mean_steps) == (["Root"], 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "missing.hq"], "cannot read missing.hq"),
        (["train", "bad.hq"], "bad.hq:3:3: error: `x` is "),
        (["train", TAXI, "--set", "gama=1"], "did you mean `gamma`"),
        (["train", TAXI, "--set", "Navigat.exploration=1"], "did you mean `Navigate`"),
        (["train", TAXI, "--steps", "-5"], "`steps` must be a whole number"),
        (["eval", "."], "is not a run"),
    ],
)
def test_a_mistake_exits_with_its_cause_and_no_traceback(arguments, cause, tmp_path):
    bad = 'env "Taxi-v4"\nobserve:\n  x: 0..0 = obs\noption Root:\n  reward 1'
    (tmp_path / "bad.hq").write_text(bad)
    result = cli(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_ctrl_c_saves_what_was_learned(tmp_path):
    command = [*HIERARQ, "train", TAXI, "--steps", str(10**12), "--out", str(tmp_path)]
    command += ["--set", "checkpoint_seconds=0.5"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "run.json").exists)
        wait_until(
            lambda: json.loads((tmp_path / "metrics.json").read_text())["curve"][-1]["steps"]
        )
        assert "another process" in cli("train", tmp_path, "--resume").stderr
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert 0 < Agent.load(tmp_path).metrics.steps < 10**12
