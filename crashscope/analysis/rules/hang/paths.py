"""Paths in a graph in which each node has at most one edge, as a waiter waits for one thing."""

from collections.abc import Mapping


def follow(edges: Mapping[int, int], start: int) -> list[int]:
    """The nodes from `start` on, each once."""
    path = {start: None}
    while (start := edges.get(start, start)) not in path:
        path[start] = None
    return list(path)


def find_cycle(edges: Mapping[int, int]) -> list[int]:
    left = dict(edges)
    for start in edges:
        path = [start]
        while path[-1] in left:
            path.append(left.pop(path[-1]))
        if path[-1] in path[:-1]:
            return path[path.index(path[-1]) : -1]
    return []
