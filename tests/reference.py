"""A plain interpreter of the syntax tree: the oracle for the compiled machine.

It shares only the parser with the product. Each frame is a Python generator, and each choice is
drawn by lot from the same random stream as the machine's.
"""

import math
from dataclasses import dataclass, field
from itertools import product

from hierarq.grammar import syntax as s

SUCCEEDED, FAILED, TIMED_OUT, INTERRUPTED = "succeeded", "failed", "timed_out", "interrupted"


class Undefined(Exception):
    """The program broke a rule."""


class Spins(Exception):
    """The program loops without acting."""


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63 if isinstance(value, int) else value


BINARY = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "//": lambda a, b: a // b,
    "%": lambda a, b: a % b,
    "**": lambda a, b: a**b,
    "&": lambda a, b: a & b,
    "|": lambda a, b: a | b,
    "^": lambda a, b: a ^ b,
    "<<": lambda a, b: a << min(b, 64),
    ">>": lambda a, b: a >> b,
    "==": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "in": lambda a, b: a in b,
    "not in": lambda a, b: a not in b,
}
UNARY = {"-": lambda a: -a, "+": lambda a: +a, "~": lambda a: ~a, "not": lambda a: not a}
FUNCTIONS = {
    **{f.__name__: f for f in (abs, min, max, sum, any, all, len, int, float, round, bool)},
    **{name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "log", "sin", "atan2")},
    "clip": lambda x, low, high: min(max(x, low), high),
    "sign": lambda x: (x > 0) - (x < 0),
    "norm": lambda v: math.hypot(*v),
    "argmax": lambda v: v.index(max(v)),
}


class Stream:
    """SplitMix64."""

    def __init__(self, seed):
        self.state = seed

    def draw(self):
        x = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return (x ^ x >> 31) % 2**53 / 2**53


@dataclass
class Frame:
    node: s.Node
    arguments: tuple
    names: dict
    steps: int = 0
    choices: int = 0
    is_trying: bool = False
    run: object = field(default=None, repr=False)


class Leave(Exception):
    """Unwinds a frame's statements: `kind` is an outcome, "goto", "break" or "continue"."""

    def __init__(self, kind, state=None):
        self.kind, self.state = kind, state


