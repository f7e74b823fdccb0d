"""How the machine's functions are compiled, cached and given their state."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
)
from platformdirs import user_cache_path

from hierarq.compiler import arithmetic, bytecode

Function = TypeVar("Function", bound=Callable[..., Any])

# The machine allocates nothing, so it can do without reference counts, which would double its
# run time and its compile time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _cache_folder() -> Path:
    """One for each version of the sources, since numba misses edits to callees in other files."""
    here = Path(__file__).parent
    sources = [*here.glob("*.py"), *here.with_name("learning").glob("*.py")]
    sources += [Path(module.__file__ or "") for module in (arithmetic, bytecode)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    return user_cache_path("hierarq") / digest.hexdigest()[:16]


def is_cached() -> bool:
    return any(_cache_folder().rglob("*advance*.nbc"))


def kernel(function: Function) -> Function:
    """Compiles a function that only other compiled functions call."""
    dispatcher = numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)
    specialise = dispatcher.get_call_template

    def widened(argument: Any) -> Any:
        argument = types.unliteral(argument)
        return types.int64 if isinstance(argument, types.Integer) else argument

    # Left alone, numba compiles a function anew for each constant that it is passed.
    dispatcher.get_call_template = lambda args, kws: specialise(tuple(map(widened, args)), kws)
    return dispatcher  # type: ignore[no-any-return]


def entry_point(function: Function) -> Function:
    """Compiles a function that Python calls. It is cached with all that it calls."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    try:
        return numba.njit(function, cache=True, **_OPTIONS)  # type: ignore[no-any-return]
    finally:
        numba.config.CACHE_DIR = usual


class Reference(types.Type):  # type: ignore[misc]
    """The address of a named tuple. numba would copy all its arrays' headers at every call."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Reference{hashlib.sha256(self.name.encode()).hexdigest()[:16]}", ()


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: Reference) -> None:
        pointer = manager.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@infer_getattr
class _ReferenceFields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return reference.target[reference.target.fields.index(name)]


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _load_field(_: Any, builder: Any, reference: Reference, address: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    return builder.load(cgutils.gep_inbounds(builder, address, 0, index))


@intrinsic  # type: ignore[untyped-decorator]
def by_reference(typing_context: Any, target: Any) -> Any:  # noqa: ARG001
    """A view of a named tuple that lasts until the calling function returns."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(target)(target), generate
