"""How the machine's functions are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from platformdirs import user_cache_path

from hierarq.compiler import arithmetic, bytecode

# The machine allocates nothing, so it can do without reference counts, which cost time both
# to run and to compile.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _cache_folder() -> Path:
    """One for each version of the sources, since numba misses edits to callees in other files."""
    here = Path(__file__).parent
    sources = [*here.glob("*.py"), *here.with_name("learning").glob("*.py")]
    sources += [Path(module.__file__ or "") for module in (arithmetic, bytecode)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    return user_cache_path("hierarq") / digest.hexdigest()[:16]


def without_dispatch[Function: Callable[..., Any]](function: Function, *arguments: Any) -> Function:
    """An entry point, for arguments of these types only. Finding their types is most of a call."""
    signature = tuple(map(numba.typeof, arguments))
    return function.compile(signature)  # type: ignore[attr-defined, no-any-return]


def is_cached(name: str) -> bool:
    return any(_cache_folder().rglob(f"*{name}*.nbc"))


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into an entry point, which optimises all of it together.

    numba would optimise and assemble each function again with every caller, doubling the wait.
    """

    def _optimize_final_module(self) -> None:
        self._for_linking = self._final_module.clone()
        pairs = zip(self._for_linking.functions, self._final_module.functions, strict=True)
        for linked, own in pairs:
            if not own.is_declaration:
                linked.linkage, own.linkage = "linkonce_odr", "available_externally"

    def _get_module_for_linking(self) -> Any:
        return self._for_linking


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def kernel[Function: Callable[..., Any]](function: Function, **more: bool) -> Function:
    """Compiles a function that only other compiled functions call."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _KernelCompiler}
    dispatcher = numba.njit(function, **options, **more)
    specialise = dispatcher.get_call_template

    def widened(argument: Any) -> Any:
        argument = types.unliteral(argument)
        return types.int64 if isinstance(argument, types.Integer) else argument

    # Left alone, numba compiles a function anew for each constant that it is passed.
    dispatcher.get_call_template = lambda args, kws: specialise(tuple(map(widened, args)), kws)
    return dispatcher  # type: ignore[no-any-return]


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that runs so often that calling it would be much of its cost."""
    return kernel(function, forceinline=True)


def entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that Python calls. It is cached with all that it calls."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    options = _OPTIONS | {"nogil": True}  # A checkpoint is written by another thread.
    try:
        return numba.njit(function, cache=True, **options)  # type: ignore[no-any-return]
    except RuntimeError:  # There is no folder that it may write in.
        return numba.njit(function, **options)  # type: ignore[no-any-return]
    finally:
        numba.config.CACHE_DIR = usual
