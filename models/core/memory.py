"""How much memory a model may take."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

CGROUPS = Path("/sys/fs/cgroup")
OWN_GROUP = Path("/proc/self/cgroup")
# For cgroup versions 2 and 1: the limit, what is in use, and the part of that which is only cache.
COUNTERS = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare  # torch reuses the blocks that it holds
    return min([psutil.virtual_memory().available, *_left_in_containers()])


def _left_in_containers() -> list[int]:
    """Returns the bytes left under each cgroup limit, which the machine's free memory ignores."""
    groups = {Path()}
    left = []
    with suppress(OSError):
        for line in OWN_GROUP.read_text().splitlines():
            own = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {own, *own.parents}
    for version, limit, used, cache in COUNTERS:
        for folder in (CGROUPS / version / group for group in groups):
            with suppress(OSError, ValueError):  # no such group, or "max"
                free = int((folder / limit).read_text()) - int((folder / used).read_text())
                counts = dict(
                    line.split() for line in (folder / "memory.stat").read_text().splitlines()
                )
                left.append(max(free + int(counts.get(cache, 0)), 0))
    return left
