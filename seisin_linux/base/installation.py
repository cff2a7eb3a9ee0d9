"""Where this program's own files lie."""

import os
import sys

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def data_folder(name: str) -> str:
    """`profiles` or `bpf`: inside the package in a wheel, and beside it in a checkout."""
    inside = f"{PACKAGE}/{name}"
    return inside if os.path.isdir(inside) else f"{os.path.dirname(PACKAGE)}/{name}"


def python_command(statements: str) -> list[str]:
    """Runs code of this package inside a run. It skips `site`, as hooks are called often."""
    # Under read = "territory" a checkout cannot be listed, so the package is loaded by path.
    checkout = None if PACKAGE.endswith("-packages/seisin_linux") else os.path.dirname(PACKAGE)
    search = [p for p in sys.path[0 if sys.flags.safe_path else 1 :] if p != checkout]
    loader = (
        f"import sys;sys.path[:]={search!a};"
        "import importlib.util as util;"
        f"spec=util.spec_from_file_location('seisin_linux',{PACKAGE + '/__init__.py'!a});"
        "spec.loader.exec_module(sys.modules.setdefault(spec.name,util.module_from_spec(spec)));"
    )
    return [sys.executable, "-ISBc", loader + statements]
