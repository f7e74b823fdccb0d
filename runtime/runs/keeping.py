"""Decides when to save a run, and which of its policies is the best. A thread does the writing."""

from concurrent.futures import Future, ThreadPoolExecutor
from math import inf
from time import monotonic

from hierarq.runtime.lasting import state_of
from hierarq.runtime.runs.checkpoints import Checkpoints
from hierarq.runtime.runs.saving import Policy, Writer, reporting_failure
from hierarq.runtime.training import Training

CHECKPOINTS = 10  # The fewest in a run with networks, which may diverge at any time.
JUDGEMENTS = 20
FEWEST_EPISODES = 10  # for a judgement


class Keeper:
    lasting = ("best_return", "judged_at", "judged_episodes", "judged_returns")

    def __init__(self, writer: Writer, checkpoints: Checkpoints, training: Training) -> None:
        self.writer, self._checkpoints, self._training = writer, checkpoints, training
        settings, networks = training.settings, training.program.networks
        can_diverge = any(not each.learner.settings.frozen for each in networks)
        self._spacing = settings.steps / CHECKPOINTS if can_diverge else inf
        self._period, self._term = settings.checkpoint_seconds, settings.steps / JUDGEMENTS
        self._due_step, self._due_time = -1.0, 0.0
        self.best_return: float | None = None
        self.judged_at, self.judged_episodes, self.judged_returns = 0, 0, 0.0
        self._best: Policy | None = None  # Until it is written.
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def watch(self) -> None:
        steps = self._training.steps
        if steps >= self.judged_at + self._term:
            self.judge()
        if steps > self._due_step or monotonic() > self._due_time:
            self.save()

    def judge(self) -> None:
        """By the episodes since the last judgement, so that it takes no step of its own."""
        self.judged_at, record = self._training.steps, self._training.machine.state.run[0]
        episodes, returns = int(record["episodes"]), float(record["all_returns"])
        if episodes - self.judged_episodes < FEWEST_EPISODES:
            return
        mean = (returns - self.judged_returns) / (episodes - self.judged_episodes)
        self.judged_episodes, self.judged_returns = episodes, returns
        if self.best_return is None or mean >= self.best_return:
            self.best_return, self._best = mean, Policy.of(self._training.learned())

    def save(self, latest: Policy | None = None) -> None:
        self.wait()
        latest = latest or Policy.of(self._training.learned())
        best, self._best = latest if self.best_return is None else self._best, None
        write_checkpoint = self._checkpoints.prepared(state_of([self._training, self]))

        def write() -> None:
            try:
                # A best policy that the checkpoint counts on must be there before it.
                self.writer.write_best(best)
                with reporting_failure(self.writer.folder):
                    write_checkpoint()
                self.writer.write(latest)
            except BaseException:
                self._due_time = 0.0  # So that training hears of it at once.
                raise

        self._due_step = self._training.steps + self._spacing
        self._due_time = monotonic() + self._period
        self._writing = self._thread.submit(write)

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()
