"""At which stage the program stopped: starting up, in a signal handler, or shutting down."""

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import is_interpreter_core
from crashscope.analysis.rules.hang.activity import JOINS_AT_EXIT, passes_through

# Functions that run the constructors of globals, and those that run exit handlers.
_INITIALISING = r"_GLOBAL__sub_I_|__static_initialization_and|__cxx_global_var_init|call_init$"
_EXITING = r"exit$|__run_exit_handlers|_dl_fini|__cxa_finalize"


def signal_handler(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    interrupted = next((n for n, f in enumerate(crash.frames) if f.found_by == "signal"), None)
    if interrupted is None or diagnosis.cause == "sent-signal":
        return None
    where = say.site(crash.frames[interrupted:])
    return Clue(f"This is in a signal handler, which interrupted the thread {where}.")


def start_up(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if not find_frame(crash.native, _INITIALISING):
        return None
    return Clue("This ran while globals were being constructed, so some may not be ready yet.")


def thread_ended_by_python(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if not crash.was_ended_by_python:
        return None
    return Clue(
        "Once it is shutting down, Python ends any other thread that asks for the GIL. This one "
        "was inside C++ code that cannot be left in that way, such as a destructor.",
        (
            "Let native work finish before the program ends: join daemon threads, and close "
            "whatever has threads of its own. Python 3.14 parks such a thread instead.",
        ),
        "caller",
        "Python ended this thread as it asked for the GIL during shutdown",
    )


def python_after_shutdown(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Exit handlers and the destructors of globals run when the interpreter is gone."""
    python, caller = crash.dump.python, crash.program_frame
    if not (python and python.finalizing and caller and find_frame(crash.native, _EXITING)):
        return None
    called = (f for f in crash.library_frames if is_interpreter_core(f.module))
    # An inline function of Python's, such as `Py_DECREF`, is compiled into its caller.
    if not any(called) and not any(f.owner == "interpreter" for f in crash.library_frames):
        return None
    return Clue(
        f"{describe(caller)} ran as an exit handler or the destructor of a global, and still used "
        "a Python object or function.",
        (
            "Take back any callback or object that this code was given before the program ends, "
            "as with `atexit.register`. In C++, keep no Python object in a static variable.",
        ),
        "code",
        f"Python was called after it had shut down: {diagnosis.summary}",
    )


def shutdown(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if crash.dump.kind == "hang" and any(
        passes_through(t.frames, JOINS_AT_EXIT) for t in crash.threads
    ):
        return None  # nothing has been torn down yet, and the rule for hangs tells of this
    python = crash.dump.python
    ending = next(
        (t for t in crash.threads if find_frame(t.frames, f"Py_Finalize|{_EXITING}")), None
    )
    if ending and ending is not crash.thread:
        return Clue(
            f"Thread {ending.id} was shutting the program down while this one still ran.",
            ("Stop and join threads before the program ends.",),
            casts_doubt=True,
        )
    if python and python.finalizing:
        return Clue("Python was shutting down, so modules and objects may be gone already.")
    if ending:
        return Clue("The program was shutting down, running exit handlers and destructors.")
    return None
