"""Compiles the profiles whose sources have changed, and rewrites the docs' table of them."""

import argparse
import sys

from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.tofino.profiles import load_profile, ready_profiles
from p4fabric_lab.tofino.reports import TABLE, breach, is_stale, refresh, stored_report, table


def main() -> None:
    parser = argparse.ArgumentParser("python -m p4fabric_lab.tofino", description=__doc__)
    parser.add_argument("--profile", action="append", choices=ready_profiles(), help="only this")
    parser.add_argument("--all", action="store_true", help="changed or not")
    options = parser.parse_args()
    failed = False
    for name in options.profile or ready_profiles():
        print(f"{name}: ", end="", flush=True)
        if options.all or is_stale(name):
            refresh(name)
        report = stored_report(name)
        assert report
        TABLE.write_text(table())
        problem = breach(load_profile(name), report)
        outcome = "does not fit, as recorded" if report.refusal else f"{report.stages} stages"
        print(f"FAILED: {problem}" if problem else outcome)
        failed |= bool(problem)
    sys.exit(failed)


if __name__ == "__main__":
    try:
        main()
    except (BadInputError, RunError) as error:
        sys.exit(f"error: {error}")
