# Each call of the decoder drops a reference to None that it does not own.
# report: https://github.com/nineteendo/jsonyx/issues/36
# batch: 2
# python: 3.11
# requires: jsonyx==2.2.0
# says: None & Py_INCREF & could have done it: _?jsonyx
# never: maintainers of (?!jsonyx)
import jsonyx

def read_level(line):
    return jsonyx.loads(line)

for number in range(100_000):
    read_level(str(number))
