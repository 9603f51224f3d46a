"""Running jobs on a Ray cluster whose nodes see the same files."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from typing import Any, TypeVar

from edgecancer.errors import EdgeCancerError, require_extra

T = TypeVar("T")
# How often a job is started again after its worker or its node dies.
RETRIES = 3
# A small network gains little from more.
CPUS_EACH = 2


def run_on_cluster(work: Callable[[T], object], jobs: Sequence[T], address: str) -> Iterator[T]:
    """Do each job in a worker of its own, and yield it when it is done."""
    require_extra("cluster", "--cluster")
    import ray

    # Ray reports a worker's death on stdout, which is for results.
    with redirect_stdout(sys.stderr):
        yield from _run(ray, work, jobs, address)


def _run(ray: Any, work: Callable[[T], object], jobs: Sequence[T], address: str) -> Iterator[T]:
    try:
        ray.init(address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise EdgeCancerError(f"Cannot join a Ray cluster at {address}: {error}") from None
    try:
        most = {key: max(n["Resources"].get(key, 0) for n in ray.nodes()) for key in ("CPU", "GPU")}
        needs = {"num_cpus": min(most["CPU"], CPUS_EACH), "num_gpus": min(most["GPU"], 1)}
        task = ray.remote(**needs, max_retries=RETRIES, max_calls=1)(work)
        running = {task.remote(job): job for job in jobs}
        while running:
            (done,), _ = ray.wait(list(running))
            ray.get(done)
            yield running.pop(done)
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, EdgeCancerError) else error from None
    except ray.exceptions.RayError as error:
        raise EdgeCancerError(
            f"The cluster failed: {error} Repeat the command to resume."
        ) from None
    finally:
        ray.shutdown()
