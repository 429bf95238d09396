"""The file of a checkpoint or a result: a NumPy .npz with one JSON entry that refers to the arrays. No pickle."""

import json
import os
import sys
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Mapping
from enum import Enum
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..backend import xp

FORMAT, VERSION = "manifolds_nc", 1
_CONTAINERS: dict[str, Any] = {"tuple": tuple, "list": list, "set": set}


def write(path: str | os.PathLike[str], content: dict[str, Any], arrays: list[np.ndarray]) -> None:
    """The file appears whole or not at all."""
    path = Path(path).resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: expected the name of a file in a folder that exists.")
    header = np.frombuffer(json.dumps({"format": FORMAT, "version": VERSION, **content}).encode(), np.uint8)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        with open(draft := Path(folder, "draft"), "wb") as file:
            np.savez(file, *arrays, header=header)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], list[np.ndarray]]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as entries:
                content = json.loads(entries["header"].tobytes())
                arrays = [entries[f"arr_{i}"] for i in range(len(entries.files) - 1)]
            name, version = content["format"], int(content["version"])
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError,
                NotImplementedError, MemoryError, SyntaxError, AttributeError) as error:  # fmt: skip
            raise ValueError(f"{path} is damaged, or was not saved by {FORMAT} ({error}).") from error
    if name != FORMAT or version > VERSION:
        raise ValueError(f"{path} has format {name} {version}, expected {FORMAT} {VERSION}. Upgrade {FORMAT}.")
    return content, arrays


class Codec:
    """Objects as JSON and back. `known` ones, such as the problem, are written by name and not copied.

    An instance is its public attributes. Its class must be this package's, or belong to one of `modules`; reading
    imports nothing and calls no constructor.
    """

    def __init__(self, arrays: list[np.ndarray], known: Mapping[str, Any] = {}, modules: Any = ()) -> None:
        self.arrays, self.modules = arrays, modules
        self.known, self.names = dict(known), {id(x): name for name, x in known.items()}

    def _name(self, x: Any) -> list[str]:
        if not self._allows(x.__module__) or "<" in x.__qualname__:
            raise TypeError(f"{x.__qualname__} cannot be saved")
        return [x.__module__, x.__qualname__]

    def _allows(self, module: str) -> bool:
        return module.partition(".")[0] == FORMAT or module in self.modules

    def _named(self, module: str, name: str) -> Any:
        found = getattr(sys.modules[module], name)
        if not (self._allows(module) and found.__module__ == module):
            raise KeyError(name)
        return found

    def encode(self, x: Any) -> Any:
        if x is None or type(x) in (bool, int, float, str):
            return x
        if id(x) in self.names:
            return {"known": self.names[id(x)]}
        if type(x) in _CONTAINERS.values():
            return {type(x).__name__: [self.encode(part) for part in x]}
        if type(x) is dict:
            return {"dict": [[self.encode(key), self.encode(part)] for key, part in x.items()]}
        if isinstance(x, Enum):
            return {"member": [*self._name(type(x)), x.name]}
        if isinstance(x, type | FunctionType):
            return {"named": self._name(x)}
        for kind, parts in _PARTS.items():
            if isinstance(x, kind):
                return {kind.__name__: self.encode(parts(x))}
        name = f"#{len(self.known)}"
        self.names[id(x)], self.known[name] = name, x
        if isinstance(x, np.random.Generator):
            return {"generator": [name, self.encode(x.bit_generator.state)]}
        if hasattr(x, "tocsr"):
            sparse = xp.to_host(x.tocsr())
            parts = (sparse.data, sparse.indices, sparse.indptr), x.shape
            return {"sparse": [name, self.encode(parts), xp.on_device(x)]}
        if (type(x) is np.ndarray or isinstance(x, np.generic) or xp.on_device(x)) and x.dtype.kind != "O":
            self.arrays.append(xp.to_host(x))
            return {"array": [name, len(self.arrays) - 1, "scalar" if isinstance(x, np.generic) else xp.on_device(x)]}
        named = self._name(type(x))
        items = tuple(x) if isinstance(x, tuple) else dict(x) if isinstance(x, dict) else None
        return {"object": [name, named, self.encode(items), self.encode(_attributes(x))]}

    def decode(self, x: Any, device: bool = False) -> Any:
        """Arrays that were on the GPU return there if `device`."""
        if type(x) is not dict:
            return x
        ((kind, body),), decode = x.items(), partial(self.decode, device=device)
        if kind in _CONTAINERS:
            return _CONTAINERS[kind](map(decode, body))
        if kind in _MAKERS:
            return _MAKERS[kind](*decode(body))
        match kind, body:
            case "known", name:
                return self.known[name]
            case "dict", pairs:
                return {decode(key): decode(part) for key, part in pairs}
            case "member", (module, name, member):
                return self._named(module, name)[member]
            case "named", (module, name):
                return self._named(module, name)
            case "generator", (name, state):
                bits = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
                self.known[name] = np.random.Generator(bits[(state := decode(state))["bit_generator"]]())
                self.known[name].bit_generator.state = state
            case "sparse", (name, parts, place):
                from scipy.sparse import csr_array

                self.known[name] = xp.place(csr_array(*decode(parts)), place and device)
            case "array", (name, index, place):
                array = self.arrays[index]
                self.known[name] = array[()] if place == "scalar" else xp.place(array, place and device)
            case "object", (name, named, items, attributes):
                cls, items = self._named(*named), decode(items)
                base: Any = type(items) if items is not None else Exception if issubclass(cls, Exception) else object
                self.known[name] = new = tuple.__new__(cls, items) if base is tuple else base.__new__(cls)
                if base is dict:
                    new.update(items)
                for key, value in decode(attributes).items():
                    object.__setattr__(new, key, value)
            case _:
                raise KeyError(kind)
        return self.known[name]


def _attributes(x: Any) -> dict[str, Any]:
    """Without computing any that are lazy."""
    found = dict(getattr(x, "__dict__", {}))
    for name in (name for cls in type(x).__mro__ for name in vars(cls).get("__slots__", ())):
        try:
            found[name] = object.__getattribute__(x, name)
        except AttributeError:
            continue
    return {name: value for name, value in found.items() if not name.startswith("_")}


def _method(owner: Any, name: str) -> Any:
    if name.startswith("__"):
        raise KeyError(name)
    return getattr(owner, name)


_PARTS: dict[type, Any] = {
    deque: lambda x: (list(x), x.maxlen),
    complex: lambda x: (float(x.real), float(x.imag)),
    slice: lambda x: (x.start, x.stop, x.step),
    np.dtype: lambda x: (x.str,),
    partial: lambda x: (x.func, x.args, x.keywords),
    MethodType: lambda x: (x.__self__, x.__name__),
}
_MAKERS: dict[str, Any] = {
    "deque": deque,
    "slice": slice,
    "complex": complex,
    "dtype": np.dtype,
    "partial": lambda function, args, keywords: partial(function, *args, **keywords),
    "method": _method,
}
