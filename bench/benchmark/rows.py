"""What a suite is made of."""

from dataclasses import dataclass
from typing import Callable, Optional, Sequence

from .lab import Lab

SECONDS = ((1e-6, "µs"), (1e-3, "ms"), (1, "s"))
BYTES = ((1 << 10, "KiB"), (1 << 20, "MiB"), (1 << 30, "GiB"))
COUNT = ((1, ""),)


@dataclass
class Target:
    """The subject's median is at most `limit` times the peer's or, with no peer, `limit`."""

    subject: str
    limit: float
    peer: Optional[str] = None


@dataclass
class Row:
    """`measure(lab, subject)` returns one figure. If `compared`, ratios are to the first."""

    key: str
    title: str
    subjects: Sequence[str]
    measure: Callable[[Lab, str], float]
    targets: Sequence[Target] = ()
    units: Sequence[tuple[float, str]] = SECONDS
    compared: bool = True


@dataclass
class Suite:
    """One that is not `by_default` runs only when it or a row of it is named."""

    title: str
    rows: Sequence[Row]
    by_default: bool = True
