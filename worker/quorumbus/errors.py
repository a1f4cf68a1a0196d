"""Errors whose text is all that a user needs to see."""


class SetupError(Exception):
    """The app, an option or an input file is wrong. Commands exit with 2."""


class ServerError(Exception):
    """Kafka or Redis cannot be reached, or is unfit. Commands exit with 1."""
