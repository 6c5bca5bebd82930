# Statistics are made by calling their class, and have nothing behind them.
# report: https://github.com/apache/arrow/issues/36628
# batch: 3
# python: 3.11
# requires: pyarrow==11.0.0 numpy==1.26.4
# says: NULL & maintainers of pyarrow
from pyarrow import parquet

def is_counted(statistics):
    return statistics.has_distinct_count

is_counted(parquet.Statistics())
