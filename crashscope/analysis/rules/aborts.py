"""Rules for programs that ended themselves: assertions, panics, exceptions and `abort`."""

import re

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.fatal_handlers import is_known_fatal_handler
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import describe, label, shorten
from crashscope.analysis.ownership import is_interpreter_core, responsible_frame
from crashscope.analysis.reason import callers_of_fatal_handler
from crashscope.symbols.demangle import type_name

# glibc's message for a failed `assert`, with its place, its function and its condition.
_ASSERTION = r"(?:.*?: )?(\S+:\d+): (?:(.*): )?Assertion [`'](.*)' failed"
# The functions to which the assertions of C libraries, C++ libraries, GLib and CPython lead.
_ASSERTS = (
    r"_[_w]?assert|__glibcxx_assert|std::__glibcxx_assert|g_assertion_message|_PyObject_AssertFail"
    r"|std::(?:__1::)?__libcpp_(?:verbose_abort|assertion)|std::__replacement_assert"
)
_PANIC = r"(?:__rustc::)?(?:rust_panic|rust_begin_unwind)|(?:std|core)::panicking::(?!try|catch)"
_TERMINATE = r"std::terminate|__cxxabiv1::__terminate|__\w+_call_terminate|__cxa_(?:re)?throw"
_TERMINATE_HANDLER = r"__gnu_cxx::__verbose_terminate_handler"
_THROW = r"__cxa_(?:re)?throw|std::rethrow_exception"
# The messages of `_FORTIFY_SOURCE`, except for an overflow, which has advice of its own below.
_OTHER_FORTIFY_CHECK = r"\*\*\* (?!buffer overflow)"
# A fatal error passes at least this many of the interpreter's internal functions on its way to
# `abort`. `os.abort` is nearer than that to an exported function or to Python code.
_FATAL_DEPTH = 4
_READ_THE_OUTPUT = "The whole message is the last thing that the program printed."


def _saying(crash: Crash) -> str:
    """The end of a summary."""
    return f": `{crash.reason}`" if crash.reason else ""


def assertion(crash: Crash) -> Diagnosis | None:
    if crash.signal != "SIGABRT":
        return None
    advice = (
        "Find out why the condition does not hold: the callers below show how it came about.",
    )
    if found := re.match(_ASSERTION, crash.message[:1024], re.S):
        place, function, condition = found.groups()
        where = f"in {shorten(function)} at {place}" if function else f"at {place}"
        evidence = (f"The `assert` is {where}.",)
        return Diagnosis(
            "assertion", f"assertion failed: `{condition}`", evidence, "certain", advice
        )
    if frame := find_frame(crash.innermost, _ASSERTS):
        text = crash.message or crash.reason
        said = f"The message is `{text}`." if text else _READ_THE_OUTPUT
        evidence = (f"`{label(frame)}` ended the program. {said}",)
        return Diagnosis("assertion", "an assertion failed", evidence, "certain", advice)
    return None


def python_fatal_error(crash: Crash) -> Diagnosis | None:
    if crash.signal != "SIGABRT":
        return None
    advice = ("Read the line that starts `Fatal Python error:` in the program's output.",)
    if any(f.owner == "interpreter" and is_known_fatal_handler(f) for f in crash.library_frames):
        caller = next(iter(callers_of_fatal_handler(crash.frames)), None)
        where = f" in {label(caller)}" if caller and caller.function else ""
        summary = f"fatal Python error{where}{_saying(crash)}"
        return Diagnosis("python-fatal-error", summary, (), "certain", advice)
    if not crash.platform.has_shallow_os_abort:
        return None
    # A stripped interpreter has no names, so a fatal error is told from `os.abort` by its depth.
    inside = [frame for frame in crash.library_frames if frame.owner != "runtime"][:_FATAL_DEPTH]
    nameless = sum(is_interpreter_core(frame.module) and not frame.function for frame in inside)
    if nameless == _FATAL_DEPTH and not (crash.message or crash.dump.exception):
        evidence = ("The interpreter itself called `abort`.",)
        return Diagnosis("python-fatal-error", "fatal Python error", evidence, "likely", advice)
    return None


def rust_panic(crash: Crash) -> Diagnosis | None:
    if not crash.ended_itself or not find_frame(crash.frames, _PANIC):
        return None
    reasons = {
        r".*panic_bounds_check|core::slice::index::slice_\w+_fail": "an index was out of bounds",
        r"core::result::unwrap_failed": "`unwrap` or `expect` met an `Err`",
        r"core::option::(?:unwrap|expect)_failed": "`unwrap` or `expect` met `None`",
        r"core::panicking::assert_failed": "an assertion failed",
    }
    reason = next(
        (text for rule, text in reasons.items() if find_frame(crash.library_frames, rule)), None
    )
    stuck = "the code is built with `panic=abort`, or has a C caller"
    if find_frame(crash.library_frames, "core::panicking::panic_in_cleanup"):
        stuck = "a `drop` panicked while an earlier panic was unwinding"
    return Diagnosis(
        "rust-panic",
        "Rust code panicked" + (f": {reason}" if reason else ""),
        say.sentences(
            crash.reason and f"The panic's constant text is `{crash.reason}`.",
            f"It could not unwind: {stuck}.",
        ),
        "certain",
        ("Read the line with `panicked at` in the program's output.",),
    )


def _in_cxx_runtime(crash: Crash) -> bool:
    return any(re.match(r"lib(?:std)?c\+\+", frame.module or "") for frame in crash.library_frames)


