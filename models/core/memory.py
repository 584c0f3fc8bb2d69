"""How much memory a model may take."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

CGROUPS = Path("/sys/fs/cgroup")
OWN_GROUP = Path("/proc/self/cgroup")


class _CgroupLayout(NamedTuple):
    """Where one version of cgroups keeps its memory counters."""

    subfolder: str
    limit_file: str
    usage_file: str
    cache_stat: str  # the entry of memory.stat for the part of the usage that is only cache


CGROUP_V1 = _CgroupLayout(
    "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
)
CGROUP_V2 = _CgroupLayout("", "memory.max", "memory.current", "inactive_file")


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        # Torch reuses the blocks that it has reserved.
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    return min([psutil.virtual_memory().available, *_free_in_cgroups()])


def _free_in_cgroups() -> list[int]:
    """Returns the bytes left under each cgroup limit, which the machine's free memory ignores."""
    groups = {Path()}
    with suppress(OSError):
        for line in OWN_GROUP.read_text().splitlines():
            group = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {group, *group.parents}
    free_bytes = []
    for layout in (CGROUP_V2, CGROUP_V1):
        for group in groups:
            folder = CGROUPS / layout.subfolder / group
            with suppress(OSError, ValueError):  # no such group, or "max"
                limit = int((folder / layout.limit_file).read_text())
                usage = int((folder / layout.usage_file).read_text())
                stat_lines = (folder / "memory.stat").read_text().splitlines()
                stats = dict(line.split() for line in stat_lines)
                free_bytes.append(max(limit - usage + int(stats.get(layout.cache_stat, 0)), 0))
    return free_bytes
