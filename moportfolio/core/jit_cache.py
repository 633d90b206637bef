"""Disk cache for compiled kernels, keyed by everything that is compiled into them.

Numba's own key covers only the file of a kernel, so it misses edits to callees and constants.
This module and `kernels.py` are the only users of private numba interfaces.
"""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import platformdirs
from llvmlite import binding
from numba.core import caching, types
from numba.core.registry import cpu_target


@cache
def get_cache_directory() -> Path | None:
    """Return the writable cache directory, or None if there is none."""
    directory = Path(
        os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("moportfolio"), "kernels"
    )
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return None
    return directory


def compute_cache_key(dispatcher: Any) -> str:
    """Hash the bytecode and options of a kernel, its callees and the constants that they read."""
    description = "\n".join([describe_platform(), *_describe_value(dispatcher, set())])
    return hashlib.sha256(description.encode()).hexdigest()[:24]


@cache
def describe_platform() -> str:
    """Return what else numba's index depends on, so that `is_empty` agrees with a lookup."""
    return repr((sys.version, numba.__version__, cpu_target.target_context.codegen().magic_tuple()))


def _describe_value(value: Any, visited: set[int]) -> Iterator[str]:
    if hasattr(value, "py_func"):
        yield repr(sorted(value.targetoptions.items()))
        value = value.py_func
    if isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}{value.__defaults__}"
        if id(value) not in visited and (value.__module__ or "").startswith("moportfolio."):
            visited.add(id(value))
            yield from _describe_code(value.__code__, value.__globals__, visited)
            for attribute in vars(value).values():
                yield from _describe_value(attribute, visited)
    elif isinstance(value, type):
        yield f"{value.__module__}.{value.__qualname__}{getattr(value, '_fields', '')}"
    elif hasattr(value, "tobytes"):
        yield f"{value.dtype}{value.shape}{value.tobytes().hex()}"
    else:
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)


def _describe_code(code: CodeType, namespace: dict[str, Any], visited: set[int]) -> Iterator[str]:
    yield f"{code.co_code.hex()}{code.co_names}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _describe_code(constant, namespace, visited)
        else:
            yield repr(constant)
    values = [namespace[name] for name in code.co_names if name in namespace]
    for value in values:
        yield from _describe_value(value, visited)
        if isinstance(value, ModuleType) and value.__name__.startswith("moportfolio."):
            for name in filter(vars(value).__contains__, code.co_names):
                yield from _describe_value(vars(value)[name], visited)


def _describe_type(numba_type: Any) -> str:
    """Include field names, which decide the offsets that a kernel reads."""
    if isinstance(numba_type, types.BaseTuple):
        members = ",".join(map(_describe_type, numba_type))
        return f"{getattr(numba_type, 'fields', '')}({members})"
    return str(numba_type)


class _LazyBitcodeLoader(caching.CompileResultCacheImpl):
    """Loads the machine code alone. Parsing the bitcode would take most of the load time."""

    def rebuild(self, context: Any, payload: Any) -> Any:
        (name, kind, (machine_code, bitcode)), descriptor, *rest = payload
        # Numba reads the name of the entry point from the bitcode.
        stub = f'define void @"{descriptor.llvm_cpython_wrapper_name}"() {{ ret void }}'
        library = name, kind, (machine_code, binding.parse_assembly(stub).as_bitcode())
        result = super().rebuild(context, (library, descriptor, *rest))
        # Only the compilation of a kernel that calls this one needs the real bitcode.
        result.library._get_module_for_linking = cache(lambda: binding.parse_bitcode(bitcode))
        return result


class _KeyedFunctionCache(caching.FunctionCache):
    """Numba's cache under a given key, which does not depend on the path of the source file."""

    def __init__(self, function: FunctionType, directory: Path, key: str) -> None:
        class Locator(caching.UserProvidedCacheLocator):
            @classmethod
            def from_function(cls, py_func: FunctionType, py_file: str) -> Any:
                return cls(py_func, py_file)

            def get_cache_path(self) -> str:
                return str(directory)

            def get_source_stamp(self) -> str:
                return key

            get_disambiguator = get_source_stamp

        attributes = {"_locator_classes": [Locator]}
        self._impl_class = type("Implementation", (_LazyBitcodeLoader,), attributes)
        super().__init__(function)


class KernelCache(caching.NullCache):
    """A dispatcher's cache. A damaged file or a full disk causes a recompilation, not an error."""

    def __init__(self, dispatcher: Any, directory: Path) -> None:
        self._dispatcher, self._directory = dispatcher, directory

    @cached_property
    def key(self) -> str:
        """Computed on first use, when every callee has been defined."""
        return compute_cache_key(self._dispatcher)

    def _open_cache(self, signature: Any) -> _KeyedFunctionCache:
        layout = hashlib.sha256(",".join(map(_describe_type, signature)).encode()).hexdigest()[:8]
        return _KeyedFunctionCache(
            self._dispatcher.py_func, self._directory, f"{self.key}-{layout}"
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        function_cache = self._open_cache(signature)
        try:
            # The public method first imports the whole compiler, a third of a short command's time.
            return function_cache._load_overload(signature, context)
        except Exception:  # Damaged files raise many types. An empty index lets them be replaced.
            with suppress(OSError):
                function_cache.flush()
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(OSError):
            self._open_cache(signature).save_overload(signature, compile_result)

    def is_empty(self) -> bool:
        """Return whether no signature of the current code has been saved."""
        with suppress(OSError):  # Numba writes the data file last, and atomically.
            names = os.listdir(self._directory)
            return not any(self.key in name and name.endswith(".nbc") for name in names)
        return True
