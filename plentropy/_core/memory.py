"""How much memory a job may use."""

from __future__ import annotations

import re
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath

from plentropy.errors import OptionError

DEFAULT_SHARE = 0.6
_UNITS = {"": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("i", 1024))
}


def usable_bytes(limit: int | str | None) -> int:
    """Read a limit such as "2GB"; None means a share of what this process may use."""
    if limit is None:
        return int(_process_limit() * DEFAULT_SHARE)
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([kmgt]i?)?b?", str(limit).strip().lower())
    if not match or float(match[1]) == 0:
        raise OptionError(f"memory_limit must be bytes or a size such as '2GB', not {limit!r}.")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def _process_limit() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *_container_limits(Path("/"))])


@cache
def _container_limits(root: Path) -> list[int]:
    """The memory limits of this process's control groups and their ancestors, v1 or v2."""
    membership = root / "proc/self/cgroup"
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount = "memory" if controllers else ""
        # Past `memory.high` a process is not killed, but it is slowed to a crawl.
        names = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
        own = PurePosixPath(group.lstrip("/"))
        for folder, name in product((own, *own.parents), names):
            file = root / "sys/fs/cgroup" / mount / folder / name
            if file.exists() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return limits
