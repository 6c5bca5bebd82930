"""To the program, and to whatever started it, `run` should be as if it were not there."""

import fcntl
import os
import pty
import select
import shlex
import signal
import socket
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import CRASHSCOPE, build, crashscope, missing, run, tool, write

RUN = [*CRASHSCOPE, "run"]
HEADERS = [f"-include{name}.h" for name in ("signal", "stdio", "stdlib", "unistd")]
NOBODY = 65534

# Prints each signal that it gets, with its value.
LISTENER = """
    int main(void) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        dprintf(1, "%d\\n", getpid());
        for (siginfo_t info;;)
            if (sigwaitinfo(&all, &info) > 0) dprintf(1, "%d %d\\n", info.si_signo, info.si_int);
    }
"""


def program(folder, text, *flags, **options):
    return build(write(folder / "program.c", text), *HEADERS, *flags, **options)


@contextmanager
def started(*command, **options):
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True} | options
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def until(condition):
    """pytest's own timeout ends a wait that would never end."""
    while not condition():
        time.sleep(0.01)


def state(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    return "Z"


def children(pid):
    return list(map(int, run([tool("pgrep"), "-P", pid]).stdout.split()))


def unshare(*flags):
    command = [tool("unshare"), *(["-r"] if os.getuid() else []), *flags]
    return command if run([*command, "true"]).returncode == 0 else missing("namespaces")


def needs_root():
    if os.getuid():
        pytest.skip("needs root, to change user")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_arrives_once(send, tmp_path):
    marker = signal.SIGRTMAX  # the last to be delivered, so a duplicate would come before it
    faults = {signal.Signals[f"SIG{n}"] for n in ("SEGV", "BUS", "FPE", "ILL", "TRAP", "ABRT")}
    numbers = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, marker} - faults
    with started(*RUN, program(tmp_path, LISTENER)) as process:
        process.stdout.readline()
        for number in numbers:
            send(process.pid, number)
            assert process.stdout.readline() == f"{int(number)} 0\n"
            os.kill(process.pid, marker)
            assert process.stdout.readline() == f"{int(marker)} 0\n"


def test_real_time_signals_keep_their_values_and_order(tmp_path):
    text = """
        int main(int count, char **words) {
            for (int i = 0; i < 300; i++) sigqueue(atoi(words[1]), SIGRTMIN, (union sigval){i});
        }
    """
    with started(*RUN, program(tmp_path, LISTENER)) as process:
        process.stdout.readline()
        run([program(tmp_path / "sender", text), process.pid])
        for value in range(300):
            assert process.stdout.readline() == f"{int(signal.SIGRTMIN)} {value}\n"


