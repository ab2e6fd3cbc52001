"""Four floats at a time, in a register, for kernels.

A row of tags is too short for the compiler to vectorise well: its checks cost more than the sums.
So a kernel says so itself, as in ``for j in range(0, width, LANES): load(a, i, j) * x``. Arrays
are two-dimensional and in C order. Under ``NUMBA_DISABLE_JIT=1`` the operations are plain NumPy,
which checks every index.
"""

from typing import Any

import numba

from seqcrowd.execution.lanes_plain import LANES as LANES

_lanes: Any
if numba.config.DISABLE_JIT:
    from seqcrowd.execution import lanes_plain as _lanes
else:
    from seqcrowd.execution import lanes_llvm as _lanes

spread, load, load_or_zero, store = _lanes.spread, _lanes.load, _lanes.load_or_zero, _lanes.store
larger, largest, total = _lanes.larger, _lanes.largest, _lanes.total
add_rounded = _lanes.add_rounded
