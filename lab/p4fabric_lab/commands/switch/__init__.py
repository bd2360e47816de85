"""`p4fabric switch`, which is also `p4fabric_switch_grpc` for scripts that want one word."""

import gc
import sys
from collections.abc import Sequence

from p4fabric_lab.commands.switch.options import parse_options
from p4fabric_lab.errors import BadInputError


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(100_000)  # as for `p4fabric`, which one of the two names bypasses
    try:
        options = parse_options(sys.argv[1:] if arguments is None else arguments)
        from p4fabric_lab.commands.switch.serving import serve

        serve(options)
    except BadInputError as error:
        from p4fabric_lab.console import print_line

        print_line(f"error: {error}", "red", stderr=True)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
