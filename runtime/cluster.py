"""Joins a Ray cluster that is already running. It never starts one."""

import logging
import socket
from math import ceil
from typing import Any
from urllib.parse import urlsplit

from hierarq.grammar.diagnostics import HierarqError

KNOCK = 5.0  # seconds


def joined(address: str) -> Any:
    """Gives the `ray` module."""
    try:
        import ray
    except ImportError:
        raise HierarqError('Ray is not installed; run `pip install "hierarq[ray]"`') from None
    if not ray.is_initialized():
        try:
            if address != "auto":  # Ray itself would go on trying for many minutes.
                place = urlsplit(address if "//" in address else f"//{address}")
                if not place.port:
                    raise ValueError("write `host:port`, or `auto`")
                socket.create_connection((place.hostname, place.port), KNOCK).close()
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError) as error:
            remedy = "`ray start --head` starts one"
            raise HierarqError(f"no Ray cluster answers at {address} ({error}); {remedy}") from None
    return ray


def seats_in(ray: Any) -> list[dict[str, str]]:
    """A label selector for each core, taking the nodes in turn.

    With `SPREAD`, or with a soft affinity, Ray may put every actor on one node.
    """
    cores = {x["NodeID"]: ceil(x["Resources"].get("CPU", 0)) for x in ray.nodes() if x["Alive"]}
    nodes = [node for turn in range(max(cores.values())) for node in cores if turn < cores[node]]
    return [{"ray.io/node-id": each} for each in nodes or cores]


def awaited(reference: Any) -> Any:
    """A remote call's result. An error of ours is raised as it would be here."""
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, HierarqError):
            raise error.cause from None
        raise HierarqError(f"a worker on the cluster failed: {error}") from None
