"""How each kind of line is written and what it means, for remedies and for editors."""

from typing import NamedTuple


class Form(NamedTuple):
    example: str
    meaning: str


DECLARATIONS = {
    "import": Form('import "file.hq": Name, name', "Brings in another file's declarations."),
    "env": Form('env "Taxi-v4" (key=value)', "The Gymnasium environment."),
    "wrap": Form("wrap TimeLimit(max_episode_steps=100)", "One of Gymnasium's wrappers."),
    "const": Form("const name = value", "A number, a vector or a table."),
    "enum": Form("enum Name: a, b, c", "Named integers, from 0."),
    "def": Form("def name(a, b) = expression", "A function."),
    "observe": Form("observe:", "Variables, computed in order at every step."),
    "actions": Form("actions: left, right, fire = 5", "Names for discrete actions."),
    "reward": Form("reward expression", "A node's own reward. At the top level, the objective."),
    "machine": Form(
        "machine Name(n: 0..3):", "A program whose choices learn for all that follows."
    ),
    "task": Form("task Name(n: 0..3):", "One `choose`, learned for the objective until it ends."),
    "option": Form("option Name(n: 0..3):", "A policy that is learned for its own reward."),
    "train": Form("train:", "Settings of the run."),
}
CLAUSES = {
    "when": Form("when condition", "The node may start only if this holds."),
    "until": Form("until condition", "The node ends in success when this holds."),
    "fail": Form("fail condition", "The node ends in failure when this holds."),
    "limit": Form("limit 100", "The node times out after so many steps, or `choices`."),
    "reward": DECLARATIONS["reward"],
    "sees": Form("sees a, b", "What the node's learner sees. By default, every variable."),
    "learn": Form("learn dqn(key=value)", "The node's learner, and its settings."),
}
STATEMENTS = {
    "do": Form("do Name(arguments)", "Calls a node, or takes an action."),
    "choose": Form("choose a, B(?) if condition", "A choice that is learned."),
    "try": Form("try Name(arguments)", "A call that may fail without failing the machine."),
    "if": Form("if condition:", "Runs its block if the condition holds."),
    "elif": Form("elif condition:", "A further case of an `if`."),
    "else": Form("else:", "The last case of an `if`, or what follows a failed `try`."),
    "while": Form("while condition:", "Repeats its block while the condition holds."),
    "loop": Form("loop:", "Repeats its block."),
    "for": Form("for name in 0..3:", "Runs its block for each value. A range has both its ends."),
    "random": Form("random:", "Runs one of its `weight:` blocks, drawn by weight."),
    "state": Form("state name:", "A block that `goto` can reach. The first is the start."),
    "goto": Form("goto name", "Goes to a state."),
    "return": Form("return failed", "Ends the machine, in success unless it says `failed`."),
    "break": Form("break", "Leaves the loop."),
    "continue": Form("continue", "Starts the loop's next round."),
    "pass": Form("pass", "Does nothing."),
}
PRACTICE = {"practice": Form("practice Name(?) for 1000", "Trains a node by itself first.")}
FORMS = DECLARATIONS | CLAUSES | STATEMENTS | PRACTICE

# The lines of blocks that start with no keyword.
WITHIN = {
    "observe": "name: 0..4 = expression",
    "train": "name = value",
    "actions": "left, right, fire = 5",
    "enum": "a, b, c",
    "choose": "name if condition:",
    "random": "0.5: do Name",
    "env": FORMS["wrap"].example,
}

BUILT_IN = {
    "obs": "The environment's observation.",
    "info": 'The environment\'s `info`, as in `info.get("key", 0)`.',
    "env_reward": "The environment's last reward, 0 at the start.",
    "last_action": "The last action. At the start it is `none`, or zeros.",
    "prev": "The value of an expression one step ago.",
    "succeeded": "In a node's `reward`: whether this step ended the node in success.",
    "failed": "In a node's `reward`: whether this step ended the node in failure.",
    "timed_out": "In a node's `reward`: whether this step reached the node's `limit`.",
}
