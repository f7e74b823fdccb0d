"""The report, in a real browser, and clips."""

import json
import shutil
from contextlib import contextmanager

import av
import gymnasium
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from test_pixels import Glimpse
from worlds import cli, corridor, train

import hierarq
from hierarq import HierarqError


@pytest.fixture(scope="module")
def browser():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def report(browser, tmp_path):
    @contextmanager
    def opened(agent=None, **options):
        if agent:
            hierarq.inspect(agent, tmp_path / "report.html", progress=False, **options)
        page, complaints = (
            browser.new_page(offline=True, viewport={"width": 1300, "height": 950}),
            [],
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, complaints.append)
        page.on("request", lambda x: x.url.startswith(("data:", "file:")) or complaints.append(x))
        page.goto((tmp_path / "report.html").as_uri())
        yield page
        page.close()
        assert not complaints

    return opened


def words(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_top_and_the_nodes_give_evals_numbers(taxi, report):
    scored = taxi.evaluate(40)
    with report(taxi, episodes=40) as page:
        assert float(page.inner_text("#mean-return")) == pytest.approx(scored.mean_return, abs=1e-3)
        assert page.inner_text("#weakness") == "No node failed in these episodes."
        for number, (name, node) in enumerate(scored.nodes.items()):
            page.click(f"#graph .node-{number}")
            assert page.inner_text("#node h2") == name
            assert f"task {name}" in page.inner_text("#node .source")
            assert page.inner_text("#outcomes small") == f"{node.calls} calls"
            assert page.inner_text("#durations small") == f"{node.mean_steps:.1f} steps on average"
            assert page.locator("#mean_steps polyline").count()


def test_one_scrubber_moves_everything_to_the_agents_own_numbers(taxi, report):
    with report(taxi, episodes=10) as page:
        page.click("#episodes button >> nth=1")
        trace = hierarq.trace(
            taxi, int(page.inner_text("#episodes [aria-selected=true]").split()[1])
        )
        frames = set()
        for step, moment in enumerate(trace[:-1]):
            why = trace.explain(step)
            assert page.input_value("#scrubber") == str(step)
            assert page.inner_text("#path").split(" \u203a ") == [*moment.stack, moment.action]
            assert words(page, "#variables td:last-child") == list(moment.variables.values())
            assert page.get_attribute("#source .active", "data-line") == str(moment.lines[-1])
            assert page.locator("#live .node.running").count() == len(moment.stack) + 1
            shown = [float(each) for each in words(page, "#why .offer.taken .value")]
            assert shown == pytest.approx([each.taken.value for each in why.decisions], rel=1e-3)
            parts = [float(each) for each in words(page, "#why .offer.taken .part b")]
            assert parts == pytest.approx(
                [x for each in why.decisions for _, x in each.taken.parts], rel=1e-3
            )
            hindered = [x for each in why.decisions for x in each.offers if x.hindrance]
            assert words(page, "#why .hindered .reason") == [
                f"{x.hindrance.replace('`', '')} · line {x.line}" for x in hindered
            ]
            frames.add(page.get_attribute("#frame", "src"))
            page.keyboard.press("ArrowRight")
        assert len(frames) == len(trace) - 1

        for key, step in (("Home", 0), ("]", trace.stops("Put")[0]), ("End", len(trace) - 1)):
            page.keyboard.press(key)
            assert page.input_value("#scrubber") == str(step)
        page.click("#timeline", position={"x": 1, "y": 5})
        assert page.input_value("#scrubber") == "0"
        page.locator("#scrubber").fill(str(len(trace) - 3))
        assert page.inner_text("#clock").startswith(f"step {len(trace) - 3} of")
        page.click("#play")
        page.wait_for_selector(f"#clock:has-text('step {len(trace) - 1} of')")


def test_maps_hold_the_leafs_values_and_actions(taxi, report):
    with report(taxi, episodes=60) as page:
        page.select_option("[aria-label=call]", label="Navigate(green)")
        assert "col 0, row 0: -8" in words(page, "#value-map title")
        assert "col 3, row 0: east" in words(page, "#choice-map title")
        assert page.locator("#passage-map .end").count()
        page.select_option("[aria-label=up]", label="passenger")
        assert any(
            each.startswith("col 1, passenger taxi") for each in words(page, "#value-map title")
        )
        assert set(words(page, "#inputs code")) == {"row", "col", "to"}


def test_a_failing_agent_with_no_frames_and_a_hostile_spec(report, tmp_path):
    hostile = "</script><img src=x onerror=alert(1)><!-- {{ 7 * 7 }} &lt;"
    spec = f"""
        observe:
            place = obs
            noise = info.get("{hostile}", 0)
        # {hostile}
        machine Root:
            do constructor
        option constructor:
            until place == 9 or info.get("{hostile}", 0) > 0
            limit 5
            sees place, noise
    """
    agent = train(spec, corridor(10, starts=(0, 6)), 2_000, out=tmp_path / "<b>run")
    with report(agent, episodes=20) as page:
        failed = agent.evaluate(20).nodes["constructor"].timed_out
        assert f"constructor fails most: in {failed} of its 20 calls" in page.inner_text(
            "#weakness"
        )
        assert page.inner_text("h1") == "<b>run"
        assert page.inner_text("#source").count(hostile) == 3
        assert hostile in page.inner_text("#outcomes")
        assert page.locator("img").count() == 0
        assert "no render mode" in page.inner_text("#no-frames")
        assert page.locator("#screen polyline").count() == 2
        page.click("#episodes button:has-text('failed in constructor')")
        page.keyboard.press("f")
        assert words(page, "#why .ending")[0] == "constructor timed out: limit 5"
        page.fill("#search", "roo")
        assert "do constructor" in words(page, "#flow text")


def test_saliency_falls_on_what_decides(report):
    agent = train("option Root:\n  reward env_reward\n  learn dqn", Glimpse, 300)
    with report(agent, episodes=6) as page:
        assert page.locator("#why .glow").count() == 1
        assert page.locator("#node .glow").count() == 6
        assert words(page, "#inputs code") == ["the image"]


def test_an_induced_spec_shows_its_causes(report):
    induced = hierarq.induce("examples/bare/taxi.hq", progress=False)
    with report(
        hierarq.train(induced.hierarchy, 500, progress=False), episodes=1, frames=False
    ) as page:
        edges = sum(map(len, induced.causal_graph.values())) + len(induced.model.reward_parents)
        assert page.locator("#causal-graph .edge").count() == edges
        exits = [each for name in ("reward", "passenger") for each in induced.model.exits(name)]
        assert words(page, "#exits td:nth-child(4)") == [each.context for each in exits]


def test_without_opengl_there_are_plots_and_a_line_on_what_to_install(report, tmp_path):
    spec = 'env "InvertedPendulum-v5"\noption Root:\n  reward env_reward\n  learn "worlds:Steady"'
    train(spec, out=tmp_path / "run")
    result = cli(
        "inspect",
        "run",
        "--episodes",
        2,
        cwd=tmp_path,
        MUJOCO_GL="glx",
        DISPLAY="",
        PYTHONPATH=__file__.rpartition("/")[0],
    )
    assert result.returncode == 0, result.stderr
    with report() as page:
        assert "install EGL or OSMesa" in page.inner_text("#no-frames")
        assert page.locator("#screen polyline").count() == 5


def test_it_replaces_its_own_page_and_nothing_else(taxi, tmp_path):
    options = {"episodes": 1, "frames": False, "progress": False}
    for _ in range(2):
        hierarq.inspect(taxi, tmp_path / "report.html", **options)
    (mine := tmp_path / "mine.html").write_text("mine")
    with pytest.raises(HierarqError, match="already exists"):
        hierarq.inspect(taxi, mine, **options)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("learned.safetensors", "x"),
        ("metrics.json", json.dumps({"curve": [], "nodes": {}})),
        ("run.json", "["),
    ],
)
def test_a_damaged_run_is_a_clear_error(taxi, tmp_path, name, contents):
    (shutil.copytree(taxi.run, tmp_path / "run") / name).write_text(contents)
    with pytest.raises(HierarqError, match="is damaged"):
        hierarq.inspect(tmp_path / "run", tmp_path / "report.html")
    assert not (tmp_path / "report.html").exists()


class Greys(gymnasium.Wrapper):
    """Each state is a shade of grey."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(self):
        super().__init__(corridor(5)())

    def render(self):
        return np.full((61, 61, 3), 50 * self.unwrapped.state, np.uint8)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.gif"])
def test_a_clip_shows_each_step_under_a_caption(tmp_path, name):
    agent = train("actions: a, b\nmachine Root:\n  until obs == 3\n  loop: do b", Greys)
    hierarq.film(agent, tmp_path / name, progress=False)
    with av.open(tmp_path / name) as clip:
        frames = [np.asarray(each.to_image().convert("L")) for each in clip.decode(video=0)]
    assert [int(each[50, 240]) for each in frames[:4]] == pytest.approx([0, 50, 100, 150], abs=4)
    assert all(each[-70:].max() > 200 for each in frames)
    assert name.endswith("mp4") or Image.open(tmp_path / name).is_animated
