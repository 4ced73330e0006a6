"""Errors that are the user's to fix, as opposed to bugs."""


class DriftlineError(Exception):
    """Its message is one line that names the cause and the place. A command prints it and exits 2."""


class MissingExtraError(DriftlineError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra: in a checkout, pip install ".[{extra}]"')
