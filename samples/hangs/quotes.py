"""A blocking call in one request stops asyncio's event loop for all of them."""

import asyncio
import time

import crashscope


def fetch_rate():
    time.sleep(3)  # stands in for a blocking HTTP client


async def quote():
    with crashscope.deadline(1):
        fetch_rate()


crashscope.install()
asyncio.run(quote())
