"""What the launchers tell the user."""

import sys


class LaunchError(Exception):
    """Ends the launch with one line."""


def say(message: str) -> None:
    print("launch:", *message.splitlines(), file=sys.stderr, flush=True)
