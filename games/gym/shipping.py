"""Describe a game as JSON, so that a worker process can make it without anything being pickled.

A class or function is named by its module. One from the user's script is rebuilt from the statements of
the script that it depends on, because importing the script would start its training again.
"""

import ast
import contextlib
import functools
import importlib
import inspect
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec, WrapperSpec, load_env_creator

from playloop.games.gym import origins
from playloop.games.gym.origins import Origin
from playloop.plugins import UserError
from playloop.plugins.passed import importable_module

_SCRIPT = "playloop_script"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom


def pack(origin: Origin, from_script: bool) -> dict[str, Any]:
    """Raises `UserError` if another process could not make the game. Only `from_script` allows rebuilding one."""
    if origin.reference:
        return {"reference": origin.reference}
    try:
        if (spec := origin.spec) is None:
            return {"name": origin.name, "factory": _pack_callable(origin.thing, from_script)}
        entry = spec.entry_point
        entry = load_env_creator(entry) if isinstance(entry, str) else entry
        wrappers = [(each.name, each.entry_point, each.kwargs) for each in spec.additional_wrappers]
        # Atari is known by the text of its entry point.
        is_installed = isinstance(spec.entry_point, str) and not spec.entry_point.startswith("__main__")
        return {
            "name": origin.name,
            "factory": spec.entry_point if is_installed else _pack_callable(entry, from_script),
            "spec": _literal((spec.id, spec.max_episode_steps, spec.kwargs, wrappers)),
        }
    except ValueError as reason:
        raise UserError(
            f"A worker process cannot make {origin.name}: {reason}. Give a class or function from the top level "
            "of a file, or leave out --workers, --games_per_worker and the timeouts."
        ) from None


def unpack(packed: dict[str, Any]) -> Origin:
    if "reference" in packed:
        return origins.find(packed["reference"])
    factory = (
        packed["factory"] if isinstance(packed["factory"], str) else _unpack_callable(**packed["factory"])
    )
    if "spec" not in packed:
        return Origin(packed["name"], factory)
    env_id, limit, kwargs, wrappers = ast.literal_eval(packed["spec"])
    wrappers = tuple(WrapperSpec(*each) for each in wrappers)
    spec = EnvSpec(env_id, factory, max_episode_steps=limit, kwargs=kwargs, additional_wrappers=wrappers)
    return Origin(packed["name"], spec)


def _literal(value: Any) -> str:
    """Python's own notation, which unlike JSON keeps a tuple a tuple."""
    with contextlib.suppress(ValueError, SyntaxError):
        if ast.literal_eval(repr(value)) == value:
            return repr(value)
    raise ValueError("its arguments are not plain numbers, text, lists or dicts")


def _pack_callable(thing: Any, from_script: bool) -> dict[str, Any]:
    arguments: Any = (), {}
    if isinstance(thing, functools.partial):
        thing, arguments = thing.func, (thing.args, thing.keywords)
    if not (inspect.isclass(thing) or inspect.isfunction(thing)):
        raise ValueError("it is an object of this process")
    module, name = sys.modules.get(thing.__module__), thing.__qualname__
    line = thing.__code__.co_firstlineno if inspect.isfunction(thing) and name == "<lambda>" else None
    if not (line or getattr(module, name, None) is thing):
        raise ValueError("it is defined inside a function")
    file = getattr(module, "__file__", None)
    is_importable = importable_module(thing) is not None
    if not is_importable and not (from_script and file and Path(file).is_file()):
        raise ValueError("it is not defined in a file")
    return {
        "module": thing.__module__ if is_importable else None,
        "file": file,
        "name": line or name,
        "arguments": _literal(arguments),
        "argv": sys.argv,
    }


def _unpack_callable(module: str | None, file: str, name: str | int, arguments: str, argv: list[str]) -> Any:
    sys.argv[:] = argv  # A script's game may depend on its command line.
    thing = getattr(importlib.import_module(module), str(name)) if module else _from_script(Path(file), name)
    args, keywords = ast.literal_eval(arguments)
    return functools.partial(thing, *args, **keywords) if args or keywords else thing


def _from_script(file: Path, name: str | int) -> Any:
    """What is called `name`, or the lambda on that line."""
    tree = ast.parse(file.read_bytes(), file)
    if isinstance(name, int):
        found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and node.lineno == name]
        if any(node not in set(ast.walk(found[0])) for node in found):
            raise UserError(f"Line {name} of {file} has several lambdas. Give the game's a line of its own.")
    wanted = found[0] if isinstance(name, int) else ast.parse(name, mode="eval").body
    script = sys.modules[_SCRIPT] = types.ModuleType(_SCRIPT)
    script.__file__ = str(file)
    needed = _needed(list(_statements(tree.body)), wanted)
    exec(compile(ast.Module(needed, []), file, "exec"), vars(script))
    return eval(compile(ast.Expression(wanted), file, "eval"), vars(script))


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The top level of a script, including what stands under `if __name__ == "__main__"`."""
    for statement in body:
        if isinstance(statement, ast.If) and "__name__" in _reads(statement.test):
            yield from _statements(statement.body)
        else:
            yield statement


def _needed(statements: list[ast.stmt], wanted: ast.expr) -> list[ast.stmt]:
    """Imports, registrations, and whatever defines or changes a name that `wanted` depends on."""
    imports = [statement for statement in statements if isinstance(statement, _Import)]
    imported = {(alias.asname or alias.name).partition(".")[0] for each in imports for alias in each.names}
    kept, names = set[ast.stmt](imports), _reads(wanted)
    # A function may make an id that the script registers.
    found: list[ast.stmt] = [
        each for each in statements if isinstance(each, ast.Expr) and _is_registration(each.value)
    ]
    while True:
        kept.update(found)
        names = names.union(*map(_reads, found))
        found = [each for each in statements if each not in kept and _changes(each) & (names - imported)]
        if not found:
            return [statement for statement in statements if statement in kept]


def _is_registration(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "register"


def _reads(node: ast.AST) -> set[str]:
    """The names that it may take from the script. A function's own parameters and variables are not among them."""
    if isinstance(node, ast.Name):
        return {node.id}
    inner = set[str]().union(*map(_reads, ast.iter_child_nodes(node)))
    if not isinstance(node, ast.FunctionDef | ast.Lambda):
        return inner
    nodes = list(ast.walk(node))
    own = {each.arg for each in nodes if isinstance(each, ast.arg)}
    own |= {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    shared = {name for each in nodes if isinstance(each, ast.Global) for name in each.names}
    return (inner - own) | shared | _reads(node.args)


def _changes(node: ast.AST) -> set[str]:
    """The names that a statement assigns, stores into, or calls a method of."""
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, _Import):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return _root(node.value.func) if isinstance(node.value.func, ast.Attribute) else set()
    if isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(node, ast.Tuple | ast.List):
        return _root(node)
    return set[str]().union(*map(_changes, ast.iter_child_nodes(node)))


def _root(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
