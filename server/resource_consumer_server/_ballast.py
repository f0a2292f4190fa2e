"""Resident memory, in blocks that are as cheap to take and give back as the kernel allows."""

import mmap
import sys
from contextlib import suppress

# Unmapping is the only way to give memory back at once on both Linux and macOS, and it takes a whole block.
# A block is one huge page, which costs a tenth of the small pages that it stands for.
BLOCK_BYTES = 2 * 2**20
_MADV_HUGEPAGE = 14
_MADV_POPULATE_WRITE = 23  # takes all of a block's page faults in one call


class Ballast:
    def __init__(self) -> None:
        self.size = 0
        self._blocks: list[mmap.mmap] = []

    def step_towards(self, size: int) -> None:
        """Map or unmap one block. `size` is in whole pages. Raises OSError if the system refuses to map more."""
        if self.size > size:
            block = self._blocks.pop()
            self.size -= len(block)
            block.close()
        else:
            block = _resident_block(min(BLOCK_BYTES, size - self.size))
            self._blocks.append(block)
            self.size += len(block)


def _resident_block(size: int) -> mmap.mmap:
    block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if sys.platform == "linux":
        for advice in (_MADV_HUGEPAGE, _MADV_POPULATE_WRITE):
            with suppress(OSError):  # an older kernel only makes the next line slower
                block.madvise(advice)
    # One byte in each page makes it resident. Not zero: the kernel may take back pages of zeros.
    block[:: mmap.PAGESIZE] = b"\xa5" * (size // mmap.PAGESIZE)
    return block
