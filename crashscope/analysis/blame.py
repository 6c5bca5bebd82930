"""Finds whose code crashed, so that the reporter knows which project to tell."""

import re
from collections.abc import Callable

from crashscope.analysis.model import Blame, Frame, Frames
from crashscope.analysis.names import basename
from crashscope.analysis.ownership import responsible_frame
from crashscope.dump.model import Distribution, Dump, Module

# Whether a distribution installed a file, given by its path below the distribution's folder.
Installs = Callable[[Distribution, str], bool]

# Common packages whose distribution has an unrelated name. These are needed for a dump from another
# machine, where the distribution's list of files is not at hand.
_DISTRIBUTION_OF = {
    "pil": "pillow",
    "cv2": "opencv",
    "sklearn": "scikit_learn",
    "skimage": "scikit_image",
    "google": "protobuf",
    "grpc": "grpcio",
    "fitz": "pymupdf",
    "crypto": "pycryptodome",
    "osgeo": "gdal",
}


def _normal(name: str) -> str:
    """Package names are equal regardless of case and of their choice of separator."""
    return re.sub(r"[-_.]+", "_", name).lower().strip("_")


def _module_of(frame: Frame, dump: Dump) -> Module | None:
    holding = (m for m in dump.modules if m.start <= (frame.address or 0) <= m.end)
    return next((module for module in holding if basename(module.path) == frame.module), None)


def _distribution(path: str, dump: Dump, installs: Installs) -> Distribution | None:
    """The distribution that installed a file, or None unless exactly one fits.

    The best evidence comes first: the package's own name, then the distribution's list of files,
    and last a name such as `PyYAML` for `yaml`. Nested folders are tried before their parents.
    """
    path = path.replace("\\", "/")
    for folder in sorted({d.folder for d in dump.distributions}, key=len, reverse=True):
        inside = path.removeprefix(folder.replace("\\", "/").rstrip("/") + "/")
        if inside == path:
            continue
        beside = [d for d in dump.distributions if d.folder == folder]
        package = _normal(re.split(r"[/.]", inside)[0])
        alias = _DISTRIBUTION_OF.get(package, package)
        similar = re.compile(rf"(?:py|python_)?{re.escape(alias)}(?:_\w+)?")
        found = (
            [d for d in beside if _normal(d.name) == package]
            or [d for d in beside if installs(d, inside)]
            or [d for d in beside if similar.fullmatch(_normal(d.name))]
        )
        if len(found) == 1:
            return found[0]
    return None


def blame(frames: Frames, dump: Dump, installs: Installs) -> Blame | None:
    frame = responsible_frame(frames)
    if frame is None:
        return None
    module = _module_of(frame, dump)
    # A call into an unloaded library ran none of its code, so the caller is at fault.
    if module and module.unloaded and frame is frames[0]:
        return blame(frames[1:], dump, installs)
    found = _distribution(module.path if module else frame.file or "", dump, installs)
    return Blame(frame, found.name, found.version) if found else Blame(frame)