def test_a_signal_to_the_parent_reaches_ours():
    script = "exec 3<&0; trap 'echo told' USR1; \"$@\" <&3 & wait; wait"
    command = ["sh", "-c", script, "sh", *RUN, "sh", "-c", "kill -USR1 $PPID; read line"]
    with started(*command, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "told\n"


def test_a_signal_that_the_program_sends_to_its_group_does_not_reach_our_parent():
    script = """trap 'echo told' USR1; setsid "$@" sh -c 'trap "" USR1; kill -USR1 0; sleep 0.2'"""
    result = run(["sh", "-c", f"{script}; echo $?", "sh", *RUN])
    assert result.stdout == "0\n"


@pytest.mark.parametrize("name", ["INT", "TERM", "PIPE", "KILL", "RTMIN"])
def test_we_die_of_a_signal_that_is_no_crash(name):
    command = ["env", "--default-signal", "bash", "-c", f"kill -{name} $$"]
    assert crashscope("run", *command).returncode == -signal.Signals[f"SIG{name}"]


def test_what_the_program_closes_is_closed(tmp_path):
    reading, writing = os.pipe()
    text = f"int main(void) {{ close(0); close({writing}); close(1); pause(); }}"
    command = [*RUN, program(tmp_path, text)]
    with started(*command, stdin=subprocess.PIPE, pass_fds=[writing]) as process:
        os.close(writing)
        assert (process.stdout.read(), os.read(reading, 1)) == ("", b"")
        no_reader = select.poll()
        no_reader.register(process.stdin, select.POLLERR)
        assert no_reader.poll()
        assert process.poll() is None
    os.close(reading)


@pytest.mark.parametrize("redirections", ["", "<&- 2>&- 7</dev/null"])
def test_the_program_has_the_descriptors_that_it_would_have(redirections):
    show = ["sh", "-c", f'exec "$@" ls /proc/self/fd {redirections}', "sh"]
    assert run([*show, *RUN]).stdout == run(show).stdout


@pytest.mark.parametrize("continued", ["run", "program", "group"])
def test_we_stop_and_go_on_with_the_program(continued):
    with started(*RUN, "sh", "-c", "echo $$; kill -STOP $$; exit 4") as process:
        pid = int(process.stdout.readline())
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
        target = {"run": process.pid, "program": pid, "group": -process.pid}[continued]
        os.kill(target, signal.SIGCONT)
        assert process.wait() == 4


def test_a_stopped_group_goes_on_when_we_alone_are_continued():
    with started(*RUN, "sh", "-c", "echo; read line; exit 4", stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGSTOP)
        until(lambda: all(state(pid) == "T" for pid in [process.pid, *children(process.pid)]))
        process.send_signal(signal.SIGCONT)
        process.stdin.close()
        assert process.wait() == 4


@pytest.mark.parametrize("changes_user", [False, True])
def test_nothing_outlives_a_killed_run(changes_user, tmp_path):
    if changes_user:
        needs_root()
    user = NOBODY if changes_user else "getuid()"
    waiter = program(tmp_path, f'int main(void) {{ setuid({user}); dprintf(1, "\\n"); pause(); }}')
    with started(*RUN, waiter, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        process.stdout.readline()
        others = children(process.pid)
        assert list(tmp_path.glob("crashscope-run-*"))
        process.kill()
        until(lambda: all(state(pid) == "Z" for pid in others))
    assert not list(tmp_path.glob("crashscope-run-*"))


class Terminal:
    """An interactive shell, with job control."""

    def __init__(self, descriptor):
        self.descriptor = descriptor

    def type(self, keys, until):
        os.write(self.descriptor, keys.encode())
        shown = b""
        while until.encode() not in shown:
            assert select.select([self.descriptor], [], [], 120)[0], shown
            shown += os.read(self.descriptor, 1)
        return shown.decode()


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    shell = ["env", "--default-signal", "PS1=ready>", tool("bash"), "--norc", "+o", "history", "-i"]
    with started(
        *shell,
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ):
        os.close(theirs)
        Terminal(ours).type("", until="ready>")
        yield Terminal(ours)
        os.close(ours)


@pytest.mark.parametrize("prefix", ["", "timeout 300"])  # that makes a process group of its own
def test_ctrl_z_fg_and_ctrl_c(prefix, terminal, tmp_path):
    reader = shlex.quote(f"echo $$ >{tmp_path}/pid; exec tr a-z A-Z")
    terminal.type(f"{shlex.join(RUN)} {prefix} sh -c {reader}\none\n", until="ONE")
    assert "Stopped" in terminal.type("\x1a", until="ready>")
    # The shell waits only for its own child. Until `tr` has stopped too, it may take what we type.
    until(lambda: state(int((tmp_path / "pid").read_text())) == "T")
    terminal.type("fg\n", until="A-Z")
    terminal.type("two\n", until="TWO")
    terminal.type("\x03", until="ready>")
    assert "status 130" in terminal.type("echo status $? end$?\n", until="end1")


def test_ctrl_c_ends_a_scripts_loop(terminal, tmp_path):
    loop = f"for i in 1 2; do {shlex.join(RUN)} tr a-z A-Z; echo went on; exit; done"
    terminal.type(f"bash {write(tmp_path / 'loop', loop)}\none\n", until="ONE")
    assert "went on" not in terminal.type("\x03", until="ready>")


def test_as_process_1_we_reap_orphans_and_give_the_status():
    script = """
        orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.05; done
        kill -USR1 $$
    """
    command = [*unshare("-pf", "--kill-child", "--mount-proc"), *RUN, "sh", "-c", script]
    assert run(command).returncode == 128 + signal.SIGUSR1


def test_it_starts_with_nothing_writable_and_nothing_on_the_path(tmp_path):
    faulty = program(tmp_path, "int main(void) { *(volatile int *)0 = 1; }")
    (tmp_path / "out").mkdir()
    script = """
        mount --bind out out
        for folder in /tmp /var /dev/shm; do
            mount --rbind $folder $folder && mount -o remount,bind,ro $folder || exit
        done
        PATH=/absent TMPDIR=/absent exec "$@"
    """
    command = [*unshare("-m"), "sh", "-c", script, "sh", *RUN, "--dump", "out", faulty]
    result = run(command, cwd=tmp_path)
    assert result.returncode == 128 + signal.SIGSEGV
    assert "program.c:1" in result.stderr


@pytest.mark.parametrize("change", [f"setuid({NOBODY})", "unshare(CLONE_NEWNET)"])
def test_a_crash_is_reported_from_out_of_reach(change, tmp_path):
    needs_root()
    unshare("-n")
    text = f"""
        #include <sched.h>
        int main(void) {{ for (int i = 3; i < 1024; i++) close(i); {change}; abort(); }}
    """
    dump = Path(f"/tmp/crashscope-test-{os.urandom(8).hex()}.txt")  # where any user can write
    try:
        result = crashscope("run", "--dump", dump, program(tmp_path, text, "-D_GNU_SOURCE"))
    finally:
        dump.unlink(missing_ok=True)
    assert "program.c:2" in result.stderr


def test_the_journals_socket_takes_no_entry_without_the_secret(tmp_path):
    script = """
        import os, socket
        name = os.path.basename(os.environ["CRASHSCOPE_JOURNAL"])
        sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        sender.connect(f"\\0crashscope-{name[:16]}")
        for message in ["", "junk", f"{name[:16]}\\0/guessed\\0", f"{name}\\0/known\\0"]:
            sender.send(message.encode())
    """
    result = crashscope("run", sys.executable, write(tmp_path / "send.py", script))
    assert (result.returncode, "/known" in result.stderr) == (0, True)
    assert "/guessed" not in result.stderr


@pytest.mark.parametrize("kind", ["musl", "32-bit"])
def test_a_descendant_of_another_kind_runs_silently_and_its_child_is_watched(kind, tmp_path):
    faulty = program(tmp_path / "own", "int main(void) { *(volatile int *)0 = 1; }")
    text = f'int main(void) {{ dprintf(2, "first\\n"); execl("{faulty}", "faulty", NULL); }}'
    compiler = [tool("musl-gcc")] if kind == "musl" else [tool("gcc"), "-m32"]
    source = write(tmp_path / "other.c", text)
    if run([*compiler, "-w", *HEADERS[1:], source, "-o", tmp_path / "other"]).returncode:
        missing(f"{kind} libraries")
    result = crashscope("run", "sh", "-c", "./other; true", cwd=tmp_path)
    assert result.stderr.startswith("first\n")
    assert "program.c:1" in result.stderr


def test_systemds_variables_name_the_program():
    show = "echo $((LISTEN_PID == $$)) $((WATCHDOG_PID == $$)) $SYSTEMD_EXEC_PID"
    script = 'LISTEN_PID=$$ WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=1 exec "$@"'
    assert run(["sh", "-c", script, "sh", *RUN, "sh", "-c", show]).stdout == "1 1 1\n"


def test_only_the_programs_notifications_come_from_the_main_process(tmp_path):
    script = """
        import os, socket, sys
        manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        manager.connect(os.environ["NOTIFY_SOCKET"].replace("@", "\\0"))
        socket.send_fds(manager, [b"READY=1\\nMAINPID=%d" % os.getpid()], [1])
        sys.stdin.readline()
        if os.fork() == 0:
            manager.send(b"STATUS=a worker")
        else:
            os.wait()
    """
    address = f"crashscope-test-{os.urandom(8).hex()}"
    command = [*RUN, sys.executable, write(tmp_path / "service.py", script)]
    variables = os.environ | {"NOTIFY_SOCKET": f"@{address}"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        manager.bind(f"\0{address}")

        def receive():
            message, extras, _, _ = manager.recvmsg(100, 100)
            return message, *(int.from_bytes(data[:4], sys.byteorder) for _, _, data in extras)

        with started(*command, env=variables, stdin=subprocess.PIPE) as process:
            message, sender, stored = receive()
            assert (message, sender) == (b"READY=1\nMAINPID=%d" % process.pid, process.pid)
            os.write(stored, b"its output\n")
            os.close(stored)
            assert process.stdout.readline() == "its output\n"
            process.stdin.close()
            message, sender = receive()
            assert (message, sender == process.pid) == (b"STATUS=a worker", False)
            assert process.wait() == 0
