"""What reports know about particular libraries. To teach them another, add a row to `LIBRARIES`.

No rule names a library of this table: the rules ask it. Every pattern is a regular expression. One
for a function or a module must match from the start of its name, and one for a message anywhere. A
function goes by its name without parameters, and a module by its file name.
"""

import re
from typing import Literal, NamedTuple

# Whose mistake a crash is: that of the `code` that crashed, of its `caller`, of the way that the
# program is `installed`, or of `earlier` code, whose victim the crashed code is.
Culprit = Literal["code", "caller", "installed", "earlier"]

# Groups of the causes in analysis/model.py.
BAD_POINTER = (
    "null-dereference",
    "wild-pointer",
    "bad-call",
    "write-to-readonly",
    "use-after-free",
)
DAMAGED_HEAP = ("heap-corruption", "double-free", "invalid-free")
GAVE_UP = ("abort", "assertion", "python-fatal-error", "uncaught-exception")


class KnownCrash(NamedTuple):
    """A way to recognise one kind of crash, and what to say of it. All that is given must hold."""

    causes: tuple[str, ...] = GAVE_UP
    function: str = ""  # is among the innermost frames
    caller: str = ""  # is anywhere on the stack, and may be a Python function
    message: str = ""  # is in the reason that the code gave, or in an exception's type or text
    is_loaded: bool = False  # this library is in the process
    is_generated: bool = False  # code that was compiled at run time led to the crash
    installed: str = ""  # a distribution, as NAME-VERSION
    binary_has: str = ""  # plain text in the file of the module that crashed
    binary_lacks: str = ""  # plain text that is not in that file

    summary: str = ""  # takes the place of the first line; `{module}` is the module that crashed
    evidence: str = ""
    advice: str = ""
    culprit: Culprit | None = "caller"  # None for a hint, which leaves the other advice standing


class Library(NamedTuple):
    name: str
    modules: str = ""
    fatal_handlers: str = ""  # functions that report a fatal error for their caller
    binding_code: str = ""  # functions that only pass calls on between Python and native code
    unique_module: str = ""  # its main module, if two copies or versions disturb each other
    is_thread_safe: bool = True  # even if each thread has objects of its own
    survives_fork: bool = True
    how_to_avoid_threads: str = ""  # as another way out, if it does not survive a fork
    has_own_allocator: bool = False  # linked in, so that its data is outside the heap
    main_thread_modules: str = ""  # its parts that only the main thread may use
    contract: str = ""  # what callers must see to, since the library does not check it
    known_crashes: tuple[KnownCrash, ...] = ()


_CATCH_IN_CALLBACK = "Catch exceptions inside each Python function that native code calls."

