# Decoding a time with no zone drops a reference to None.
# report: https://github.com/msgspec/msgspec/issues/408
# batch: 4
# python: 3.11
# requires: msgspec==0.15.0
# says: None & could have done it: msgspec
from datetime import datetime

import msgspec

def read_time(text):
    return msgspec.json.decode(text, type=datetime)

for _ in range(100_000):
    read_time(b'"2020-02-03T04:05:06"')
