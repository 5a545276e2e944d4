"""How a command gives up."""


class CommandError(Exception):
    """Printed as one message, with exit status 2."""
