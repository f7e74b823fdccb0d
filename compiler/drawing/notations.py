"""Writes a diagram as DOT, Mermaid or SVG. A spec's text is only ever a quoted string in them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

from hierarq.compiler.drawing.diagram import Box, Diagram


class Look(NamedTuple):
    fill: str
    stroke: str
    shape: str  # Graphviz's
    brackets: str  # Mermaid's


LOOKS = {
    "machine": Look("#e8eefc", "#4263c7", "box", "[]"),
    "task": Look("#fdf0dc", "#c07a12", "box", "()"),
    "option": Look("#e0f4ee", "#17896b", "box", "()"),
    "action": Look("#f2f4f7", "#98a2b3", "box", "([])"),
    "variable": Look("#e8eefc", "#4263c7", "box", "()"),
    "reward": Look("#fdf0dc", "#c07a12", "box", "()"),
    "start": Look("#e8eefc", "#4263c7", "box", "([])"),
    "state": Look("#dbe4fa", "#4263c7", "box", "([])"),
    "do": Look("#ffffff", "#667085", "box", "[]"),
    "set": Look("#f2f4f7", "#98a2b3", "box", "[]"),
    "choose": Look("#fdf0dc", "#c07a12", "box", "()"),
    "test": Look("#f2f4f7", "#98a2b3", "hexagon", "{{}}"),
    "success": Look("#e0f4ee", "#17896b", "box", "([])"),
    "failure": Look("#fde8e6", "#cf3f34", "box", "([])"),
}
INK, FAINT = "#1d2433", "#667085"
FONT = "DejaVu Sans Mono,Menlo,Consolas,monospace"
SIZE, SMALL = 12, 10  # points
CHARACTER = 0.61 / 72  # inches for each point, in any fixed-width font
MANY_ARROWS = 600  # Past this, curves take long to route and are no easier to follow.
SIGNATURE = "<!-- Drawn by hierarq -->"


def to_dot(diagram: Diagram) -> str:
    spacing = "nodesep=0.14 ranksep=0.7" if diagram.is_sideways else "nodesep=0.3 ranksep=0.38"
    lines = [
        f"digraph {_quoted(diagram.name)} {{",
        f"  graph [rankdir={'LR' if diagram.is_sideways else 'TB'} {spacing} pad=0.1 bgcolor=white"
        f"{' splines=line' * (len(diagram.arrows) > MANY_ARROWS)}]",
        f'  node [fontname="{FONT}" fontsize={SIZE} fontcolor="{INK}" margin=0.02]',
        f'  edge [fontname="{FONT}" fontsize={SMALL} fontcolor="{FAINT}" '
        'color="#98a2b3" arrowsize=0.6]',
    ]
    for group, numbers in _groups(diagram).items():
        boxes = [f"  n{each} [{_attributes(diagram.boxes[each])}]" for each in numbers]
        if group is not None:
            opening = f'  subgraph cluster_{group} {{ style="rounded,filled" color="#f6f8fc"'
            boxes = [opening, *(f"  {each}" for each in boxes), "  }"]
        lines += boxes
    for arrow in diagram.arrows:
        attributes = [f'class="from-{arrow.tail} to-{arrow.head}"']
        attributes += [f"label={_quoted(f' {arrow.label} ')}"] * bool(arrow.label)
        attributes += ["style=dashed"] * arrow.is_learned + ["dir=back"] * arrow.goes_back
        ends = (arrow.head, arrow.tail) if arrow.goes_back else (arrow.tail, arrow.head)
        lines.append("  n{} -> n{} [{}]".format(*ends, " ".join(attributes)))
    return "\n".join([*lines, "}\n"])


def to_mermaid(diagram: Diagram) -> str:
    lines = [f"flowchart {'LR' if diagram.is_sideways else 'TB'}"]
    for group, numbers in _groups(diagram).items():
        boxes = []
        for number in numbers:
            box = diagram.boxes[number]
            brackets, text = LOOKS[box.kind].brackets, "<br>".join(map(_coded, box.lines))
            opening, closing = brackets[: len(brackets) // 2], brackets[len(brackets) // 2 :]
            boxes.append(f'  n{number}{opening}"{text}"{closing}:::is_{box.kind}')
        if group is not None:
            boxes = [f'  subgraph s{group} [" "]', *(f"  {each}" for each in boxes), "  end"]
        lines += boxes
    for arrow in diagram.arrows:
        label = f'|"{_coded(arrow.label)}"|' if arrow.label else ""
        lines.append(
            f"  n{arrow.tail} {'-.->' if arrow.is_learned else '-->'}{label} n{arrow.head}"
        )
    for kind in dict.fromkeys(box.kind for box in diagram.boxes):
        look = LOOKS[kind]
        lines.append(f"  classDef is_{kind} fill:{look.fill},stroke:{look.stroke},color:{INK}")
    return "\n".join([*lines, ""])


def to_svg(diagram: Diagram) -> str:
    with _quiet():
        from pygraphviz import AGraph

        drawn: str = AGraph(string=to_dot(diagram)).draw(format="svg", prog="dot").decode()
    # Its ids would clash with those of another drawing on the page, and its titles are just ids.
    drawn = re.sub(r'<g id="[^"]*"', "<g", drawn[drawn.index("<svg") :])
    drawn = re.sub(r"<title>[^<]*</title>\n?|<!--.*?-->\n?", "", drawn)
    return drawn.replace(">", f">{SIGNATURE}", 1)


def _groups(diagram: Diagram) -> dict[int | None, list[int]]:
    groups: dict[int | None, list[int]] = defaultdict(list)
    for number, box in enumerate(diagram.boxes):
        groups[box.group].append(number)
    return groups


def _attributes(box: Box) -> str:
    """A box is sized here, so that the layout does not depend on the machine's fonts."""
    look, (first, *rest) = LOOKS[box.kind], box.lines
    width = max([SIZE * _columns(first), *(SMALL * _columns(each) for each in rest)]) * CHARACTER
    width = width * 1.25 + 0.3 if look.shape == "hexagon" else width + 0.3
    label = _quoted(first)
    if rest:
        small = f'<font point-size="{SMALL}" color="{FAINT}">{_markup(" ".join(rest))}</font>'
        label = f"<<b>{_markup(first)}</b><br/>{small}>"
    style = "filled" if look.brackets in ("[]", "{{}}") else "rounded,filled"
    attributes = (
        f'label={label} class="{box.kind} {box.mark}" shape={look.shape} style="{style}" '
        f'fillcolor="{look.fill}" color="{look.stroke}" '
        f"width={width:.2f} height={0.56 if rest else 0.36}"
    )
    tooltip = _quoted(box.note.replace("\\", "\\\\"))  # Its backslashes are read twice.
    return attributes if box.note in ("", first) else f"{attributes} tooltip={tooltip}"


def _columns(text: str) -> int:
    return sum(1 + (east_asian_width(each) in "WF") for each in text)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _markup(text: str) -> str:
    return escape(_printable(text), quote=False).replace("\\", "\\\\")


def _quoted(text: str) -> str:
    """Graphviz reads entities and backslashes even in a quoted string."""
    return '"{}"'.format(_markup(text).replace('"', "&quot;"))


def _coded(text: str) -> str:
    """Mermaid reads HTML and Markdown in a label, but not in its own character codes."""
    return re.sub(
        r"[^\w ,.=?()·…]|(?<![^\W_])_|_(?![^\W_])", lambda x: f"#{ord(x[0])};", _printable(text)
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """The font library that Graphviz brings complains of the machine's own configuration."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


NOTATIONS = {"svg": to_svg, "dot": to_dot, "mermaid": to_mermaid}