LIBRARIES = (
    Library(
        "Python",
        modules=r"libpython3\.\d",
        fatal_handlers=r"_?Py_FatalError|_Py_Fatal|fatal_error(?:_exit)?$|Py_ExitStatusException",
        unique_module=r"libpython3\.\d",
        known_crashes=(
            KnownCrash(
                caller=r"_enter_buffered_busy",
                evidence="A daemon thread was using a file, such as `sys.stdin`, when Python had "
                "to close it.",
                advice="Stop and join that thread before the program ends, or let it use "
                "`os.read`.",
            ),
            *(
                KnownCrash(
                    **condition,  # type: ignore[arg-type]
                    evidence="An object was released more often than it was referenced. The code "
                    "here only dropped the last reference, and is probably the victim.",
                    advice="Look for a missing `Py_INCREF`, as in `return Py_None`, in an "
                    "extension that was called many times before. From Python 3.12, `None` cannot "
                    "run out.",
                    culprit="earlier",
                )
                for condition in (
                    {"function": r"(?:none|bool|notimplemented|ellipsis)_dealloc|_Py_NegativeRef"},
                    {"message": r"^deallocating "},
                )
            ),
            KnownCrash(
                function=r"_PyMem_Debug(?:CheckAddress|RawFree)",
                evidence="Python's debug allocator found a damaged block.",
                culprit="earlier",
            ),
            KnownCrash(
                function=r"_Py_Check(?:FunctionResult|SlotResult)",
                evidence="A C function returned a result with an exception set, or NULL without "
                "one.",
                culprit=None,
            ),
            KnownCrash(
                function=r"_Py_CheckRecursiveCall",
                evidence="The recursion went on after Python had raised RecursionError.",
                advice="Look for an `except` that catches RecursionError and recurses again.",
            ),
            KnownCrash(function=r"os_abort", summary="the program called os.abort()"),
        ),
    ),
    Library(
        "the C library",
        known_crashes=(
            KnownCrash(
                causes=("abort",),
                function=r"__chk_fail",
                summary="the C library stopped a buffer overflow",
                advice="Check the length passed here against the size of the buffer.",
                culprit="code",
            ),
            KnownCrash(
                function=r"__(?:add|sub|mul|neg|abs)v[sdt]i[23]$",
                summary="signed arithmetic overflowed in code that is built with `-ftrapv`",
                advice="Check the operands first, or use a wider type.",
                culprit="code",
            ),
        ),
    ),
    Library(
        "the C++ library",
        modules=r"libstdc\+\+[-.]",
        unique_module=r"libstdc\+\+[-.]",
        known_crashes=(
            KnownCrash(
                function=r"__cxa_pure_virtual",
                summary="a pure virtual method was called",
                advice="Look for a virtual call in a constructor or destructor, or on a destroyed "
                "object.",
            ),
            KnownCrash(
                causes=("abort",),
                function=r"__cxa_rethrow",
                summary="`throw;` was run with no exception to throw again",
                advice="Use it only while a `catch` block is running.",
                culprit="code",
            ),
            KnownCrash(
                causes=("abort",),
                function=r"std::thread::(?:~thread|operator=)",
                summary="a std::thread was destroyed or replaced while it could still be joined",
                advice="Call `join` or `detach` first, also when an exception passes.",
                culprit="code",
            ),
            KnownCrash(
                function=r"__gnu_debug::|std::__debug::",
                summary="a check of `_GLIBCXX_DEBUG` found a misused container or iterator",
                advice="Read the lines after `Error:` in the program's output.",
                culprit="code",
            ),
            KnownCrash(
                causes=(*BAD_POINTER, *DAMAGED_HEAP, "uncaught-exception"),
                function=r"std::(?:__cxx11::)?(?:locale|codecvt|__codecvt|ctype|collate|num_[pg]"
                r"|use_facet|(?:basic_)?[io]stream::_M_(?:insert|extract)|__detail::_Compiler)",
                is_loaded=True,
                binary_has="locale::_S_normalize_category",
                evidence="{module} has a copy of the C++ library linked into it, and another is "
                "loaded. Two copies mix up their locales, which streams and `std::regex` use.",
                advice="Import that package before the others, or use a build of it that takes the "
                "system's C++ library.",
                culprit="installed",
            ),
        ),
    ),
    Library(
        "Rust",
        fatal_handlers=r"std::panicking::(?:rust_)?panic_with_hook",
        binding_code=r"pyo3::impl_::",
        known_crashes=(
            KnownCrash(
                function=r"(?:std|alloc)::alloc::(?:rust_oom|handle_alloc_error)",
                summary="Rust could not allocate memory",
                advice="Check the size that was asked for, and the process's memory limit.",
            ),
        ),
    ),
    Library(
        "the generators of bindings",
        binding_code=r"__Pyx_|pybind11(?:::|_object_|_meta_)|nanobind::",
        known_crashes=(
            KnownCrash(
                message=r"error_already_set|nanobind::python_error|Swig::Director\w*Exception",
                summary="a Python exception escaped from a callback into C++ code",
                evidence="The binding turned it into a C++ exception, and nothing caught that.",
                advice=_CATCH_IN_CALLBACK,
            ),
        ),
    ),
    Library(
        "Qt",
        modules=r"libQt\d|Qt[A-Z]\w+\.(?:abi3|cpython|so|pyd)|libshiboken|libpyside|Qt\d\w+\.dll",
        fatal_handlers=r"qAbort$|qt_message_fatal|qt_message$|QMessageLogger::fatal|qt_assert|qFatal$"
        r"|qTerminate$|qBadAlloc$",
        unique_module=r"libQt\dCore[-.]",
        survives_fork=False,
        main_thread_modules=r"libQt\dWidgets|QtWidgets",
        contract="Qt checks neither lifetimes nor order: create the application first, and keep a "
        "reference to each object for as long as Qt uses it.",
        known_crashes=(
            KnownCrash(
                message=r"QThread: Destroyed while",
                evidence="The last reference to a running QThread was dropped.",
                advice="Keep the QThread in a lasting variable, and call `quit()` and `wait()` "
                "before it goes.",
            ),
            KnownCrash(
                function=r"pyqt\d?_err_print",
                summary="a Python exception escaped from a slot or an overridden method",
                evidence="PyQt then prints the exception's traceback, and ends the program.",
                advice="Fix or catch that exception. With a `sys.excepthook`, PyQt goes on.",
            ),
            KnownCrash(
                message=r"Must construct a Q\w*Application",
                advice="Create the QApplication first, and keep it in a variable.",
            ),
            KnownCrash(
                function=r"init_platform|QGuiApplicationPrivate::createPlatformIntegration",
                summary="Qt could not start its platform plugin",
                advice="Run with `QT_DEBUG_PLUGINS=1` to see why. Without a display, set "
                "`QT_QPA_PLATFORM=offscreen`.",
                culprit="installed",
            ),
        ),
    ),
    Library(
        "Tcl/Tk",
        modules=r"libt(?:cl|k)\d|_tkinter",
        fatal_handlers=r"Tcl_Panic",
        survives_fork=False,
        main_thread_modules=r"libt(?:cl|k)\d",
        known_crashes=(
            KnownCrash(
                message=r"deleted by the wrong thread",
                evidence="The last reference to a Tk interpreter was dropped on another thread "
                "than the one that made it.",
                advice="Create and destroy Tk objects on one thread. For matplotlib in threads, "
                'call `matplotlib.use("Agg")`.',
            ),
        ),
    ),
    Library(
        "GLib",
        modules=r"libg(?:lib|object|io|tk|dk)-",
        fatal_handlers=r"g_log(?:v|_structured\w*|_default_handler|_writer_default)?$|_g_log_abort"
        r"|g_assertion_message",
        main_thread_modules=r"libg[td]k-",
    ),
    Library(
        "the loggers of C++",
        fatal_handlers=r"(?:\w+::)*(?:\w*LogMessage\w*|(?:Arrow|Cerr|Ray)Log|FatalMessage)::"
        r"|absl::(?:\w+::)?(?:raw_log|log_internal::|internal_statusor::Helper::Crash)"
        r"|google::(?:\w+::)*(?:DumpStackTraceAndExit|logging_fail)|gpr_(?:assertion|unreach)"
        r"|grpc_core::Crash|arrow::internal::(?:DieWith|InvalidValueOrDie)|zmq::zmq_abort"
        r"|llvm::(?:report_fatal_error|llvm_unreachable_internal)|V8_Fatal|v8::base::OS::Abort",
    ),
    Library(
        "OpenMP",
        modules=r"lib(?:gomp|iomp5|omp)(?:[-.]|md)",
        unique_module=r"lib(?:gomp|iomp5|omp)(?:[-.]|md)",
        survives_fork=False,
        how_to_avoid_threads="Or set `OMP_NUM_THREADS=1`, so that there is no team.",
        known_crashes=(
            KnownCrash(
                caller=r"__kmp_register_library_startup",
                summary="a second copy of OpenMP refused to start",
                advice="Install these packages from one source, so that they share OpenMP.",
                culprit="installed",
            ),
        ),
    ),
    Library(
        "Numba",
        modules=r"libllvmlite",
        binding_code=r"compile_and_invoke|Dispatcher_call|call_cfunc|NRT_|numba_",
        known_crashes=(
            KnownCrash(
                causes=(*BAD_POINTER, "truncated-pointer"),
                is_loaded=True,
                is_generated=True,
                evidence="Code that Numba compiles does not check its indexes.",
                advice="Run with `NUMBA_BOUNDSCHECK=1`, or with `NUMBA_DISABLE_JIT=1`, to get an "
                "IndexError at the line.",
            ),
            KnownCrash(
                causes=DAMAGED_HEAP,
                is_loaded=True,
                advice="Code that Numba compiles does not check its indexes: try "
                "`NUMBA_BOUNDSCHECK=1`.",
                culprit=None,
            ),
        ),
    ),
    Library(
        "NumPy",
        modules=r"_multiarray_umath\.",
        known_crashes=(
            KnownCrash(
                causes=(*BAD_POINTER, *DAMAGED_HEAP, "divide-by-zero"),
                is_loaded=True,
                installed=r"numpy-[2-9]\.",
                binary_has="numpy.core.",
                binary_lacks="numpy._core",
                evidence="{module} was built for NumPy 1, and NumPy 2 lays out its structures "
                "differently.",
                advice="Upgrade or rebuild that package, or install `numpy<2`.",
                culprit="installed",
            ),
        ),
    ),
    Library("PDFium", modules=r"libpdfium|pdfium\.", is_thread_safe=False),
    Library("MuPDF", modules=r"libmupdf|_mupdf\.|_fitz\.", is_thread_safe=False),
    Library("HDF5", modules=r"libhdf5", is_thread_safe=False),
    Library("netCDF", modules=r"libnetcdf", is_thread_safe=False),
    Library("GLPK", modules=r"libglpk", fatal_handlers=r"errfunc$|glp_(?:error|assert)_"),
    Library("protobuf", modules=r"libprotobuf[-.]", unique_module=r"libprotobuf[-.]"),
    Library("TBB", modules=r"libtbb[-.]", survives_fork=False),
    Library("CUDA", modules=r"libcuda(?:rt)?[-.]", survives_fork=False),
    Library("gRPC", modules=r"cygrpc\.|libgrpc", survives_fork=False),
    Library("polars", modules=r"_polars_runtime|polars\.", has_own_allocator=True),
    Library("pyarrow", modules=r"libarrow\.", has_own_allocator=True),
    Library("duckdb", modules=r"_?duckdb\.", has_own_allocator=True),
    Library("the JVM", modules=r"libjvm\.", survives_fork=False, has_own_allocator=True),
    Library(".NET", modules=r"libcoreclr\.", has_own_allocator=True),
    Library(
        "GDAL",
        modules=r"libgdal|_(?:gdal|ogr|osr)\.",
        contract="GDAL frees a band, layer or geometry with its owner: keep the dataset or the "
        "feature in a variable for as long as you use its parts.",
    ),
)


def library_of(module: str | None) -> Library | None:
    """The library that a module belongs to, by its file name."""
    known = (library for library in LIBRARIES if library.modules)
    return next((library for library in known if re.match(library.modules, module or "")), None)
