"""Gives each feature its place as it is declared, so that no code holds a bare offset."""

from __future__ import annotations


class Layout:
    """The names of an array's rows. Models are trained on their order, so add only at the end."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def row(self, name: str) -> int:
        return self.rows(name).start

    def rows(self, *names: str) -> slice:
        self.names += names
        return slice(len(self.names) - len(names), len(self.names))

    def find(self, *names: str) -> list[int]:
        return [self.names.index(name) for name in names]
