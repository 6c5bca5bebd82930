# An error message gives its format a number where a string belongs.
# report: https://github.com/aio-libs/multidict/pull/1310
# batch: 4
# python: 3.12
# requires: multidict==6.7.1
# says: multidict
from multidict import MultiDict

class LazyPair:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        raise LookupError("not loaded")

MultiDict([("a", 1), LazyPair()])
