# An iterator that feeds on its own output is left in a state that Python does not expect.
# report: https://github.com/python/cpython/issues/116980
# batch: 2
# python: 3.12
# says: bug in Python
from itertools import chain, islice, pairwise, tee

def fibonacci():
    sources = [(0, 1)]
    numbers, earlier = tee(chain.from_iterable(sources))
    sources.append(map(sum, pairwise(earlier)))
    return numbers

sequence = fibonacci()
print(list(islice(sequence, 20)))
