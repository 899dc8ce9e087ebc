"""The `landfall` fixture for pytest. These names are for a test's annotations."""

from .control import LandfallError
from .fixture import Event, Landfall, Run

__all__ = ["Event", "Landfall", "LandfallError", "Run"]