class Reference:
    def __init__(self, spec, seed=0):
        self.spec = spec
        self.random = Stream(seed)
        self.nodes = {each.name.id: each for each in spec.all(s.Node)}
        self.functions = {each.name.id: each for each in spec.all(s.Function)}
        self.ended = []  # (node, outcome, steps)
        self.history = [{}]
        self.constants = {"none": -1}
        for enum in spec.all(s.Enum):
            self.constants |= {name.id: number for number, name in enumerate(enum.members)}
            self.constants[enum.name.id] = list(range(len(enum.members)))
        for const in spec.all(s.Const):
            self.constants[const.name.id] = self.value(const.value)
        self.actions, number = {}, 0
        for action in spec.all(s.Action):
            number = self.value(action.number) if action.number else number
            length = self.value(action.length) if action.length else None
            self.actions[action.name.id] = (number, length)
            self.constants.setdefault(action.name.id, number)
            number += length or 1

    # Expressions

    def value(self, e, names=None, back=0, still=False):
        """`back` counts the enclosing `prev`s, and `still` makes `prev` do nothing."""
        names = names or {}

        def inner(part):
            return self.value(part, names, back, still)

        try:
            match e:
                case s.Literal(_, value) | s.String(_, value):
                    return value
                case s.Name(_, name) if name in names:
                    return names[name](back) if callable(names[name]) else names[name]
                case s.Name(_, name):
                    moment = self.history[max(0, len(self.history) - 1 - back)]
                    return moment[name] if name in moment else self.constants[name]
                case s.Vector(_, items):
                    return [inner(item) for item in items]
                case s.Range(_, low, high):
                    return range(inner(low), inner(high) + 1)
                case s.Comprehension(_, item, s.Repeat(_, name, values)):
                    return [
                        self.value(item, names | {name.id: x}, back, still) for x in inner(values)
                    ]
                case s.Unary(_, operator, operand):
                    return wrapped(UNARY[operator](inner(operand)))
                case s.Binary(_, left, "and", right):
                    return inner(left) and inner(right)
                case s.Binary(_, left, "or", right):
                    return inner(left) or inner(right)
                case s.Binary(_, left, operator, right):
                    return wrapped(BINARY[operator](inner(left), inner(right)))
                case s.Comparison(_, operands, operators):
                    links = zip(operands, operators, operands[1:], strict=False)
                    return all(BINARY[operator](inner(a), inner(b)) for a, operator, b in links)
                case s.Conditional(_, then, test, otherwise):
                    return inner(then) if inner(test) else inner(otherwise)
                case s.Index(_, base, (s.Slice(_, bounds),)):
                    return inner(base)[slice(*(end and inner(end) for end in bounds))]
                case s.Index(_, base, (subscript,)):
                    return inner(base)[inner(subscript)]
                case s.Apply(_, s.Name(_, "prev"), (argument,)):
                    return self.value(argument, names, back + (not still), still)
                case s.Apply(_, s.Name(_, name), arguments) if name in self.functions:
                    function = self.functions[name]
                    own = {
                        parameter.id: lambda at, a=argument: self.value(a, names, at, still)
                        for parameter, argument in zip(function.parameters, arguments, strict=True)
                    }
                    return self.value(function.body, own, back, still)
                case s.Apply(_, s.Name(_, name), arguments):
                    return wrapped(FUNCTIONS[name](*map(inner, arguments)))
        except (ArithmeticError, IndexError, ValueError) as error:
            raise Undefined from error
        raise NotImplementedError(e)

    def holds(self, clause, names, absent=False, still=False):
        return absent if clause is None else self.value(clause, names, still=still)

    def members(self, domain):
        is_bool = isinstance(domain, s.Name) and domain.id == "bool"
        return range(2) if is_bool else self.value(domain)

    # One step, numbered as in the language reference

    def reset(self, obs):
        """Gives the first action, or None."""
        self.history, self.stack, self.last_action = [], [], -1
        self.observe(obs, 0.0)
        root = Frame(self.nodes["Root"], (), {})
        if outcome := self.outcome_at_start(root):
            self.ended.append(("Root", outcome, 0))
            return None
        self.push(root)
        return self.run_on(None)

    def step(self, obs, reward, is_over):
        self.observe(obs, reward)  # 1
        outcomes, first = [], None
        for depth, frame in enumerate(self.stack):  # 2
            frame.steps += 1
            if first is None:
                outcomes.append(self.own_outcome(frame))
                first = depth if outcomes[-1] else None
            elif outcomes[first] == FAILED:
                outcomes.append(FAILED)
            else:
                outcomes.append(self.own_outcome(frame) or INTERRUPTED)
        result = SUCCEEDED
        if first is not None:
            while len(self.stack) > first + 1:
                self.pop(outcomes[len(self.stack) - 1])
            result = self.end(outcomes[first])  # 3
        while is_over and self.stack:  # 4
            self.pop(INTERRUPTED)
        return self.run_on(result)  # 5

    def observe(self, obs, reward):
        now = {"obs": obs, "env_reward": reward, "last_action": self.last_action}
        self.history.append(now)
        for variable in self.spec.all(s.Variable):
            own = {}
            if variable.initially and len(self.history) == 1:
                own = {variable.name.id: self.value(variable.initially)}
            now[variable.name.id] = value = self.value(variable.value, own)
            if variable.domain and value not in self.members(variable.domain):
                raise Undefined

    def own_outcome(self, frame):
        node, limit = frame.node, frame.node.limit
        if self.holds(node.fail, frame.names):
            return FAILED
        if self.holds(node.until, frame.names):
            return SUCCEEDED
        if limit and not limit.of_choices and frame.steps >= self.value(limit.count):
            return TIMED_OUT
        acted_itself = node.kind != "machine" and frame is self.stack[-1]
        return TIMED_OUT if acted_itself and self.out_of_choices(frame) else None

    def out_of_choices(self, frame):
        limit = frame.node.limit
        return limit and limit.of_choices and frame.choices >= self.value(limit.count)

    def push(self, frame):
        frame.run = self.frame_body(frame)
        self.stack.append(frame)

    def pop(self, outcome):
        frame = self.stack.pop()
        self.ended.append((frame.node.name.id, outcome, frame.steps))

    def end(self, outcome):
        self.pop(outcome)
        if outcome != SUCCEEDED and self.stack:
            caller = self.stack[-1]
            if caller.node.kind == "machine" and not caller.is_trying:
                return self.end(FAILED)
        return outcome

    def run_on(self, result):
        self.fuel = 2_000
        while self.stack:
            try:
                request = self.stack[-1].run.send(result)
            except Leave as leave:
                result = self.end(leave.kind)
                continue
            if not isinstance(request, Frame):
                self.last_action = request
                return request
            if len(self.stack) == 256:
                raise Undefined
            self.push(request)
            result = None
        return None

    def burn(self):
        self.fuel -= 1
        if self.fuel < 0:
            raise Spins

    # Statements

    def frame_body(self, frame):
        node = frame.node
        while node.kind != "machine":
            self.burn()
            yield from self.choose(frame, self.available(node, frame.names, self.stack))
        states = {state.name.id: state.body for state in node.states}
        body = node.body + (node.states[0].body if node.states else ())
        while True:
            try:
                yield from self.block(frame, body)
            except Leave as leave:
                if leave.kind != "goto":
                    raise
                self.burn()
                body = states[leave.state]
            else:
                raise Leave(SUCCEEDED)

    def block(self, frame, body):
        names = frame.names
        for statement in body:
            match statement:
                case s.Do() | s.Choose():
                    if not (yield from self.attempt(frame, statement, is_trying=False)):
                        raise Leave(FAILED)
                case s.Try(_, attempt, otherwise):
                    if not (yield from self.attempt(frame, attempt, is_trying=True)):
                        yield from self.block(frame, otherwise)
                case s.ChooseBranch(_, branches):
                    open_ = [x for x in branches if self.holds(x.guard, names, True, still=True)]
                    yield from self.block(frame, self.pick(frame, open_).body)
                case s.Random(_, chances):
                    weights = [self.value(each.weight, names) for each in chances]
                    point = self.random.draw() * sum(weights)
                    at = sum(point >= sum(weights[:n]) for n in range(1, len(weights)))
                    yield from self.block(frame, chances[at].body)
                case s.If(_, test, then, otherwise):
                    yield from self.block(frame, then if self.value(test, names) else otherwise)
                case s.While(_, test, inner):
                    while self.holds(test, names, True) and (yield from self.lap(frame, inner)):
                        pass
                case s.For(_, repeat, inner):
                    for item in self.value(repeat.values, names):
                        names[repeat.name.id] = item
                        if not (yield from self.lap(frame, inner)):
                            break
                case s.Assign(_, name, value):
                    names[name.id] = self.value(value, names)
                case s.Goto(_, state):
                    raise Leave("goto", state.id)
                case s.Return(_, outcome):
                    raise Leave(outcome.id if outcome else SUCCEEDED)
                case s.Jump(_, "break" | "continue" as keyword):
                    raise Leave(keyword)

    def lap(self, frame, body):
        """Gives whether the loop goes on."""
        self.burn()
        try:
            yield from self.block(frame, body)
        except Leave as leave:
            if leave.kind not in ("break", "continue"):
                raise
            return leave.kind == "continue"
        return True

    def attempt(self, frame, statement, is_trying):
        """Gives whether the call succeeded."""
        frame.is_trying = is_trying
        if isinstance(statement, s.Do) and not any(statement.find(s.Hole)):
            call = statement.call
            arguments = [self.value(each, frame.names) for each in call.arguments]
            if (target := self.target(call.name.id, arguments)) is None:
                raise Undefined
            outcome = isinstance(target, Frame) and self.outcome_at_start(target)
            return (outcome or (yield target)) == SUCCEEDED
        if isinstance(statement, s.Do):
            alternatives = [s.Alternative(statement.span, statement.call, (), None)]
        else:
            alternatives = statement.alternatives
        targets = list(self.offered(alternatives, frame.names, self.stack))
        if is_trying and not targets and not self.out_of_choices(frame):
            return False
        return (yield from self.choose(frame, targets))

    def choose(self, frame, targets):
        return (yield self.pick(frame, list(targets))) == SUCCEEDED

    def pick(self, frame, options):
        if self.out_of_choices(frame):
            raise Leave(TIMED_OUT)
        if not options:
            raise Leave(FAILED)
        frame.choices += 1
        return options[int(self.random.draw() * len(options))]

    # Availability

    def outcome_at_start(self, frame):
        node, names = frame.node, frame.names
        if self.holds(node.fail, names, still=True):
            return FAILED
        if not self.holds(node.when, names, True, still=True):
            return FAILED
        return SUCCEEDED if self.holds(node.until, names, still=True) else None

    def domains(self, name):
        if name in self.actions:
            return [range(self.actions[name][1])] if self.actions[name][1] else []
        return [self.members(each.domain) for each in self.nodes[name].parameters]

    def target(self, name, arguments):
        """An action's number or a new frame; None if an argument is outside its domain."""
        if any(x not in domain for x, domain in zip(arguments, self.domains(name), strict=True)):
            return None
        if name in self.actions:
            return self.actions[name][0] + sum(arguments)
        node = self.nodes[name]
        names = {p.name.id: x for p, x in zip(node.parameters, arguments, strict=True)}
        return Frame(node, tuple(arguments), names)

    def available(self, node, names, stack):
        if node.body:
            return self.offered(node.body[0].alternatives, names, stack)
        return [n + at for n, length in self.actions.values() for at in range(length or 1)]

    def offered(self, alternatives, names, stack):
        for each in alternatives:
            lists = [self.value(repeat.values, names) for repeat in each.repeats]
            for values in product(*lists):
                inner = names | {r.name.id: x for r, x in zip(each.repeats, values, strict=True)}
                if self.holds(each.guard, inner, True, still=True):
                    yield from self.filled(each.call, inner, stack)

    def filled(self, call, names, stack):
        options = [
            domain if isinstance(argument, s.Hole) else [self.value(argument, names)]
            for argument, domain in zip(call.arguments, self.domains(call.name.id), strict=True)
        ]
        for arguments in product(*options):
            target = self.target(call.name.id, arguments)
            if target is not None and (isinstance(target, int) or self.can_start(target, stack)):
                yield target

    def can_start(self, frame, stack):
        if any(x.node is frame.node and x.arguments == frame.arguments for x in stack):
            return False
        if self.outcome_at_start(frame):
            return False
        if frame.node.kind != "task":
            return True
        return any(True for _ in self.available(frame.node, frame.names, [*stack, frame]))
