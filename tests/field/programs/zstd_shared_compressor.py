# Threads share one ZstdCompressor, whose context has no lock.
# report: https://github.com/dask/distributed/issues/7403
# batch: 1
# python: 3.11
# requires: zstandard==0.19.0
# tries: 5
# says: other thread & give each its own
# never: maintainers
import random
from concurrent.futures import ThreadPoolExecutor

import zstandard

compressor = zstandard.ZstdCompressor()
letters = bytes(random.Random(1).choices(b"abcdefgh", k=1 << 20))

def pack(number):
    try:
        return len(compressor.compress(letters[: 1000 << number % 11]))
    except zstandard.ZstdError:
        return 0

with ThreadPoolExecutor(4) as pool:
    list(pool.map(pack, range(2000)))
