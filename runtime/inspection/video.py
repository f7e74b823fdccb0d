"""Writes a clip of an agent's episodes, captioned with the call stack."""

import io
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import accumulate, chain
from math import ceil
from pathlib import Path

from PIL import Image, ImageDraw

from hierarq.grammar.diagnostics import HierarqError, in_words
from hierarq.runtime import files
from hierarq.runtime.environments.making import Env
from hierarq.runtime.inspection.camera import Camera, font
from hierarq.runtime.inspection.explanation import how_it_ended
from hierarq.runtime.inspection.player import Player
from hierarq.runtime.inspection.recording import Recording
from hierarq.runtime.inspection.subject import Subject

CODECS = {".mp4": "h264", ".webm": "libvpx-vp9", ".gif": None, ".webp": None}
OPTIONS = {"webm": {"deadline": "realtime"}}
NARROWEST = 480  # pixels
LINE, CAPTION_LINES = 20, 4
FASTEST = 30  # frames a second
SLOW_RENDERING = 10  # frames a second, where each is costly
LONGEST_ANIMATION = 1_500  # frames; GIF and WebP are put together in memory


def check_path(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in CODECS:
        raise HierarqError(
            f"a clip's name must end in {in_words(list(CODECS), 'or')}, unlike {path}"
        )
    files.check_free(path, overwrite)


def write_video(
    subject: Subject,
    path: Path,
    episodes: Sequence[int],
    seed: int,
    max_steps: int,
    polling: bool,
    overwrite: bool,
    observer: Callable[[int, str], None],
) -> None:
    check_path(path, overwrite)
    camera = Camera(subject)
    if camera.problem:
        raise HierarqError(f"there are no frames for a clip. {camera.problem}")
    subject.machine.state.run["polling"] = polling
    stride = ceil(camera.rate / (SLOW_RENDERING if camera.is_slow else FASTEST))
    rate, codec = Fraction(camera.rate / stride).limit_denominator(100), CODECS[path.suffix.lower()]
    with closing(Player(subject, seed, max_steps, camera.make)) as player:
        frames = chain.from_iterable(
            _captioned(player, camera, each, stride, ceil(rate), partial(observer, done))
            for done, each in enumerate(episodes)
        )
        form = path.suffix.lower()[1:]
        clip = _encoded(frames, form, codec, rate) if codec else _animated(frames, form, rate)
    observer(len(episodes), "")
    files.write(path, clip, overwrite)


def _captioned(
    player: Player,
    camera: Camera,
    number: int,
    stride: int,
    hold: int,
    observer: Callable[[str], None],
) -> Iterator[Image.Image]:
    """Frames wait as PNG until the episode is over, when their captions are known."""
    shots: dict[int, io.BytesIO] = {}
    latest: list[Env] = []

    def watch(env: Env, step: int) -> None:
        latest[:] = [env]
        if step % stride == 0:
            camera.shoot(env).save(shots.setdefault(step, io.BytesIO()), "PNG", compress_level=1)
        observer(f"step {step:,}")

    recording = player.play(number, watch)
    earned = list(accumulate(recording.rewards, initial=0.0))
    for step, shot in shots.items():
        if step < len(recording):
            yield _with_caption(Image.open(shot), _caption(player.subject, recording, step, earned))
    caption = _caption(player.subject, recording, len(recording), earned)
    yield from [_with_caption(camera.shoot(latest[0]), caption)] * hold


def _caption(subject: Subject, recording: Recording, step: int, earned: list[float]) -> list[str]:
    heading = f"episode {recording.number}   step {step}   return {earned[step]:g}"
    if step == len(recording):
        return [heading, how_it_ended(recording.culprit or recording.calls[0])]
    stack = [each.call.text for each in recording.stack_at(step)]
    if subject.program.spaces.is_discrete:
        stack.append(subject.words.action(recording.actions[step]))
    return [heading, " > ".join(stack)]


def _with_caption(frame: Image.Image, caption: list[str]) -> Image.Image:
    zoom, face = max(1, min(NARROWEST // frame.width, 640 // frame.height)), font(14)
    frame = frame.resize((frame.width * zoom, frame.height * zoom), Image.Resampling.NEAREST)
    width, height = max(NARROWEST, frame.width), frame.height + LINE * CAPTION_LINES + 12
    image = Image.new("RGB", (width + width % 2, height + height % 2), "#11161d")  # As H.264 needs.
    image.paste(frame, ((width - frame.width) // 2, 0))
    heading, text = caption
    lines = textwrap.wrap(text, int((width - 20) / face.getlength("M")))[1 - CAPTION_LINES :]
    for at, line in enumerate([heading, *lines]):
        place = (10, frame.height + 8 + LINE * at)
        ImageDraw.Draw(image).text(place, line, "#ffffff" if at else "#93a1b3", face)
    return image


def _encoded(frames: Iterator[Image.Image], form: str, codec: str, rate: Fraction) -> bytes:
    import av  # It takes a moment to load.

    first, clip = next(frames), io.BytesIO()
    with av.open(clip, "w", format=form) as container:
        stream = container.add_stream(codec, rate=rate, options=OPTIONS.get(form))
        assert isinstance(stream, av.VideoStream)
        coder = stream.cctx
        coder.width, coder.height, coder.pix_fmt = *first.size, "yuv420p"
        for frame in chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return clip.getvalue()


def _animated(frames: Iterator[Image.Image], form: str, rate: Fraction) -> bytes:
    kept, clip = [], io.BytesIO()
    for frame in frames:
        kept.append(frame.quantize(dither=Image.Dither.NONE))
        if len(kept) > LONGEST_ANIMATION:
            raise HierarqError(
                f"a .{form} may have {LONGEST_ANIMATION:,} frames; "
                "write an .mp4, or lower --max-steps"
            )
    duration = round(1000 / rate)
    kept[0].save(
        clip, form, save_all=True, append_images=kept[1:], duration=duration, loop=0, lossless=True
    )
    return clip.getvalue()
