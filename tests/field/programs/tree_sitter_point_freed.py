# Reading a node's position releases an integer that is still in use.
# report: https://github.com/tree-sitter/py-tree-sitter/issues/472
# batch: 2
# python: 3.12
# requires: tree-sitter==0.26.0 tree-sitter-python==0.25.0
# tries: 2
# says: victim|freed & could have done it: tree_sitter
import argparse
import inspect

import tree_sitter_python
from tree_sitter import Language, Parser

def positions(node):
    yield node.start_point.row, node.end_point.row, node.start_byte
    for child in node.children:
        yield from positions(child)

parser = Parser(Language(tree_sitter_python.language()))
for module in (argparse, inspect) * 3:
    tree = parser.parse(inspect.getsource(module).encode())
    print(len(list(positions(tree.root_node))))
