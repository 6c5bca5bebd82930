"""A WSGI application whose worker crashes when it is asked for an account that does not exist."""

import ledger


def app(environ, start_response):
    account = int(environ["PATH_INFO"].strip("/"))
    ledger.post(account, 30)
    start_response("200 OK", [])
    return [b"posted\n"]
