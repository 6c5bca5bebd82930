# Two threads use one ZeroMQ socket.
# report: https://github.com/zeromq/libzmq/issues/1175
# batch: 1
# python: 3.11
# requires: pyzmq==25.1.2
# tries: 5
# says: other thread & give each its own
# never: maintainers
import threading

import zmq

context = zmq.Context()
sink, source = context.socket(zmq.PULL), context.socket(zmq.PUSH)
sink.rcvtimeo = source.sndtimeo = 1000
sink.bind("inproc://jobs")
source.connect("inproc://jobs")

def drain():
    while True:
        sink.recv()

for _ in range(3):
    threading.Thread(target=drain, daemon=True).start()
for _ in range(500_000):
    source.send(bytes(100))
