# The table is freed as it grows, while the same call still reads it.
# report: https://github.com/aio-libs/multidict/issues/1398
# batch: 4
# python: 3.12
# requires: multidict==6.7.1
# says: multidict
from multidict import MultiDict

def doubled(headers):
    headers.extend(headers)
    return headers

print(doubled(MultiDict((f"x-{number}", number) for number in range(6))))
