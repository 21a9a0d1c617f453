"""The little of a kernel's machine code that tells waiting from working.

NVIDIA does not document the encoding. These numbers are from `nvdisasm -hex`, sm_75 to sm_120.
"""

from cudadiag.model.hangs import Poll, Wait

SIZE = 16
_FIRST_KNOWN_ARCH, _FIRST_SPLIT_BRANCH = 70, 90
_BRANCH, _SLEEP, _TRY_BARRIER = 0x147, 0x15D, 0x1A7
_BARRIERS, _WARP_WAITS = {0x11D, 0x1C7}, {0x141, 0x148}
# Lower opcodes work on registers alone.
_FIRST_OUTWARD, _LOAD_CONSTANT = 0x110, 0x182
_LONGEST_RUN_ON = 12
_SWAPS = {0x1A9, 0x18B, 0x18D}
_ATOMICS = {0x1A8, 0x18A, 0x18C, *_SWAPS}
_LOADS = {0x180, 0x181, 0x184}
_GLOBAL_STORES = {0x185, 0x186, 0x18E, 0x1A6}
_FLOAT_ARITHMETIC = {0x020, 0x021, 0x023, 0x028, 0x029, 0x02B, 0x108}
_LONGEST_PLAIN_POLL = 12


class Code:
    """One function's instructions, by address. An older architecture's are all unknown."""

    def __init__(self, start: int, data: bytes, arch: int) -> None:
        offsets = range(0, len(data) - SIZE + 1, SIZE) if arch >= _FIRST_KNOWN_ARCH else ()
        words = {start + at: int.from_bytes(data[at : at + SIZE], "little") for at in offsets}
        self._opcodes = {address: word & 0x1FF for address, word in words.items()}
        jumps = ((at, word) for at, word in words.items() if self._opcodes[at] == _BRANCH)
        spans = ((at + SIZE + _distance(word, arch), at) for at, word in jumps)
        self._loops = sorted(
            (span for span in spans if start <= span[0] <= span[1]), key=lambda s: s[1] - s[0]
        )

    def _is_outward(self, address: int) -> bool:
        opcode = self._opcodes.get(address, _FIRST_OUTWARD)
        return opcode >= _FIRST_OUTWARD and opcode != _LOAD_CONSTANT

    def wait_at(self, address: int) -> tuple[Wait, int]:
        """What a thread here waits for, and the instruction that makes it wait.

        Past a barrier it may run on, up to the first instruction that others could notice.
        """
        steps = range(1, _LONGEST_RUN_ON if self._is_outward(address) else 2)
        last = next(filter(self._is_outward, (address - step * SIZE for step in steps)), 0)
        is_in_later_loop = any(last < first for first, _ in self.loops_around(address))
        if self._opcodes.get(last) in _BARRIERS and not is_in_later_loop:
            return "barrier", last
        return "warp" if self._opcodes.get(address) in _WARP_WAITS else "", address

    def loops_around(self, address: int) -> list[tuple[int, int]]:
        """The first and last address of each, innermost first."""
        return [(first, last) for first, last in self._loops if first <= address <= last]

    def poll_in(self, first: int, last: int) -> Poll:
        used = {self._opcodes.get(address, 0) for address in range(first, last + 1, SIZE)}
        if used & (_GLOBAL_STORES | _FLOAT_ARITHMETIC):
            return ""
        if _TRY_BARRIER in used:
            return "barrier"
        if used & _SWAPS:
            return "lock"
        is_idle = _SLEEP in used or last - first < _LONGEST_PLAIN_POLL * SIZE
        return "memory" if used & _ATOMICS or (used & _LOADS and is_idle) else ""


def _distance(word: int, arch: int) -> int:
    """A branch's signed distance in bytes from the instruction after it."""
    steps = (word >> 34) & ((1 << 48) - 1)
    steps -= (steps >> 47) << 48
    return 4 * (steps << 8 | (word >> 16) & 0xFF if arch >= _FIRST_SPLIT_BRANCH else steps)
