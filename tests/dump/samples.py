"""A dump with every kind of record, and ways to make others."""

import io
import re

from hypothesis import strategies as st

from crashscope.dump.reader import read_dumps

RECORDS = """
process pid=4121 time=1700000000 uptime-ms=250 os=linux arch=x86_64 program=/usr/bin/python3 folder=~/my%20app heap=recent interposed=0
signal name=SIGSEGV number=11 code=1 address=0x18 access=write
registers rip=0x7f31c2a01139 rdi=0 rsi=text
registers rax=data
instruction address=0x7f31c2a01139 bytes=48017718 before=90
mapping role=stack start=0x7ffc0000 end=0x7ffd0000 access=rw-p offset=0 path=%5Bstack%5D
abort message=na%C3%AFve%3B%20100%25
exception type=St13runtime_error what=no%20luck
module path=~/app/_ledger.so start=0x7f31c2a00000 end=0x7f31c2a05000 bias=0x7f31c2a00000 build-id=9f2c41d0
module path=/usr/bin/python3 start=0x400000 end=0x900000 bias=0 code-hash=2a0000-0badf00d
file id=1 path=~/app/billing.py size=912 crc32=0x5be0cd19
code id=1 file=1 name=settle
code id=2 file=1 name=%3Cmodule%3E
frames stack=1 at=0 list=i:7f31c2a01139,t:7f31c2a011d2,p:1.31
frames stack=1 at=3 list=f:401000,r:2.40,o:7
frames stack=1 at=6 list=p:2.0,g:text end=root
thread id=4121 name=python stack=1 crashed=1 gil=1 state=R
frames stack=2 at=0 list=i:402000 end=lost
thread id=4122 name=pool stack=2 gil=0 state=S syscall=futex waits-for=4121
threads like=4122 ids=4123,4124
allocation operation=realloc address=0x5000 size=32 old=0x4000 thread=4121 stack=2
allocation operation=delete%5B%5D address=0x4000 thread=4121 stack=2
annotation key=version value=2.1
python version=3.12.1 free-threaded=0 frames=1 finalizing=0
system kernel=6.1.0 distribution=Debian%2012 libc=glibc%202.36 cpu-features=sse2,avx crashscope=0.1.0
system cpu-features=avx2
distributions folder=~/app list=ledger-2.1,typing_extensions-4.9.0
other-modules list=libm.so.6,odd%2Cname.so
note text=one%20thread%20did%20not%20answer
""".strip().splitlines()  # noqa: E501


def dump_of(*records, pid=4121, kind="crash"):
    lines = [f"crashscope-dump version=1 kind={kind}", *records, f"end records={len(records) + 2}"]
    return "".join(f"cs{pid} {line} ;\n" for line in lines)


def read(content):
    return read_dumps(io.BytesIO(content.encode() if isinstance(content, str) else content))


FULL = dump_of(*RECORDS)

ODD_VALUES = ["", "0", "1", "-1", "text", "%00", "%ff", "%1b%5b2J", "r:1.9999999999", "o:9", ";"]
ODD_VALUES += [hex(2**64 - 1), str(2**64), "/dev/zero", "~", "~nobody", ".", "\n", "x" * 5000]


@st.composite
def mangled_dumps(draw, text):
    """Keeps most of the syntax, so that the damage reaches the code behind the parser."""
    pieces = re.split(r"([ =,\n])", text)
    words = st.one_of(st.sampled_from(ODD_VALUES), st.sampled_from(pieces), st.text(max_size=8))
    for _ in range(draw(st.integers(1, 12))):
        pieces[2 * draw(st.integers(0, len(pieces) // 2))] = draw(words)
    return "".join(pieces)
