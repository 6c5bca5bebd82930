# With the recursion limit raised, the C encoder runs out of stack.
# report: https://github.com/python/cpython/issues/109456
# batch: 1
# python: 3.11
# says: stack overflow & encoder & setrecursionlimit
# never: maintainers
import json
import sys

sys.setrecursionlimit(10**7)
tree = {}
for _ in range(200_000):
    tree = {"child": tree}
json.dumps(tree)
