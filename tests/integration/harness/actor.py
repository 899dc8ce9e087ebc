"""Another process, which runs Python statements when told to.

A test's own process is the ancestor of everything that it starts, so all of those would see its
stages. Actors are each other's siblings, and so as unrelated as any two programs.
"""

import ast
import os

PYTHON = "/usr/bin/python3"

PROGRAM = """
import ctypes, errno, fcntl, mmap, os, signal, subprocess, sys, tempfile, threading
from os import O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY
def read(path):
    with open(path, "rb") as file:
        return file.read()
def write(path, data):
    with open(path, "wb") as file:
        file.write(data)
V = os.environ["V"]
for line in sys.stdin:
    source = eval(line)
    try:
        try:
            code = compile(source, "<test>", "eval")
        except SyntaxError:
            code = compile(source, "<test>", "exec")
        print(repr((0, eval(code))), flush=True)
    except OSError as error:
        print(repr((error.errno, None)), flush=True)
"""


class Actor:
    """Calling it runs a statement, and returns its value or raises its OSError.

    It starts in the volume, unless `cwd` says otherwise. `V` is the volume's path.
    """

    def __init__(self, daemon, cwd=None, **options):
        self.process = daemon.spawn(PYTHON, "-ISc", PROGRAM, **options)
        self(f"os.chdir({str(cwd or daemon.volume)!r})")

    def __call__(self, source):
        print(repr(source), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the actor died at {source}:\n{self.process.stderr.read()}"
        number, value = ast.literal_eval(answer)
        if number:
            raise OSError(number, os.strerror(number), source)
        return value

    def errno(self, source):
        """The errno that a statement fails with, or 0."""
        try:
            self(source)
        except OSError as error:
            return error.errno
        return 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def exit(self):
        """Ends it normally, with whatever it has open still open."""
        print(repr("os._exit(0)"), file=self.process.stdin, flush=True)
        assert self.process.wait() == 0
