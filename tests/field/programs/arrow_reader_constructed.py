# A reader is made by calling its class, which leaves it without a native reader.
# report: https://github.com/apache/arrow/issues/41758
# batch: 3
# python: 3.11
# requires: pyarrow==11.0.0 numpy==1.26.4
# says: NULL & maintainers of pyarrow
import pyarrow

def stream(table):
    return pyarrow.RecordBatchReader(table.to_batches())

stream(pyarrow.table({"price": [3, 4]})).read_all()
