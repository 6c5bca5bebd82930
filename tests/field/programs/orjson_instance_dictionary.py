# The encoder does not expect the split table of an instance's attributes.
# report: https://github.com/ijl/orjson/issues/287
# batch: 3
# python: 3.10
# requires: orjson==3.7.10
# says: maintainers of orjson
import orjson

class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

print(orjson.dumps(vars(Point(1, 2))))
