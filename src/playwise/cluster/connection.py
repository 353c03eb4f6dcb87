"""Reaching a Dask scheduler, and what the user is told when the cluster fails."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import TYPE_CHECKING

from playwise.core.errors import PlaywiseError

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 10.0, 30.0
_SECONDS_TO_ANSWER = 120.0


@contextmanager
def connected(address: str) -> Iterator["Client"]:
    """A client of our own. Closing it frees all that the fit has on the workers, however the fit ends."""
    client = _client(address)
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    try:
        wait_for_workers(client)
        _check_versions(client)
        yield client
    except KilledWorker:
        raise PlaywiseError(
            "One step of the fit has killed several workers in turn, most likely for want of memory.",
            "Give each worker more memory, add workers, or split the largest files.",
        ) from None
    except (CancelledError, OSError, RuntimeError) as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise PlaywiseError(
            f"The scheduler at {address} was lost, or it cancelled the fit.",
            "See the scheduler's log, and fit again once it is running.",
        ) from None
    finally:
        _close(client)


def worker_addresses(client: "Client") -> list[str]:
    """The current workers. Raises CancelledError if the scheduler is lost, or no longer answers."""
    if client.status != "running":
        raise CancelledError
    try:
        return sorted(client.nthreads(callback_timeout=_SECONDS_TO_ANSWER))
    except OSError as error:
        raise CancelledError from error


def wait_for_workers(client: "Client") -> list[str]:
    """Their addresses, once there is at least one."""
    deadline = time.monotonic() + _SECONDS_FOR_A_WORKER
    while not (workers := worker_addresses(client)):
        if time.monotonic() > deadline:
            raise PlaywiseError("The scheduler has no workers.", "Start some with `dask worker ADDRESS`.")
        time.sleep(0.1)
    return workers


def _client(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise PlaywiseError(
            "Fitting on a cluster needs Dask, which is not installed.",
            'Run pip install "playwise[cluster]" here and on every machine of the cluster.',
        ) from None
    remedy = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
    # Given no address, Dask would start a cluster of its own.
    if not isinstance(address, str) or not address.strip():
        raise PlaywiseError(f"The scheduler's address is {address!r}.", remedy)
    # `__new__` and `__init__` apart, since a client that failed to start holds up exit unless it is closed.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, timeout=_SECONDS_TO_CONNECT, set_as_default=False, name="playwise")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        _close(client)
        if address.startswith("tls:"):
            remedy = "Check the address, and the certificates in Dask's settings distributed.comm.tls."
        raise PlaywiseError(
            f"Cannot reach a Dask scheduler at {address}: {str(error).rstrip('.')}.", remedy
        ) from None
    return client


def _close(client: "Client") -> None:
    """Quietly: without its scheduler Dask logs a traceback, and the user gets our message."""
    logger, quiet = logging.getLogger("distributed.client"), logging.Filter("nothing")
    logger.addFilter(quiet)
    try:
        with suppress(OSError, CancelledError):
            client.close(timeout=_SECONDS_TO_CONNECT)
    finally:
        logger.removeFilter(quiet)


def _check_versions(client: "Client") -> None:
    for package, ours in _versions().items():
        for worker, theirs in client.run(metadata.version, package, on_error="return").items():
            # Any other error is that of a worker which is just leaving.
            if isinstance(theirs, str | metadata.PackageNotFoundError) and theirs != ours:
                found = f"{package} {theirs}" if isinstance(theirs, str) else f"no {package}"
                raise PlaywiseError(
                    f"The worker at {worker} has {found}, and this machine has {ours}.",
                    "Install the same packages on every machine of the cluster.",
                )


def _versions() -> dict[str, str]:
    """Tasks are pickled by name, and the shuffle relies on Polars' hashes, which vary by version."""
    return {package: metadata.version(package) for package in ("playwise", "polars")}
