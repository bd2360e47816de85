"""Puts the failure of a user's own program or app in terms of their file."""

from collections.abc import Iterator
from contextlib import contextmanager

from p4fabric.connection import PipelineRefusedError
from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.inputs.programs import describe, place_of_failure


@contextmanager
def blaming_users_files(experiment: Experiment) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, PipelineRefusedError) and experiment.program:
            raise BadInputError(f"{experiment.program.config}: {error}") from None
        for path in experiment.apps:
            if place := place_of_failure(error, path):
                raise RunError(place.says(describe(error))) from None
        raise
