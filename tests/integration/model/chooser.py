"""Picks the next operation. A few names and a look at the model make collisions common."""

import random
from os import O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY
from posixpath import join

from .volume import FOLDER

FILE_NAMES = ["a", "b", "c", "x.tmp"]
FOLDER_NAMES = ["d", "e", ".hidden"]
MAX_DEPTH = 3

WEIGHTS = {
    "open": 24, "write": 14, "ftruncate": 2, "fsync": 2, "pread": 6, "fstat": 2, "close": 12,
    "kill": 1, "exit": 0.5, "read": 8, "stat": 5, "list": 4, "truncate": 2, "mkdir": 3, "rmdir": 2,
    "unlink": 4, "link": 4, "rename": 10,
}


class Chooser:
    def __init__(self, seed, volume, processes):
        self.random = random.Random(seed)
        self.volume = volume
        self.processes = processes
        self.count = 0

    def choose(self):
        """Returns a method of the model by name, a process, and the other arguments."""
        while True:
            self.count += 1
            [name] = self.random.choices(list(WEIGHTS), WEIGHTS.values())
            if arguments := self._on_descriptor(name) or self._on_paths(name):
                return (name, *arguments)

    def _sometimes(self, chance):
        return self.random.random() < chance

    def _size(self):
        """Now and then it crosses a page of the kernel's cache."""
        return self.random.randrange(9000 if self._sometimes(0.1) else 12)

    def _on_descriptor(self, name):
        usable = [key for key, descriptor in self.volume.descriptors.items()
                  if (descriptor.writes or name not in ("write", "ftruncate", "kill"))
                  and (descriptor.reads or name != "pread")]
        if not usable:
            return None
        who, number = self.random.choice(usable)
        # An exit closes files in no promised order, which shows if two of them have one name.
        if name == "exit" and any((who, path) in self.volume.stages for path in self.volume.owed):
            return None
        return {
            "write": (who, number, b"<%d>" % self.count, self._size()),
            "ftruncate": (who, number, self._size()),
            **dict.fromkeys(["fsync", "pread", "fstat", "close"], (who, number)),
            **dict.fromkeys(["kill", "exit"], (who,)),
        }.get(name)

    def _folders(self):
        return [path for path, found in self.volume.published.items() if found is FOLDER]

    def _any_path(self, names):
        """Mostly in a folder that exists, and mostly with one of these names."""
        folder = self.random.choice([p for p in self._folders() if p.count("/") < MAX_DEPTH - 1])
        if self._sometimes(0.03):
            folder = self.random.choice(FILE_NAMES + FOLDER_NAMES)
        if self._sometimes(0.1):
            names = FILE_NAMES + FOLDER_NAMES
        return join(folder, self.random.choice(names))

    def _used_path(self):
        used = [*filter(None, self.volume.published), *(path for _, path in self.volume.stages)]
        if used and self._sometimes(0.85):
            return self.random.choice(used)
        return self._any_path(FILE_NAMES)

    def _flags(self):
        """Any that POSIX gives a meaning."""
        access = self.random.choice([O_RDONLY, O_WRONLY, O_WRONLY, O_RDWR, O_RDWR])
        flags = access | self.random.choice([0, O_CREAT, O_CREAT, O_CREAT, O_CREAT | O_EXCL])
        if access != O_RDONLY:
            flags |= O_TRUNC * self._sometimes(0.5) | O_APPEND * self._sometimes(0.2)
        return flags

    def _on_paths(self, name):
        weights = [4 if process.may_write else 1 + process.may_read for process in self.processes]
        [who] = self.random.choices(self.processes, weights)
        path = self._used_path()
        is_folder = self.volume.seen(who, path) is FOLDER
        other = self._any_path(FOLDER_NAMES if is_folder else FILE_NAMES)

        if name == "open":
            path, flags = self.random.choice([path, self._any_path(FILE_NAMES)]), self._flags()
            opens_folder = flags == O_RDONLY and self.volume.seen(who, path) is FOLDER
            return None if opens_folder else (who, self.count, path, flags)
        return {
            "list": (who, self.random.choice([*self._folders(), path])),
            "truncate": (who, path, self._size()),
            "mkdir": (who, self._any_path(FOLDER_NAMES)),
            "rmdir": (who, self.random.choice([*filter(None, self._folders()), path])),
            **dict.fromkeys(["read", "stat", "unlink"], (who, path)),
            **dict.fromkeys(["link", "rename"], (who, path, other)),
        }.get(name)
