"""Hypothesis strategies that write specs."""

import os
import re
from functools import cache

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from hierarq.grammar.parser import keywords

# `FUZZ=20 pytest -m hypothesis` tries twenty times as many programs, and new ones.
FUZZ = int(os.environ.get("FUZZ", 1))
seeded = settings(derandomize=FUZZ == 1, deadline=None, suppress_health_check=list(HealthCheck))

PRELUDE = """\
enum Side: near, middle, far
const table = [2, 0, 3, 1]
def moved(v) = v != prev(v)
observe:
    x: 0..3 = obs[0]
    y: 0..3 = obs[1]
    side: Side = min(x, 2)
    drift = x - prev(x)
    streak = prev(streak) + 1 if drift == 0 else 0 initially -1
actions: a, b, row[2] = 3
"""
ODD_TOKENS = [
    *sorted(keywords()),
    *"()[]{}:,.?=#'\"\\-\t\n\0é²“",
    *("..", "\n\t", "0", "1e999", "0.5", "99999999999", "[]", "none", "obs", "info", "import"),
]
ON_INTEGERS = ["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]


def combine(template, *parts):
    return st.tuples(*parts).map(lambda texts: "(" + template.format(*texts) + ")")


@cache
def integers(names):
    """Integer expressions that are always defined."""
    leaves = st.sampled_from(["x", "y", "drift", "streak", "0", "1", "2", "3", *names, *names])
    plain = leaves | combine("prev({})", leaves)
    return st.one_of(
        leaves,
        combine("{} {} {}", plain, st.sampled_from("+-*^"), plain),
        combine("prev({} - {})", plain, leaves),
        combine("table[{} % 4]", plain),
    )


@cache
def conditions(names):
    number = integers(names)
    simple = st.one_of(
        combine(
            "{} {} {}", st.sampled_from("xy"), st.sampled_from(["==", "==", "<", "!="]), number
        ),
        combine("moved({})", st.sampled_from("xy")),
        st.sampled_from(["side == far", "last_action == b", "env_reward > 0", "x in [0, 3]"]),
    )
    return st.one_of(
        simple, simple, combine("{} {} {}", simple, st.sampled_from(["and", "or"]), simple)
    )


def arithmetic():
    """Expressions over `i`, `j` and `r` that use every operator, and are sometimes undefined."""
    whole = st.recursive(
        st.sampled_from(["i", "j", "0", "1", "2", "7", "-1", "-3", "9223372036854775807"]),
        lambda inner: st.one_of(
            combine("{} {} {}", inner, st.sampled_from(ON_INTEGERS), inner),
            combine("{}{}", st.sampled_from("-~"), inner),
            combine("{} ** {}", inner, st.sampled_from("0123")),
            combine("{}({}, {})", st.sampled_from(["min", "max"]), inner, inner),
            combine("{}({})", st.sampled_from(["abs", "sign"]), inner),
            combine("[i, j, 5][{}]", inner),
            combine("{} if {} <= {} < {} else {}", *[inner] * 5),
            combine("{} if {} != 0 and i // j > 0 else 4", inner, inner),
            combine("sum([k * {} for k in 1..3][1:])", inner),
            combine("argmax([i, j, 1]) + ({} in -1..2)", inner),
        ),
        max_leaves=5,
    )
    real = st.recursive(
        st.sampled_from(["r", "0.5", "-2.25", "0.0", "float(i)"]),
        lambda inner: st.one_of(
            combine("{} {} {}", inner, st.sampled_from(["+", "-", "*", "/", "//", "%"]), inner),
            combine("{} / j", inner),
            combine("{}({})", st.sampled_from(["sqrt", "log", "sin", "abs"]), inner),
            combine("1.0 * {}({})", st.sampled_from(["floor", "ceil", "round", "int"]), inner),
            combine("clip({}, -1, {})", inner, inner),
            combine("norm([{}, j])", inner),
        ),
        max_leaves=4,
    )
    return whole | real


@st.composite
def programs(draw):
    count = draw(st.integers(2, 5))
    signatures = {"Root": 0} | {f"N{n}": draw(st.integers(0, 1)) for n in range(1, count)}
    lines = [PRELUDE]
    for position, (name, arity) in enumerate(signatures.items()):
        kind = draw(st.sampled_from(["machine", "machine", "task", "option"]))
        later = list(signatures.items())[1 if draw(_one_in(5)) else position + 1 :]
        writer = _Writer(draw, ("p",) * arity, later)
        lines.append(f"{kind} {name}{'(p: 0..2)' * arity}:")
        lines += _indented(writer.clauses(kind, name == "Root") + writer.body(kind))
    return "\n".join(lines)


@st.composite
def mutants(draw):
    """Programs with a few tokens dropped, doubled or swapped for others."""
    return mangled(draw(programs()), draw(st.randoms(use_true_random=True)))


def mangled(text, random):
    tokens = re.findall(r"\w+|\n *| +|.", text)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(tokens))
        other = random.choice(random.choice([tokens, ODD_TOKENS]))
        tokens[at : at + random.choice([0, 1, 1, 3])] = random.choice([[""], [other], [" ", other]])
    return "".join(tokens)


