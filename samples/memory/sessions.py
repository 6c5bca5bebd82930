"""Serves requests for four seconds, and never drops a session."""

import time


class Sessions:
    def __init__(self):
        self.by_user = {}


SESSIONS = Sessions()


def handle(user):
    SESSIONS.by_user[user] = b"x" * (50_000 + user)


for user in range(400):
    handle(user)
    time.sleep(0.01)
