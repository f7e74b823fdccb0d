"""What the learners need of a node."""

from hierarq.compiler import fourier
from hierarq.compiler.checked import Node
from hierarq.compiler.settings import (
    DIAYNSettings,
    FourierSettings,
    Given,
    LearnerSettings,
    OptionSettings,
)
from hierarq.compiler.spaces import MAX_FEATURES
from hierarq.grammar.diagnostics import SpecError, listing
from hierarq.grammar.sources import Span

MOST_SKILLS = 256


def require_able(node: Node, name: str, span: Span) -> None:
    """What can be told from the learner's name alone."""
    if (node.steers or node.holes) and name in ("table", "dqn", "fourier"):
        needed = "learn continuous actions" if node.steers else "fill a hole with a real domain"
        raise SpecError(span, f"`{name}` cannot {needed}", "use `learn sac` or `learn ppo`")
    if node.sees_image and name in ("table", "fourier"):
        subject = "a table" if name == "table" else f"`{name}`"
        raise SpecError(span, f"{subject} cannot see an image", "name what matters in `sees`")
    if (count := len(node.features)) > MAX_FEATURES:
        message = f"`{node.name}` sees {count:,} numbers, and the limit is {MAX_FEATURES:,}"
        raise SpecError(span, message, "name what matters in `sees`, or see a whole image of bytes")


def require_suited(node: Node, chosen: LearnerSettings, given: dict[str, Given]) -> None:
    if not isinstance(chosen, FourierSettings | OptionSettings | DIAYNSettings):
        return
    asked_for = given["learn"]
    if node.kind == "machine":
        remedy = "move the choice into a task or an option"
        raise asked_for.error(f"a machine cannot learn by `{asked_for.value}`", remedy)
    if isinstance(chosen, FourierSettings):
        _require_ranges(node)
    if isinstance(chosen, DIAYNSettings):
        skills = [each.type.count for each in node.seen_arguments]
        if len(node.arguments) != 1 or not 2 <= sum(skills) <= MOST_SKILLS:
            message = f"`diayn` needs one parameter, which numbers from 2 to {MOST_SKILLS} skills"
            remedy = f"write `{node.kind} {node.name}(skill: 0..7):`, and leave it out of `sees`"
            raise asked_for.error(message, remedy)
        if not marks_of(node, chosen):
            seen = [each.text for each in node.sees if each.values]
            remedy = f"`by` must be one of {listing(seen)}" if seen else "have it see some numbers"
            blamed = given.get("by", asked_for)
            raise blamed.error(f"nothing that `{node.name}` sees tells its skills apart", remedy)


def marks_of(node: Node, chosen: DIAYNSettings) -> list[int]:
    """The positions of the features by which its skills are told apart."""
    texts = ["".join(each.text.split()) for each in node.sees for _ in each.values]
    wanted = chosen.by and "".join(chosen.by.split())
    return [at for at, text in enumerate(texts) if wanted in (None, text)]


def _require_ranges(node: Node) -> None:
    parts = [(x.span, f"`{x.text}`", x.values) for x in node.sees]
    parts.append((node.declaration.name.span, "a parameter", (*node.seen_arguments,)))
    for span, name, values in parts:
        if not all(fourier.extent(each.type) for each in values):
            remedy = "give it a domain, as in `speed: -2.0..2.0 = obs[1]`, or `clip` it"
            raise SpecError(span, f"`fourier` needs to know the range of {name}", remedy)
