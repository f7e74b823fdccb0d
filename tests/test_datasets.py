"""Experience as Minari datasets."""

import json

import gymnasium
import minari
import numpy as np
import pytest
from factored import bare
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit
from minari.data_collector import EpisodeBuffer

import hierarq


def induce(spec, method="visa", steps=None, **options):
    return hierarq.induce(spec, method, steps, progress=False, **options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets") / "coffee-v0"
    return folder, induce(bare("coffee"), steps=1_500, save_data=folder)


def test_saved_experience_gives_the_same_spec_with_no_step_taken(saved, monkeypatch):
    folder, first = saved
    monkeypatch.chdir(folder.parent)
    again = induce(bare("coffee"), steps=0, data=folder.name)
    assert (again.text.partition("\n# A step")[2], again.env_steps) == (
        first.text.partition("\n# A step")[2],
        0,
    )
    np.testing.assert_equal(again.model.experience.rewards, first.model.experience.rewards)


def test_minari_opens_it_by_its_id(saved, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(saved[0].parent))
    assert minari.load_dataset("coffee-v0").total_steps == 1_500


class Telling(gymnasium.Env):
    """Tells its count in `info`, but not at a reset."""

    observation_space, action_space = Discrete(2), Discrete(2)

    def reset(self, **_):
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += int(action)
        return int(action), 0.0, False, False, {"count": self.count}


def test_info_comes_back_as_it_was_and_is_kept_though_nothing_is_found(tmp_path):
    spec = 'observe:\n    last = obs\n    count: -1..5 = info.get("count", -1)\n'
    states = []
    for options in ({"steps": 60, "save_data": tmp_path}, {"steps": 0, "data": tmp_path}):
        with pytest.raises(hierarq.NothingFound) as raised:
            induce(spec, "himat", env=lambda: TimeLimit(Telling(), 5), **options)
        experience = raised.value.findings.model.experience
        states.append([experience.before(1), experience.after(1)])
    np.testing.assert_equal(*states)
    assert states[0][0][0] == -1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("actions", [[0, 1, 0, 3], [2, 0, 1, 0, 3]])
def test_himat_follows_the_trajectory_that_it_is_given(actions, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gymnasium.make("hierarq.examples:Coffee-v0", success=1)
    first, _ = env.reset(seed=1)
    seen, rewards, ends, *_ = map(list, zip(*map(env.step, actions), strict=True))
    observations = {key: [each[key] for each in (first, *seen)] for key in first}
    episode = EpisodeBuffer(
        None, None, None, observations, actions, rewards, ends, [False] * len(ends)
    )
    minari.create_dataset_from_buffers("shown-v0", [episode], env)
    induced = induce(bare("coffee"), "himat", 3_000, data="shown-v0")
    assert ("GetUmbrella" in induced.hierarchy.nodes) == (actions[0] == 2)
    assert f"at step {len(actions)} of {len(actions)}." in " ".join(
        induced.text.replace("#", "").split()
    )


def test_bad_datasets_are_refused_by_name(saved, tmp_path):
    folder = saved[0]
    with pytest.raises(hierarq.HierarqError, match="is from another environment"):
        induce(bare("taxi"), data=folder)
    with pytest.raises(hierarq.HierarqError, match="already exists"):
        induce(bare("coffee"), save_data=folder)
    with pytest.raises(hierarq.HierarqError, match="neither a Minari dataset's folder"):
        induce(bare("coffee"), data=tmp_path)

    metadata = json.loads((folder / "data/metadata.json").read_text())
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    (tmp_path / "main_data.hdf5").write_text("damaged")
    with pytest.raises(hierarq.HierarqError, match="cannot read the dataset"):
        induce(bare("coffee"), data=tmp_path)
    del metadata["action_space"]
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    with pytest.raises(hierarq.HierarqError, match="does not give its spaces"):
        induce(bare("coffee"), data=tmp_path)
