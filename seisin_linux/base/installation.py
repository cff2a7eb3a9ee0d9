"""Where this program's own files lie."""

import os

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def data_folder(name: str) -> str:
    """`profiles` or `bpf`: inside the package in a wheel, and beside it in a checkout."""
    inside = f"{PACKAGE}/{name}"
    return inside if os.path.isdir(inside) else f"{os.path.dirname(PACKAGE)}/{name}"
