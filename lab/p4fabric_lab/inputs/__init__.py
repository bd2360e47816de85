"""From users' files to an `Experiment`. Whatever is wrong with them raises `BadInputError`."""
