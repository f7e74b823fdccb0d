"""Sweeps, a Ray cluster on this machine, a compiled model, and devices."""

import os
import secrets
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import psutil
import pytest
import torch
from optimum import Optimum
from worlds import cli, corridor, train

import hierarq
from hierarq import Agent, HierarqError, shipped
from hierarq.runtime.environments import modelled

WALK = "option Root:\n  until obs == 5"
TAXI = shipped.examples()["taxi_maxq"]


def dying_once(mark):
    """Taxi, which kills the first process that takes 50 steps in it, and notes where it runs."""

    class Dying(gymnasium.Wrapper):
        count = 0

        def step(self, action):
            self.count += 1
            if self.count == 50:
                if "ray" in sys.modules and sys.modules["ray"].is_initialized():
                    node = sys.modules["ray"].get_runtime_context().get_node_id()
                    mark.with_name(f"node-{node}").touch()
                if not mark.exists():
                    mark.touch()
                    os.kill(os.getpid(), 9)
            return super().step(action)

    return lambda: Dying(gymnasium.make("Taxi-v4"))


def test_a_sweep_replaces_a_lost_worker_and_skips_what_is_finished(tmp_path):
    taxi, out, grid = hierarq.load(TAXI), tmp_path / "sweep", {"exploration": [0.1, 0.5]}
    options = {"steps": 300, "progress": False, "env": dying_once(tmp_path / "died")}
    first = hierarq.sweep(taxi, out, [7], grid, **options)
    assert first.trained == [out / "exploration=0.1/seed-7", out / "exploration=0.5/seed-7"]
    assert (tmp_path / "died").exists()
    assert hierarq.sweep(taxi, out, [7], grid, **options).skipped == first.trained
    assert [len(each.runs) for each in hierarq.compare(out).groups] == [1, 1]
    with pytest.raises(HierarqError, match="has changed"):
        hierarq.sweep(taxi, out, [7], grid, flat=True, **options)


def test_a_swept_run_is_the_one_that_train_gives_and_a_failure_spares_the_rest(tmp_path):
    spec = 'env "Taxi-v4"\noption Root:\n  reward 1 // (info["prob"] > 0.5)'
    (tmp_path / "a.hq").write_text(spec)
    arguments = ["--seeds", "3", "--steps", 200, "--grid", "env.is_rainy=false,true"]
    done = cli("sweep", "a.hq", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout[:24]) == (1, "Trained 1 run, 1 failed.")
    assert "division by zero" in done.stderr
    swept = Agent.load(tmp_path / "runs/a-sweep/env.is_rainy=false/seed-3")
    assert (
        swept.learned.tables["keys"].tolist()
        == train(spec, None, 200, 3).learned.tables["keys"].tolist()
    )


@pytest.fixture
def cluster(monkeypatch):
    """Two nodes on loopback. Ray would take 127.0.0.1 to mean the machine's outside address."""
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    ray, nodes = pytest.importorskip("ray"), []
    with socket.socket() as probe:
        probe.bind(("127.0.0.2", 0))
        port = probe.getsockname()[1]
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
    start += ["--num-cpus=1", "--object-store-memory=80000000"]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}"]
        try:
            for number, role in enumerate((head, [f"--address=127.0.0.2:{port}"]), start=2):
                command = [*start, f"--node-ip-address=127.0.0.{number}", *role]
                nodes.append(psutil.Popen(command, stdout=subprocess.PIPE))
                assert any(b"runtime started" in line for line in nodes[-1].stdout)
            yield f"127.0.0.2:{port}"
        finally:
            ray.shutdown()
            for process in [x for node in nodes for x in (*node.children(recursive=True), node)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def test_a_cluster_runs_simulators_and_sweeps_and_survives_a_lost_worker(cluster, tmp_path):
    taxi, options = hierarq.load(TAXI), {"progress": False, "n_envs": 4}
    here, there = (hierarq.train(taxi, 400, ray=each, **options) for each in (None, cluster))
    assert here.learned.tables["during"].tolist() == there.learned.tables["during"].tolist()

    agent = hierarq.train(taxi, 800, env=dying_once(tmp_path / "died"), ray=cluster, **options)
    assert agent.metrics.steps == 800
    assert len(list(tmp_path.glob("node-*"))) == 2

    options = {
        "steps": 300,
        "ray": cluster,
        "progress": False,
        "env": dying_once(tmp_path / "again"),
    }
    done = hierarq.sweep(taxi, tmp_path / "sweep", [0, 1], **options)
    assert [Agent.load(each).metrics.steps for each in done.trained] == [300, 300]
    assert {"died", "again"} <= {each.name for each in tmp_path.iterdir()}
    assert hierarq.sweep(taxi, tmp_path / "sweep", [0, 1], **options).skipped == done.trained


def test_a_cluster_that_is_not_there_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(HierarqError, match="no Ray cluster answers"):
            train(WALK, corridor(6), 10, ray="{}:{}".format(*unheard.getsockname()))


@pytest.fixture
def real_steps(monkeypatch):
    """Counts the steps of Gymnasium's taxi."""
    monkeypatch.setattr(modelled, "WORTH_CHECKING", 0)
    kind, taken = type(gymnasium.make("Taxi-v4").unwrapped), []
    step = kind.step
    monkeypatch.setattr(kind, "step", lambda env, action: taken.append(1) or step(env, action))
    return taken


def test_a_model_stands_in_for_the_simulator_and_teaches_the_same(real_steps):
    agent = hierarq.train(
        hierarq.load(TAXI), 100_003, progress=False, settings={"env.is_rainy": True}
    )
    assert len(real_steps) < 30_000
    assert agent.metrics.steps == 100_003
    assert agent.metrics.nodes["Root"].mean_steps == pytest.approx(17.7, abs=1.5)
    assert np.mean(list(Optimum("Taxi-v4", is_rainy=True).losses(agent, 1))) < 0.3


def test_a_model_that_step_does_not_follow_is_not_used(real_steps):
    hierarq.train(
        hierarq.load(TAXI), 40_000, progress=False, settings={"env.fickle_passenger": True}
    )
    assert len(real_steps) > 40_000


def test_a_model_keeps_the_time_limit(monkeypatch):
    monkeypatch.setattr(modelled, "WORTH_CHECKING", 0)
    spec = (
        'env "FrozenLake-v1" (max_episode_steps=7)\nactions: left\nmachine Root:\n  loop: do left'
    )
    real, played = (
        train(spec, None, 30_000, use_model=x).metrics.nodes["Root"] for x in (False, True)
    )
    assert played != real
    assert played.mean_steps == pytest.approx(real.mean_steps, abs=0.15)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_is_refused_where_there_is_none():
    with pytest.raises(HierarqError, match="cannot use `cuda`"):
        train(WALK, corridor(6), 10, device="cuda")


def test_a_seed_repeats_with_threads_and_leaves_torch_as_it_was():
    spec = f"{WALK}\n  learn dqn(net_arch=[256, 256], batch_size=256, learning_starts=10)"
    before = torch.get_num_threads(), torch.backends.mkldnn.matmul.fp32_precision
    first, second = (
        train(spec, corridor(6), 40, threads=2).learned.networks[0].weights() for _ in "ab"
    )
    assert all((first[each] == second[each]).all() for each in first)
    assert (torch.get_num_threads(), torch.backends.mkldnn.matmul.fp32_precision) == before
