"""Which Kokkos kernel is slow, why, and did my change help?

Import kroof before whatever starts Kokkos. Then:

    with kroof.profile() as p:
        simulate()
    print(p)
"""

import sys

# The wheel also installs on older ones, for the sake of the command.
if sys.hexversion < 0x03090000:
    raise ImportError("the kroof package needs Python 3.9 or later; the kroof command needs none")

from ._block import profile
from ._command import Error
from ._diff import Diff, diff
from ._profile import Profile, load
from ._region import region

__all__ = ["Diff", "Error", "Profile", "diff", "load", "profile", "region"]
