"""Gets pictures from an environment, or says in one line why it cannot."""

import os
import re
import subprocess
import sys
import warnings
from contextlib import closing, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hierarq.grammar.diagnostics import HierarqError
from hierarq.runtime.environments.making import Env, recipe_for
from hierarq.runtime.inspection.subject import Subject

MODES = ("rgb_array", "ansi")
NO_OPENGL = (
    "MuJoCo found no OpenGL to draw with. To get frames, install EGL or OSMesa: on Debian, "
    "`apt install libegl1 libgl1-mesa-dri`."
)
# A back end that fails may take its process down, so each is tried in a process of its own.
OPENGL_PROBE = (
    "import mujoco; context = mujoco.GLContext(8, 8); context.make_current(); "
    "mujoco.MjrContext(mujoco.MjModel.from_xml_string('<mujoco/>'), 150); context.free()"
)
COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Camera:
    """`problem` is None if it works."""

    def __init__(self, subject: Subject, is_wanted: bool = True) -> None:
        self._subject = subject
        if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # Or pygame complains.
                os.environ.setdefault(name, "dummy")
        self.problem: str | None = "This environment has no render mode that gives frames."
        with closing(recipe_for(subject.program.hierarchy, subject.factory)()) as env:
            self.is_slow = bool(_simulators(env))
            own = env.render_mode
            modes = [own] if own in MODES else [x for x in MODES if x in _modes_of(env)]
            self.rate = float(env.metadata.get("render_fps") or 30)
        if not is_wanted:
            self.problem, modes = "This report was made without frames.", []
        if modes and self.is_slow and not _opengl():
            self.problem, modes = NO_OPENGL, []
        for self._mode in modes:
            try:
                with closing(self.make()) as env:
                    env.reset(seed=0)
                    self.shoot(env)
            except Exception as error:
                cause = str(error).partition("\n")[0].rstrip(".")
                self.problem = f"The environment could not draw itself: {cause}."
            else:
                self.problem = None
                break

    def make(self) -> Env:
        hierarchy, factory = self._subject.program.hierarchy, self._subject.factory
        env = None
        if factory is None:
            with suppress(HierarqError):  # Not every class takes the argument.
                env = recipe_for(hierarchy.with_settings({"env.render_mode": self._mode}))()
        env = env or recipe_for(hierarchy, factory)()
        for each in (env.unwrapped, *_simulators(env)):
            each.render_mode = self._mode
        for inner in (each for each in _simulators(env) if each is not env.unwrapped):
            _look_from_above(inner)
        return env

    def shoot(self, env: Env) -> Image.Image:
        with warnings.catch_warnings(action="ignore"):
            frame: Any = env.render()
        if self._mode == "ansi":
            return _written(frame if isinstance(frame, str) else frame.getvalue())
        if frame is None:
            raise ValueError('make it with `render_mode="rgb_array"`')
        return Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib brings a fixed-width font, so the machine needs none."""
    package = find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).with_name("mpl-data") / "fonts/ttf/DejaVuSansMono.ttf"
    return ImageFont.truetype(path, size)


def _written(text: str) -> Image.Image:
    lines, face = COLOURS.sub("", text).rstrip("\n").split("\n"), font(18)
    width, height = round(face.getlength("M")) * max(map(len, lines)), 20 * len(lines)
    image = Image.new("RGB", (width + 24, height + 24), "#11161d")
    for at, line in enumerate(lines):
        ImageDraw.Draw(image).text((12, 12 + 20 * at), line, "#e6ebf2", face)
    return image


def _modes_of(env: Env) -> list[str]:
    return list(env.metadata.get("render_modes") or ())


def _simulators(env: Env) -> list[Any]:
    """MuJoCo's. A maze holds one in an attribute."""
    parts = [env.unwrapped, *vars(env.unwrapped).values()]
    return [x for x in parts if isinstance(x, gymnasium.Env) and hasattr(x, "mujoco_renderer")]


def _look_from_above(simulator: Any) -> None:
    """A body's own camera is set for open ground, and in a maze it often shows only a wall."""
    renderer, reach = simulator.mujoco_renderer, np.abs(simulator.model.geom_pos[:, :2]).max()
    view = {"distance": 2.6 * reach, "elevation": -75.0, "azimuth": 90.0, "lookat": np.zeros(3)}
    renderer.default_cam_config, renderer.camera_id = view, -1


@cache
def _opengl() -> bool:
    """Picks MuJoCo's back end, unless the user has."""
    chosen = os.environ.get("MUJOCO_GL")
    for backend in [chosen] if chosen else ["egl", "osmesa", "glfw"]:
        command, variables = (
            [sys.executable, "-c", OPENGL_PROBE],
            {**os.environ, "MUJOCO_GL": backend},
        )
        if subprocess.run(command, env=variables, capture_output=True, check=False).returncode == 0:
            os.environ["MUJOCO_GL"] = backend
            return True
    return False
