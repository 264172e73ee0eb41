"""A file system that may lose whatever was not synced, fed by the log of the commit_faults shim.

It promises only what POSIX does: a file's bytes last once the file is synced, and a change to a
directory once that directory is. Any of the other changes may survive, or not.
"""

import os
from pathlib import Path


class Node:
    def __init__(self, is_directory):
        self.is_directory = is_directory
        self.entries = {}
        self.written = self.synced = b""


class Disk:
    def __init__(self, top):
        """Everything that is below `top` now is safely stored. Only that tree is modelled."""
        self.top = os.path.abspath(top)
        self.root = self._read(Path(top))
        self.stored = {}
        self._remember(self.root)
        self.pending = []  # each a list of (directory, name, node or None), applied as one
        self.open = {}

    def _read(self, path):
        node = Node(path.is_dir())
        if node.is_directory:
            node.entries = {child.name: self._read(child) for child in path.iterdir()}
        else:
            node.written = node.synced = path.read_bytes()
        return node

    def _remember(self, directory):
        for name, node in directory.entries.items():
            self.stored[directory, name] = node
            self._remember(node)

    def _find(self, path):
        relative = os.path.relpath(os.path.abspath(path), self.top)
        if relative.startswith(".."):
            return None
        node = self.root
        for name in Path(relative).parts:
            node = node and node.entries.get(name)
        return node

    def _change(self, *edits):
        step = [(self._find(Path(path).parent), Path(path).name, node) for path, node in edits]
        for directory, name, node in step:
            directory.entries[name] = node
        self.pending.append(step)

    def _sync(self, node):
        node.synced = node.written
        # A rename lasts once its target's directory is synced, and so does all that it builds on.
        needed, lasting = set(), []
        for step in reversed(self.pending):
            places = {(directory, name) for directory, name, _ in step}
            if step[-1][0] is node or places & needed:
                needed |= places
                lasting.append(step)
        for step in reversed(lasting):
            self.pending = [other for other in self.pending if other is not step]
            self.stored.update({(directory, name): new for directory, name, new in step})

    def apply(self, line):
        """Returns whether the call changed anything."""
        call, result, first, second = line.split("\t")
        if call == "mkdir" or (call == "create" and not self._find(first)):
            self._change((first, Node(call == "mkdir")))
        if call in ("create", "open"):
            self.open[result] = self._find(first)
        elif call == "write":
            self.open[result].written += bytes.fromhex(first)
        elif call == "fsync" and self.open[result]:
            self._sync(self.open[result])
        elif call == "rename":
            self._change((first, None), (second, self._find(first)))
        elif call == "remove":
            self._change((first, None))
        return call not in ("open", "write")

    def after_failure(self, survives):
        """The files by name, where `survives()` decides the fate of each unsynced change."""
        entries = dict(self.stored)
        for step in self.pending:
            if survives():
                entries.update({(directory, name): node for directory, name, node in step})

        def files(directory, prefix):
            for (parent, name), node in entries.items():
                if parent is directory and node and node.is_directory:
                    yield from files(node, f"{prefix}{name}/")
                elif parent is directory and node:
                    yield prefix + name, node.synced

        return dict(files(self.root, ""))
