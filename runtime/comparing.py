"""Sets runs side by side. Those that differ only in their seed form a group."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarq.compiler.settings import NO_BEARING
from hierarq.grammar.diagnostics import HierarqError, counted, in_words
from hierarq.runtime import files
from hierarq.runtime.intervals import interval_of_mean
from hierarq.runtime.runs.layout import METRICS, RUN, read_json, reporting_damage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

POINTS = 100
FORMATS = (".png", ".svg", ".pdf")
SIGNATURE = "Plotted by hierarq"


@dataclass(frozen=True)
class Curve:
    """One run's return in training."""

    name: str
    recipe: dict[str, Any]  # The spec's digest and the settings.
    steps: list[int]
    returns: list[float | None]


@dataclass(frozen=True)
class Group:
    """The mean over runs, and its 95% bootstrap interval. One run has no interval."""

    label: str
    runs: list[str]
    finals: list[float]
    final: float
    interval: tuple[float, float] | None
    steps: list[float] = field(repr=False)
    mean: list[float] = field(repr=False)
    low: list[float] | None = field(repr=False)
    high: list[float] | None = field(repr=False)


@dataclass(frozen=True)
class Comparison:
    """Learning curves, in groups of runs that differ only in their seeds."""

    groups: list[Group]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def figure(self) -> Figure:
        from matplotlib.figure import Figure
        from matplotlib.ticker import EngFormatter

        figure = Figure(figsize=(7.5, 4.4), dpi=150, layout="constrained")
        plot, lines = figure.subplots(), []
        for at, group in enumerate(self.groups):
            dashes = ("-", "--", ":", "-.")[at // 10 % 4]
            lines += plot.plot(group.steps, group.mean, dashes, linewidth=1.8)
            if group.low and group.high:
                plot.fill_between(
                    group.steps,
                    group.low,
                    group.high,
                    color=lines[-1].get_color(),
                    alpha=0.2,
                    linewidth=0,
                )
        plot.set(xlabel="environment steps", ylabel="return in training")
        plot.set_title(
            "Mean over runs, with 95% bootstrap intervals", loc="left", fontsize=10, color="#667085"
        )
        plot.xaxis.set_major_formatter(EngFormatter(sep=""))
        plot.spines[["top", "right"]].set_visible(False)
        plot.grid(color="#e3e7ee")
        labels = [f"{each.label} ({counted(len(each.runs), 'run')})" for each in self.groups]
        for text in plot.legend(lines, labels, frameon=False).get_texts():
            text.set_parse_math(False)
        return figure

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        path = Path(path)
        check_path(path, overwrite)
        files.write(path, self._drawn(path.suffix[1:].lower()), overwrite, SIGNATURE)

    def _drawn(self, form: str) -> bytes:
        picture = io.BytesIO()
        self.figure().savefig(picture, format=form, metadata={"Title": SIGNATURE})
        return picture.getvalue()

    def _repr_png_(self) -> bytes:
        return self._drawn("png")


def check_path(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in FORMATS:
        raise HierarqError(f"a plot's name must end in {in_words(FORMATS, 'or')}, unlike {path}")
    files.check_free(path, overwrite, SIGNATURE)


def curves_under(folder: Path) -> list[Curve]:
    """A run's, or those of all the runs in a folder."""
    inside = sorted(each.parent for each in folder.rglob(RUN)) if folder.is_dir() else []
    curves = []
    for run in inside or [folder]:
        description = read_json(run, RUN)
        with reporting_damage(run):
            curves.append(curve_of(str(run), description, read_json(run, METRICS)["curve"]))
    return curves


def curve_of(
    name: str, description: Mapping[str, Any], points: Sequence[Mapping[str, Any]]
) -> Curve:
    recipe = {k: v for k, v in description["settings"].items() if k not in ("seed", *NO_BEARING)}
    recipe |= {"spec": description["spec_sha256"], "flat": description["flat"]}
    return Curve(
        name, recipe, [int(x["steps"]) for x in points], [x["mean_return"] for x in points]
    )


def compare(curves: Sequence[Curve] | Mapping[str, Sequence[Curve]]) -> Comparison:
    if not isinstance(curves, Mapping):
        alike: dict[str, list[Curve]] = defaultdict(list)
        for each in {os.path.normpath(x.name): x for x in curves}.values():
            alike[repr(sorted(each.recipe.items()))].append(each)
        groups = list(alike.values())
        curves = dict(zip(_labels(groups), groups, strict=True))
    if not curves or not all(curves.values()):
        raise HierarqError("there are no runs to compare")
    return Comparison([_group(label, each) for label, each in curves.items()])


def _labels(groups: list[list[Curve]]) -> list[str]:
    """What the runs' names share, and if that is not enough, the settings that set them apart."""
    stems = [_stem([Path(each.name) for each in group]) for group in groups]
    labels: list[str] = []
    for stem, group in zip(stems, groups, strict=True):
        own, rivals = (
            group[0].recipe,
            [x[0].recipe for x, y in zip(groups, stems, strict=True) if y == stem],
        )
        apart = [k for k in own if k != "spec" and any(x.get(k, own[k]) != own[k] for x in rivals)]
        notes = [f"{key}={own[key]}" for key in apart if key != "flat"][:2]
        label = ", ".join([stem, *["flat"] * ("flat" in apart and own["flat"]), *notes])
        labels.append(f"{label} #{len(labels) + 1}" if label in labels else label)
    return labels


def _stem(runs: list[Path]) -> str:
    if len(runs) == 1:
        return runs[0].name
    shared = os.path.commonprefix([each.name for each in runs])  # noqa: RUF071
    return re.sub(r"(^|[-_. ])(seed|s)?[-_. =]*\d*$", "", shared) or runs[0].absolute().parent.name


def _group(label: str, curves: Sequence[Curve]) -> Group:
    """Over the steps at which all its runs have a return."""
    known = []
    for each in curves:
        points = [(x, y) for x, y in zip(each.steps, each.returns, strict=True) if y is not None]
        if not points:
            raise HierarqError(
                f"no episode ended in the training of {each.name}, so it has no curve"
            )
        known.append(np.array(points, float).T)
    last = min(steps[-1] for steps, _ in known)
    grid = np.linspace(min(last, max(steps[0] for steps, _ in known)), last, POINTS)
    returns = np.array([np.interp(grid, *each) for each in known])
    low, high = interval_of_mean(returns).tolist() if len(curves) > 1 else (None, None)
    return Group(
        label=label,
        runs=[each.name for each in curves],
        finals=returns[:, -1].tolist(),
        final=float(returns[:, -1].mean()),
        interval=(low[-1], high[-1]) if low and high else None,
        steps=grid.tolist(),
        mean=returns.mean(axis=0).tolist(),
        low=low,
        high=high,
    )
