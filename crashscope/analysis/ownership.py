"""Tells the program's code from that of the runtimes and the interpreter.

Reports blame, quote and group by the program's frames, and fold the others away. Installed packages
count as the program, since their bugs are as likely as the user's own.
"""

import functools
import re

from crashscope.analysis.frame import Frame, Frames, Owner
from crashscope.analysis.names import bare_name, basename
from crashscope.dump.model import Author
from crashscope.symbols.files.installed_code import is_installed, is_standard_library
from crashscope.tables.libraries import LIBRARIES

# The C library, the loader, language runtimes and allocators, by lower-case file name.
_RUNTIME_MODULE = re.compile(
    r"(?:lib(?:c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(?:abi)?|unwind|crashscope|std|atomic"
    r"|g?omp|iomp5|jemalloc|tcmalloc\w*|mimalloc)(?:-[\w.]+)?"
    r"|ld(?:-[\w.-]+)?|libc\.musl-\w+|linux-(?:vdso|gate))\.so[.\d]*|\[vdso\]"
    r"|(?:ntdll|kernel32|kernelbase|msvcrt|ucrtbase|crashscope|(?:vcruntime|msvcp)\d\w*"
    r"|lib(?:stdc\+\+|gcc_s_seh|winpthread|ssp)-\d)\.dll"
)
_INTERPRETER_CORE = re.compile(r"(?:lib)?python[\d.]*[dmtw]{0,2}(?:-dbg|\.so[.\d]*|\.exe|\.dll)?")
# The standard library's extensions. libffi and cffi count too, as they only pass calls on.
_INTERPRETER_PART = re.compile(
    r"/lib-dynload/|[/\\]DLLs[/\\]|/(?:libffi|_cffi_backend|ffi-\d)[^/]*$"
)
# The source files of a runtime that is compiled into the program, as templates are.
_RUNTIME_SOURCE = (
    r"/include/(?:[\w-]+/)?(?:c\+\+|bits)/|/library/(?:std|core|alloc|panic_\w+)/src/"
    r"|/mingw-w64-(?:crt|libraries)/|/libstdc\+\+-v3/|/libgcc/"
    r"|^/usr/(?:[\w-]+-linux-\w+/)?include/\w+\.h$|/lib(?:64)?/(?:gcc|clang)/[^.][\w./-]*\d/include/"
)
# The same code by the names of its functions, for a program that has no debug information.
_RUNTIME_FUNCTION = (
    r"(?:std|__gnu_cxx|__cxxabiv1|__rustc|panic_abort|panic_unwind)::|__cxa_|_Unwind_|__rust_|__rdl_"
    r"|(?:core|alloc)::(?:panic|ptr|ops|fmt|option|result|slice|alloc|raw_vec|vec|iter|intrinsics)"
    r"|(?:_start|rust_panic|rust_begin_unwind|__clang_call_terminate|__stack_chk_fail\w*)$"
    r"|__(?:(?:add|sub|mul|neg|abs)v|u?div|u?mod|u?divmod)[sdt]i[234]$"
    r"|(?:___chkstk_ms|__chkstk|(?:__t|w?Win|w)?[mM]ainCRTStartup|pthread_create_wrapper)$"
)
# Python's inline functions, such as `Py_DECREF`, are compiled into each extension.
_INTERPRETER_HEADER = r"/include/python\d[\w.]*/"
# Where package managers put programs, libraries and their sources. /usr/local and /opt are not
# among them, because that is where people install what they have built themselves.
_MANAGED = (
    r"^(?:/usr)?/(?:s?bin|lib(?:32|64|exec)?|share|include)/|^/(?:nix/store|gnu/store|snap|opt/rh)/"
    r"|/\.?(?:(?:ana|mini)?conda\d?|(?:micro)?mamba(?:forge)?|miniforge\d?|pixi|linuxbrew)/"
    r"(?:envs|pkgs|Cellar|bin|lib|libexec|include)/"
    r"|/\.(?:pyenv|rustup|nvm|cargo/(?:registry|git))/|/node_modules/|^\w:/(?i:windows)/"
)
# The functions of pymalloc, and the API in front of it.
PYTHON_ALLOCATOR = r"pymalloc_|_?Py(?:Object|Mem)_(?:Malloc|Calloc|Realloc|Free)$|allocate_from_new"
_BINDING_CODE = "|".join(library.binding_code for library in LIBRARIES if library.binding_code)
_NEAREST_FIRST: tuple[Author, ...] = ("user", "entry", "other", "generated")


