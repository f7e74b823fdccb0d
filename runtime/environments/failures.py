"""The ways in which an environment can let a run down."""

import traceback
from types import TracebackType

from hierarq.grammar.diagnostics import HierarqError

OLD_GYM = "If it was written for the old `gym` API, port it, or wrap it with Shimmy"


class SimulatorError(HierarqError):
    """An environment raised an error, hung or died. What has been learned is sound."""

    @staticmethod
    def of(error: Exception) -> SimulatorError:
        own_part = traceback.format_exception(error.with_traceback(_below_us(error)))
        return SimulatorError(f"the environment failed:\n{''.join(own_part).rstrip()}")


class SimulatorLost(SimulatorError):
    """A machine of a cluster has gone, and another can take over."""


def old_interface(method: str, results: str) -> HierarqError:
    return HierarqError(f"the environment's `{method}` must return ({results}). {OLD_GYM}")


def _below_us(error: Exception) -> TracebackType | None:
    place = error.__traceback__
    while place and place.tb_next and place.tb_frame.f_globals.get("__package__") == __package__:
        place = place.tb_next
    return place
