"""The threads and memory that this process may use."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from .._native import core
from .checks import whole_number


def _cgroup_values(root: str, controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for this process's control group and each one above it."""
    with suppress(OSError), open(os.path.join(root, "proc/self/cgroup")) as membership:
        for line in membership:
            _, controllers, path = line.rstrip("\n").split(":", 2)
            if controller not in controllers.split(","):
                continue
            parts = path.rstrip("/").split("/")
            for depth in range(len(parts)):
                folder = os.path.join(root, "sys/fs/cgroup", controller, *parts[: depth + 1])
                # A missing file, or the word "max", means no limit.
                with suppress(OSError, ValueError):
                    yield [int(word) for name in names for word in _words(folder, name)]


def _words(folder: str, name: str) -> list[str]:
    with open(os.path.join(folder, name)) as file:
        return file.read().split()


@cache
def cpu_quota(root: str = "/") -> float:
    """The cores that the container allows, by the /proc and /sys under `root`."""
    quotas = [
        *_cgroup_values(root, "", "cpu.max"),
        *_cgroup_values(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min((quota / period for quota, period in quotas if quota > 0), default=math.inf)


@cache
def _memory_limit() -> int:
    limits = [
        *_cgroup_values("/", "", "memory.max"),
        *_cgroup_values("/", "memory", "memory.limit_in_bytes"),
    ]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(limit for (limit,) in limits)])


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn, −1 is every allowed core and −2 all but one."""
    if n_jobs is not None and whole_number("n_jobs", n_jobs, -1024, 1024) > 0:
        return int(n_jobs)
    if n_jobs == 0:
        raise ValueError("n_jobs must be positive, negative to count from all cores, or None")
    allowed = math.ceil(min(core.openmp_thread_limit(), cpu_quota()))
    return max(1, allowed + 1 + int(n_jobs or -1))


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    previous = core.set_thread_count(thread_count(n_jobs))
    try:
        yield
    finally:
        core.set_thread_count(previous)


def require_memory(size: float, purpose: str, remedy: str = "") -> None:
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    limit = min(_memory_limit(), address_space if address_space > 0 else math.inf)
    if size > limit:
        raise MemoryError(
            f"{purpose} needs {size / 1e9:,.1f} GB, but this process may use {limit / 1e9:,.1f} GB"
            + (f"; {remedy}" if remedy else "")
        )