def _frames_show_an_exception(crash: Crash) -> bool:
    """Whether the stack shows an uncaught exception although the dump has no record of one.

    The exception is read from the shared C++ library, so a statically linked one leaves none.
    """
    if crash.exception == "CPP_EXCEPTION" or find_frame(crash.library_frames, "__cxa_throw"):
        return True
    # The terminate handler allocates only to demangle an exception's type. That allocation is on
    # record even for a stripped program.
    if any(
        find_frame(crash.frames_of(r.stack), _TERMINATE_HANDLER) for r in crash.thread_records[:1]
    ):
        return True
    if _in_cxx_runtime(crash) and crash.dump.complete and crash.platform.always_records_exception:
        return False  # the shared library was asked for an exception, and had none
    if find_frame(crash.library_frames, _THROW):
        return True
    # Without allocation records that test is not possible. An exception is by far the most common
    # reason for the handler to run.
    handler = find_frame(crash.library_frames, _TERMINATE_HANDLER)
    return bool(handler and handler.name_origin == "inferred" and not crash.dump.allocations)


def uncaught_exception(crash: Crash) -> Diagnosis | None:
    """A recorded exception is not enough, because a thread inside a `catch` block has one too and
    may abort for any reason. The stack must also show the way to `std::terminate`.
    """
    exception = crash.dump.exception
    if crash.signal != "SIGABRT" or find_frame(crash.frames, "__cxa_pure_virtual"):
        return None
    if crash.was_ended_by_python:
        return None
    unhandled = crash.exception == "CPP_EXCEPTION"
    summary, more = "uncaught C++ exception", ""
    terminates = _in_cxx_runtime(crash) or find_frame(crash.frames, _TERMINATE)
    if not ((exception and terminates) or _frames_show_an_exception(crash)):
        return None
    if exception:
        what, _, more = (exception.what or "").strip().partition("\n")
        summary += " " + ": ".join(dict.fromkeys(filter(None, (type_name(exception.type), what))))
    throw = find_frame(crash.frames, _THROW)
    # If the unwinder is on the stack, unwinding had begun and met a `noexcept` function.
    thrown = unhandled or (throw and not find_frame(crash.frames, "_Unwind_"))
    # The program's own terminate handler may stand above the throw.
    thrower = responsible_frame(crash.frames[crash.frames.index(throw) if throw else 0 :])
    where = describe(thrower) if thrower else "the C++ library"
    path = f"It could not pass {where}, or a function there that is `noexcept`."
    if thrown:
        path = f"It was thrown in {where}, and no `catch` can take it."
    return Diagnosis(
        "uncaught-exception",
        summary,
        say.sentences(
            more and f"Its message goes on: `{' '.join(more.split())}`.",
            path if throw or (exception and (terminates or unhandled)) else None,
            None if exception else "The dump has no record of its type.",
        ),
        "certain" if exception or throw else "likely",
        (
            "Python's `except` cannot catch it: the extension must, and raise a Python exception."
            if any(frame.language == "python" for frame in crash.frames)
            else "Catch it, or avoid the condition that it reports.",
        ),
    )


def _is_unnamed_rethrow(crash: Crash) -> bool:
    """Whether the program called a nameless function of libstdc++, and that called `terminate`.

    From gcc 16, `__cxa_rethrow` jumps to such a function when there is no exception.
    """
    *_, inner, outermost = (None, None, *crash.library_frames)
    if not (inner and outermost) or outermost.function or outermost.module != inner.module:
        return False
    return bool(find_frame((inner,), "std::terminate")) and _in_cxx_runtime(crash)


def abort(crash: Crash) -> Diagnosis | None:
    # Some libraries end the program with a trap.
    is_trap = crash.ended_itself and crash.frames and is_known_fatal_handler(crash.frames[0])
    if crash.signal != "SIGABRT" and not is_trap:
        return None
    said = crash.message and f"The C library's last words were `{crash.message}`."
    if re.match(_OTHER_FORTIFY_CHECK, crash.message):
        summary = f"a check of the C library failed: {crash.message.split('***')[1].strip()}"
        return Diagnosis("abort", summary, ("`_FORTIFY_SOURCE` adds this check.",), "certain")
    if _is_unnamed_rethrow(crash) and not crash.was_ended_by_python:
        summary = "`throw;` was run with no exception to throw again"
        evidence = ("The C++ library called `std::terminate`, with no exception.",)
        advice = ("Use it only while a `catch` block is running.",)
        return Diagnosis("abort", summary, evidence, "likely", advice)
    if find_frame(crash.innermost, "std::terminate|__gnu_cxx::__verbose_terminate_handler"):
        advice = ("Unless the code calls it, look for a `std::thread` that was never joined.",)
        summary = "std::terminate was called with no exception in flight"
        return Diagnosis("abort", summary, (), "certain", advice)
    if crash.reason:
        summary = f"the code gave up{_saying(crash)}"
        return Diagnosis("abort", summary, say.sentences(said), "certain", (_READ_THE_OUTPUT,))
    called = find_frame(crash.library_frames, "abort$") or not find_frame(
        crash.library_frames, "raise|gsignal"
    )
    return Diagnosis(
        "abort",
        "the program ended itself with "
        + ("a trap" if is_trap else "abort()" if called else "raise(SIGABRT)"),
        say.sentences(said),
        "certain",
        ("The code gave up on purpose. Its reason is usually the last thing that it printed.",),
    )
