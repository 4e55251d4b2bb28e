"""The file of a solution: a NumPy archive of plain arrays and one JSON header."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from riesz.errors import ProblemError
from riesz.numerics.contract import Result, Trial
from riesz.problem import Problem
from riesz.problem.observations import as_columns
from riesz.solution.files import atomically

if TYPE_CHECKING:
    from riesz.solution.solution import Solution

FORMAT = 1
MAX_BYTES = 2_000_000_000  # once unpacked
_HEADER = "riesz.json"
_KINDS = ("spectral", "neural", "tensor")


def write(solution: Solution, path: str | Path) -> None:
    problem, result = solution.problem, solution.result
    spec = dict(problem.spec)
    if problem.observations:
        spec["data"] = as_columns(problem.observations, problem.domain.names)
    if "solve" in spec:  # in Python a setting may be any object; the header names the method anyway
        spec["solve"] = json.loads(json.dumps(spec["solve"], default=repr))
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if callable(value):
            return {"$function": getattr(value, "__name__", "")}
        if not hasattr(value, "__array__") or np.asarray(value).dtype.hasobject:
            raise ProblemError(f"the solution cannot be saved: it holds a {type(value).__name__}")
        arrays[key := f"array{len(arrays)}"] = np.asarray(value)
        return {"$array": key}

    header = {
        "format": FORMAT,
        "converged": solution.converged,
        "solution": {name: getattr(solution, name) for name in ("method", "history", "tol", "seconds")},
        "problem": spec,
        "result": {item.name: getattr(result, item.name) for item in fields(result)}
        | {"trial": _state(result.trial), "modes": [_state(mode) for mode in result.modes]},
    }
    text = json.dumps(header, default=encode)
    if len(text) + sum(array.nbytes for array in arrays.values()) > 0.99 * MAX_BYTES:
        raise ProblemError("the solution is too large to save: the limit is 2 GB")
    with atomically(path) as draft:
        with draft.open("wb") as file:
            np.savez(file, **arrays)
        with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_HEADER, text)


def read(path: str | Path) -> dict[str, Any]:
    """The keywords of `Solution`."""
    foreign = ProblemError(f"{path} is not a solution saved by riesz")
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise foreign
            with zipfile.ZipFile(file) as archive:
                if _HEADER not in archive.namelist():
                    raise foreign
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ProblemError(f"{path} is too large for a solution: the limit is 2 GB")
                text = archive.read(_HEADER)
                if (version := json.loads(text)["format"]) > FORMAT:
                    raise ProblemError(
                        f"{path} has the newer format {version}, and this riesz reads up to {FORMAT}. Upgrade riesz"
                    )
                return _restore(json.loads(text, object_hook=_decoder(archive)))
    except ProblemError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ProblemError(f"cannot read {path}: {error.strerror}") from None
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
        *(ValueError, LookupError, TypeError, AttributeError),
    ) as error:
        raise ProblemError(f"{path} is truncated or damaged ({error})") from None


def _state(trial: Trial) -> dict[str, Any]:
    if trial.kind not in _KINDS:
        raise ProblemError(f"a solution of the kind '{trial.kind}' cannot be saved. Export its values instead")
    return {"kind": trial.kind, "state": trial.state()}


def _decoder(archive: zipfile.ZipFile) -> Callable[[dict[str, Any]], Any]:
    arrays: dict[str, np.ndarray] = {}

    def decode(item: dict[str, Any]) -> Any:
        if "$array" in item:
            if (key := item["$array"]) not in arrays:
                with archive.open(f"{key}.npy") as member:
                    arrays[key] = np.lib.format.read_array(member, allow_pickle=False)
            return arrays[key]
        return _lost_function if "$function" in item else item

    return decode


def _lost_function(**coordinates: Any) -> NoReturn:
    raise ProblemError("a saved solution does not hold the Python functions of its problem, only the fields")


def _restore(header: dict[str, Any]) -> dict[str, Any]:
    if "file" in header["problem"].get("data", {}):
        raise ValueError("it names another file")
    problem = Problem.from_spec(header["problem"], checked=False)

    def trial(stored: dict[str, Any]) -> Trial:
        if stored["kind"] not in _KINDS:
            raise ValueError(f"unknown kind of solution {stored['kind']!r}")
        return import_module(f"riesz.{stored['kind']}").restore(problem, stored["state"])

    result = header["result"]
    result |= {"trial": trial(result["trial"]), "modes": [trial(mode) for mode in result["modes"]]}
    settings = {name: header["solution"][name] for name in ("method", "history", "tol", "seconds")}
    return {"problem": problem, "result": Result(**result), **settings}
