"""The `p4fabric` command line. Each module here declares a command, and imports what does its
work only when it runs, so that `--help` is quick.
"""

import gc
import os
import pkgutil
import sys
from importlib import import_module

from p4fabric_lab.cli.common import app
from p4fabric_lab.errors import BadInputError, RunError

_INTERRUPTED = 130

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def main() -> None:
    # Starting a run makes half a million objects that last, and each collection would walk them.
    gc.set_threshold(1_000_000)
    # Our matrices are sparse, and OpenBLAS's idle threads spin for a while as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="p4fabric")
    except (BadInputError, RunError, MemoryError) as error:
        from p4fabric_lab.console import print_line

        print_line(f"error: {str(error) or 'out of memory'}", "red", stderr=True)
        sys.exit(2 if isinstance(error, BadInputError) else 1)
    except RuntimeError as error:
        # DuckDB raises this in place of KeyboardInterrupt.
        if str(error) != "Query interrupted":
            raise
        sys.exit(_INTERRUPTED)
    finally:
        gc.freeze()  # or the interpreter walks them all once more as it ends
