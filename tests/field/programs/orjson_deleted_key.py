# The encoder reads a dictionary's table itself, and takes a deleted entry for a live one.
# report: https://github.com/ijl/orjson/issues/285
# batch: 3
# python: 3.10
# requires: orjson==3.7.9
# says: maintainers of orjson
import orjson

def public(account):
    del account["password"]
    return orjson.dumps(account)

print(public({"name": "a", "password": "b"}))