def is_interpreter_core(module: str | None) -> bool:
    """The executable or libpython, as opposed to an extension of the standard library."""
    return bool(module and _INTERPRETER_CORE.fullmatch(module))


def is_libffi(frame: Frame) -> bool:
    """cffi's wheels link libffi statically, so there it is known by its functions' names."""
    is_linked_in = frame.owner == "interpreter" and (frame.function or "").startswith("ffi_")
    return is_linked_in or (frame.module or "").startswith(("libffi", "ffi-"))


@functools.lru_cache(maxsize=1024)
def module_owner(path: str) -> Owner:
    name = basename(path)
    if _RUNTIME_MODULE.fullmatch(name.lower()):
        return "runtime"
    if is_interpreter_core(name) or _INTERPRETER_PART.search(path):
        return "interpreter"
    return "program"


def native_owner(module_path: str, function: str | None, file: str | None) -> Owner:
    owner = module_owner(module_path)
    if owner != "program":
        return owner
    name = bare_name(function or "")
    if re.search(_RUNTIME_SOURCE, file or "") or re.match(_RUNTIME_FUNCTION, name):
        return "runtime"
    return "interpreter" if re.search(_INTERPRETER_HEADER, file or "") else "program"


def is_managed(path: str) -> bool:
    """Whether a package manager put this file there."""
    return is_installed(path) or bool(re.search(_MANAGED, path.replace("\\", "/")))


def python_owner(path: str) -> Owner:
    return "interpreter" if is_standard_library(path) else "program"


def python_author(frame: Frame) -> Author:
    """Whose code a Python frame is. The dump says so wherever the path alone would mislead."""
    is_others = frame.owner != "program" or is_installed(frame.file or "")
    return frame.author or ("other" if is_others else "user")


def is_program_code(frame: Frame) -> bool:
    """An address with neither module nor name does not count, since it may be no code at all."""
    is_known = frame.language == "python" or frame.module or frame.function
    return frame.owner == "program" and bool(is_known)


def first_program_frame(frames: Frames) -> Frame | None:
    return next(filter(is_program_code, frames), None)


def is_binding_code(frame: Frame) -> bool:
    return bool(frame.function and re.match(_BINDING_CODE, bare_name(frame.function)))


def responsible_frame(frames: Frames) -> Frame | None:
    """The frame to blame: the program's innermost, passing over binding code if that has a native
    caller.
    """
    first = first_program_frame(frames)
    own = (frame for frame in frames if is_program_code(frame) and not is_binding_code(frame))
    caller = next(own, None)
    return caller if caller and caller.language == "native" else first


def first_python_frame(frames: Frames) -> Frame | None:
    """The innermost Python frame that the user wrote.

    Failing that, it is the innermost of the entry package, of any installed package, of generated
    code, and last of the standard library.
    """
    python = [frame for frame in frames if frame.language == "python"]
    return min(
        python,
        key=lambda f: (f.owner != "program", _NEAREST_FIRST.index(python_author(f))),
        default=None,
    )


def library_frames(frames: Frames) -> Frames:
    """The innermost frames, up to the first that is Python or the program's own native code."""
    for index, frame in enumerate(frames):
        if frame.language == "python" or frame.owner == "program":
            return frames[:index]
    return frames


def is_programs_call(frames: Frames) -> bool:
    """Whether the program itself called the allocator, from native code or through ctypes or cffi.

    Otherwise a runtime or Python did so for its own use, and the program never had the block.
    """
    return any(frame.owner == "program" or is_libffi(frame) for frame in frames[:1])
