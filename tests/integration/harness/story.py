"""Events and failures in a form that is short to assert on."""

from .files import ORDERS


def story(daemon, *arguments, fields=("type", "path")):
    """The journal as strings, such as "created in/a.csv", with paths relative to the volume."""
    return [
        " ".join(str(event[field]).removeprefix(f"{ORDERS}/") for field in fields)
        for event in daemon.events(*arguments)
    ]


def errno_of(function, *arguments):
    """The errno that a call fails with, or 0."""
    try:
        function(*arguments)
    except OSError as error:
        return error.errno
    return 0
