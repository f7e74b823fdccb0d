"""Picks episodes to replay, good and bad, and plays them again with a camera."""

from collections.abc import Callable
from contextlib import closing
from hashlib import sha256
from math import ceil
from typing import Any

import numpy as np
from PIL import Image

from hierarq.compiler.vocabulary import clipped
from hierarq.runtime.environments.making import Env
from hierarq.runtime.inspection.appraisal import saliency
from hierarq.runtime.inspection.camera import Camera
from hierarq.runtime.inspection.decisions import Decision, decisions_of
from hierarq.runtime.inspection.explanation import ranked, variables_in
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.recording import Recording, Visit
from hierarq.runtime.inspection.situations import Situations, read
from hierarq.runtime.inspection.subject import Subject
from hierarq.runtime.report.census import Played
from hierarq.runtime.report.packing import Strings, data_url, saliency_url, short, shorts

MOST_REPLAYS = 4
MOST_STEPS = 3_000  # Of a longer episode, a page has the end.
FRAME_BYTES = 1_500_000  # for each replay
MOST_FRAMES, MOST_SLOW_FRAMES = 1_000, 60
LARGEST_FRAME = (640, 480)
MOST_SALIENCIES = 300
MOST_SERIES = 12


def pick(episodes: list[Played]) -> dict[Played, str]:
    """The best, the worst, a typical one, and those that fail in other ways."""
    ordered = sorted(episodes, key=lambda each: (each.culprit is not None, -each.total, each.steps))
    picked = {ordered[0]: "best"}
    failures = {each.culprit: each for each in ordered if each.culprit}
    worst = min(reversed(ordered), key=lambda each: each.total)
    candidates = [(worst, "worst" if worst.total < ordered[0].total else "longest")]
    candidates += [(each, "failed") for each in failures.values()][: MOST_REPLAYS - 2]
    for each, label in [*candidates, (ordered[len(ordered) // 2], "typical")]:
        if len(picked) < MOST_REPLAYS:
            picked.setdefault(each, label)
    return picked


class Replays:
    def __init__(self, subject: Subject, camera: Camera, strings: Strings) -> None:
        self.subject, self.camera, self.strings = subject, camera, strings
        self.pictures = Strings()
        self._urls: dict[bytes, str] = {}

    def play(
        self,
        picked: dict[Played, str],
        seed: int,
        max_steps: int,
        observer: Callable[[float], None],
    ) -> list[dict[str, Any]]:
        found, make = {}, None if self.camera.problem else self.camera.make
        with closing(Player(self.subject, seed, max_steps, make)) as player:
            for episode in sorted(picked, key=lambda each: each.number):
                recording, frames = self._filmed(player, episode)
                found[episode] = {"label": picked[episode], **self._packed(recording, frames)}
                observer(len(found) / len(picked))
        return [found[each] for each in picked]

    def _filmed(self, player: Player, episode: Played) -> tuple[Recording, dict[int, Any]]:
        first, frames, stride = max(0, episode.steps - MOST_STEPS), dict[int, Any](), 0

        def watch(env: Env, step: int) -> None:
            nonlocal stride
            if step >= first and (
                not stride or (step - first) % stride == 0 or step == episode.steps
            ):
                url = self._url(self.camera.shoot(env))
                most = min(
                    FRAME_BYTES // len(url),
                    MOST_SLOW_FRAMES if self.camera.is_slow else MOST_FRAMES,
                )
                stride = stride or max(1, ceil((episode.steps - first) / most))
                frames[step] = self.pictures(url)

        return player.play(episode.number, None if self.camera.problem else watch), frames

    def _url(self, image: Image.Image) -> str:
        if (key := sha256(image.tobytes()).digest()) not in self._urls:
            image.thumbnail(LARGEST_FRAME)
            self._urls[key] = data_url(image)
        return self._urls[key]

    def _packed(self, recording: Recording, frames: dict[int, Any]) -> dict[str, Any]:
        subject, text = self.subject, self.strings
        steps = range(max(0, len(recording) - MOST_STEPS), len(recording) + 1)
        calls = {x: at for at, x in enumerate(x for x in recording.calls if x.end >= steps[0])}
        behind, stacks = (
            [each(step) for step in steps] for each in (recording.behind, recording.stack_at)
        )
        visits = {
            x: at for at, x in enumerate(dict.fromkeys(x for each in behind + stacks for x in each))
        }
        decisions, glows = decisions_of(subject, list(visits)), self._saliencies(list(visits))
        variables = [variables_in(subject, recording.tape[step]) for step in steps]
        columns = list(subject.words.columns.items())[:MOST_SERIES]
        series = read(recording.cells[steps[0] :], [term for _, term in columns])
        nodes = {name: at for at, name in enumerate(subject.program.spec.nodes)}
        return {
            "number": recording.number,
            "total": recording.total,
            "culprit": recording.culprit and recording.culprit.title,
            "first": steps[0],
            "last": steps[-1],
            "frames": list(frames.items()),
            "actions": [text(subject.words.action(each)) for each in recording.actions[steps[0] :]],
            "earned": shorts(np.cumsum([0.0, *recording.rewards])[steps[0] :], 9),
            "variables": {
                name: [text(clipped(x[name])) for x in variables] for name in variables[0]
            },
            "series": {name: shorts(series[:, at], 4) for at, (name, _) in enumerate(columns)},
            "calls": [
                [
                    nodes[x.node],
                    text(x.text),
                    x.depth,
                    x.start,
                    x.end,
                    x.outcome,
                    text(x.cause.text),
                    x.is_blamed,
                ]
                for x in calls
            ],
            "decisions": [
                self._decision(decisions[x], calls[x.call], glows.get(x)) for x in visits
            ],
            "behind": [[visits[x] for x in each] for each in behind],
            "stacks": [[visits[x] for x in each] for each in stacks],
        }

    def _decision(self, decision: Decision, call: int, glow: int | None) -> list[Any]:
        text = self.strings
        offers = [
            [
                text(each.text),
                int(each.taken),
                text(each.hindrance),
                each.line,
                short(each.value),
                [x for label, value in each.parts for x in (text(label), short(value))],
                short(each.chance, 4),
                each.tries,
            ]
            for each in ranked(decision.offers)
        ]
        sees = [text(x) for name, value in decision.sees.items() for x in (name, clipped(value))]
        facts = [call, decision.step, decision.line, text(decision.learner), short(decision.value)]
        return [*facts, sees, offers, len(decision.offers) - len(offers), glow]

    def _saliencies(self, visits: list[Visit]) -> dict[Visit, int | None]:
        sites, found = self.subject.program.sites, dict[Visit, int | None]()
        seeing = [x for x in visits if x.offered is not None and sites[x.site][0].sees_image]
        seeing = seeing[:: 1 + len(seeing) // MOST_SALIENCIES]
        for site in dict.fromkeys(each.site for each in seeing):
            own = [each for each in seeing if each.site == site]
            maps = saliency(self.subject, site, Situations.of([each.situation for each in own]))
            found |= {
                x: self.pictures(saliency_url(*each)) for x, each in zip(own, maps, strict=False)
            }
        return found
