"""A module for each command, imported only when it runs, so that `--help` stays quick."""
