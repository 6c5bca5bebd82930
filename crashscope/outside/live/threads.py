"""Gets each thread of a running process to hold still, without its noticing.

Stopping a thread makes `epoll_wait` fail and a long `write` return early. So a blocked thread is
not stopped: /proc says where it is, and a second look tells whether it stayed there. Only a thread
that computes is stopped, for as long as it takes to walk its stack.
"""

import time
from collections.abc import Iterable

from crashscope.outside.cpus import own_cpu
from crashscope.outside.live import proc
from crashscope.outside.live.ptrace import Stop
from crashscope.outside.target import Thread

# A thread that is shown as running may only just have been woken inside a system call. It is taken
# to compute once it has had this much CPU time without blocking.
_COMPUTING_SECONDS = 0.001
# One that blocks all the time, but too briefly to be read, is watched this long for writes.
_RESTLESS_SECONDS = 0.05
_GIL_SECONDS = 0.03  # several of Python's turns
_PATIENCE_SECONDS = 0.5
_PAUSE_SECONDS = 0.0002
# After this many tries, it is enough that a thread is blocked at the same place before and after.
_STRICT_TRIES = 3


class _Watched:
    """What has been seen of one thread."""

    def __init__(self, folder: str, first: proc.Look) -> None:
        self.folder, self.first, self.last = folder, first, first
        self.id = int(folder.rpartition("/")[2])
        self.tries = 0
        self._writes = False
        self._began: float | None = None
        self._cpu_at_waking: float | None = None

    def look(self) -> proc.Look | None:
        self._began = self._began or time.monotonic()
        if look := proc.look_at(self.folder):
            self._writes |= look.thread.syscall in own_cpu().writes
            if look.sleeps != self.last.sleeps:
                self._cpu_at_waking = None
            self.last = look
        return look

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began if self._began else 0

    def can_be_stopped(self) -> bool:
        """For a thread that was running at the last look."""
        cpu = proc.cpu_seconds(self.folder)
        if self._cpu_at_waking is None:
            self._cpu_at_waking = cpu
        has_slept = self.last.sleeps != self.first.sleeps
        is_restless = has_slept and self.seconds > _RESTLESS_SECONDS and not self._writes
        return is_restless or cpu - self._cpu_at_waking >= _COMPUTING_SECONDS


class Threads:
    """The `Holder` of a running process. All calls must come from one thread."""

    def __init__(self, folders: Iterable[str], stops_sleepers: bool) -> None:
        """`stops_sleepers` also stops those whose system call goes on afterwards, which gives all
        of their registers."""
        looks = ((folder, proc.look_at(folder)) for folder in folders)
        self._watched = [_Watched(folder, look) for folder, look in looks if look]
        # Those that run come first, since they are the ones that a user asks about.
        self._watched.sort(key=lambda watched: bool(watched.first.thread.sp))
        self._resumable = own_cpu().resumable if stops_sleepers else ()
        self._stop: Stop | None = None
        self._has_seen_gil = False
        self.is_refused = False  # by ptrace
        self.unread: set[int] = set()  # the threads that have no native frames

    def listed(self) -> list[Thread]:
        return [watched.first.thread for watched in self._watched]

    def hold(self, index: int, holds_gil: bool) -> Thread | None:
        watched = self._watched[index]
        try:
            return self._hold(watched, holds_gil)
        except (FileNotFoundError, ProcessLookupError, ChildProcessError):
            return None

    def has_moved(self, index: int, holds_gil: bool) -> bool:
        watched = self._watched[index]
        if self._release(watched):
            return True
        # The GIL has passed to this thread since we saw its holder. Busy threads take turns, so it
        # will soon be waiting again, as it was then.
        if holds_gil and self._has_seen_gil and watched.seconds < _GIL_SECONDS:
            time.sleep(_GIL_SECONDS / 10)
            return True
        self._has_seen_gil |= holds_gil
        return False

    def _release(self, watched: _Watched) -> bool:
        """Tells whether the thread moved."""
        before = watched.last
        if self._stop:
            self._stop.end()
            self._stop = None
            return False
        if before.thread.id in self.unread:
            return False
        after = watched.look()
        watched.tries += 1
        if not after or watched.tries < _STRICT_TRIES:
            return after != before
        return (after.thread.pc, after.thread.sp) != (before.thread.pc, before.thread.sp)

    def _hold(self, watched: _Watched, holds_gil: bool) -> Thread | None:
        while look := watched.look():
            thread = look.thread._replace(is_asleep=bool(look.thread.sp) and look == watched.first)
            if watched.tries > _STRICT_TRIES and watched.seconds > _PATIENCE_SECONDS:
                break
            if thread.sp:
                # A thread that job control has stopped, in no system call, stays so.
                is_safe = thread.syscall in self._resumable or (
                    bool(self._resumable) and thread.state == "T" and thread.syscall < 0
                )
                return (self._stopped(watched, thread) if is_safe else None) or thread
            # The holder of the GIL would have released it before it began to write.
            if holds_gil or watched.can_be_stopped():
                if stopped := self._stopped(watched, thread):
                    return stopped
                break
            if watched.seconds > _PATIENCE_SECONDS:
                break
            time.sleep(_PAUSE_SECONDS)
        if look is None:
            return None
        self.unread.add(look.thread.id)
        return look.thread._replace(pc=0, sp=0)

    def _stopped(self, watched: _Watched, thread: Thread) -> Thread | None:
        try:
            self._stop = Stop(watched.id, own_cpu())
        except (ProcessLookupError, ChildProcessError):
            raise
        except OSError as error:
            self.is_refused |= not isinstance(error, TimeoutError)
            return None
        stopped = own_cpu().thread(thread, self._stop.registers)
        return stopped._replace(syscall=thread.syscall, arguments=thread.arguments)