def _one_in(n):
    return st.sampled_from([False] * (n - 1) + [True])


def _indented(lines):
    return [f"    {line}" for line in lines]


class _Writer:
    def __init__(self, draw, names, callees):
        self.draw, self.names, self.callees = draw, names, callees
        self.states = []

    def pick(self, *options):
        return self.draw(st.sampled_from(options))

    def test(self):
        return self.draw(conditions(self.names))

    def number(self):
        return self.draw(integers(self.names))

    def clauses(self, kind, is_root):
        lines = ["sees x, y"]
        for keyword, odds in (("when", 5), ("until", 2), ("fail", 4)):
            if self.draw(_one_in(odds * 4 if is_root else odds)):
                lines.append(f"{keyword} {self.test()}")
        if self.draw(_one_in(6 if is_root else 2)):
            lines.append(f"limit {self.pick(1, 2, 3, 5)} {self.pick('', 'choices')}")
        if kind != "machine" and self.draw(_one_in(2)):
            lines.append(f"reward succeeded - failed + {self.number()}")
        return lines

    def body(self, kind):
        if kind != "machine":
            return [] if kind == "option" and self.draw(_one_in(3)) else [self.choose()]
        self.names = (*self.names, "n")
        self.states = self.pick([], [], ["one", "two"])
        lines = ["n = 0"]
        if not self.states:
            block = self.block(2, in_loop=False)
            return lines + self.pick(block, ["loop:", *_indented([*block, "do a"])])
        for state in self.states:
            lines += [f"state {state}:", *_indented(self.block(1, in_loop=False))]
        return lines

    def call(self, is_choice):
        name, arity = self.pick(*self.callees * 3, ("a", 0), ("b", 0), ("row", 1))
        if not arity:
            return name
        fitting = f"{self.number()} % 2"
        argument = self.pick(fitting, "?", self.number() if is_choice else fitting)
        return f"row[{argument}]" if name == "row" else f"{name}({argument})"

    def choose(self):
        alternatives = []
        for _ in range(self.pick(1, 2, 3)):
            if self.draw(_one_in(6)):
                alternatives.append("row[k] for k in 0..2 if k != x")
            else:
                guard = f" if {self.test()}" if self.draw(_one_in(4)) else ""
                alternatives.append(self.call(is_choice=True) + guard)
        return "choose " + ", ".join(alternatives)

    def block(self, depth, in_loop):
        return [line for _ in range(self.pick(1, 2, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        def under(header, is_loop=False):
            return [f"{header}:", *_indented(self.block(depth - 1, in_loop or is_loop))]

        simple = ["do", "choose", "try", "try", "assign", "leave"]
        compound = ["if", "while", "for", "branches", "random", "else"]
        match self.pick(*simple, *(compound if depth else ())):
            case "do":
                return [f"do {self.call(is_choice=False)}"]
            case "choose":
                return [self.choose()]
            case "try":
                return [f"try {self.pick(self.call(is_choice=False), self.choose())}"]
            case "else":
                return [f"try {self.call(is_choice=False)}", *under("else")]
            case "assign":
                return [f"n = {self.number()} % 5"]
            case "leave":
                jumps = [f"goto {state}" for state in self.states] + ["break", "continue"] * in_loop
                return [f"if {self.test()}: {self.pick(*jumps * 2, 'return', 'return failed')}"]
            case "if":
                return under(f"if {self.test()}") + under(self.pick("else", f"elif {self.test()}"))
            case "while":
                return [*under(f"while {self.test()}", is_loop=True), "    do b"]
            case "for":
                return under(f"for n in {self.pick('0..x', '[y, 2, x]', 'Side')}", is_loop=True)
            case "branches":
                return ["choose:", *_indented(under(f"first if {self.test()}") + under("second"))]
            case "random":
                return ["random:", *_indented(under("x") + under("0.5"))]
