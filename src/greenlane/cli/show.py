"""greenlane show"""

from pathlib import Path

from greenlane.cli.output import PrintOptions
from greenlane.loading import load_any


def show(policy: str, /, *, printing: PrintOptions | None = None) -> None:
    """Describe a saved policy.

    Args:
        policy: The policy file.
    """
    (printing or PrintOptions()).show(load_any(policy), inputs=[Path(policy)])
