"""What every picture needs."""

import textwrap
from typing import Any

from .._util.checks import optional


def axes_for(ax: Any, width: float, height: float) -> Any:
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.figure(figsize=(width, height), layout="constrained").gca() if ax is None else ax


def plain_text(label: object) -> str:
    """Wrapped, and never read as a formula."""
    lines = textwrap.wrap(str(label), 32, max_lines=3, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")
