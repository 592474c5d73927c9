"""Where an environment comes from: an id, a module, a file, or an object that a program passed."""

import contextlib
import copy
import dataclasses
import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from playloop.games.gym import suites
from playloop.games.gym.passed import is_id
from playloop.plugins import UserError, registry
from playloop.plugins.errors import how_to_install
from playloop.plugins.vector.copies import OLD_API, layers
from playloop.plugins.vector.drawing import RENDER_MODE

Environment = gymnasium.Env | gymnasium.vector.VectorEnv


@dataclasses.dataclass
class Origin:
    """One game, and the means to make it."""

    name: str
    thing: Any  # An `EnvSpec`, a class or function, or an environment.
    reference: str | None = None  # By which another process finds it: MODULE:NAME or FILE.py:NAME.
    is_lent: bool = False  # Whether the user's own environment is in play.
    surveys: dict[str, Any] = dataclasses.field(
        default_factory=dict
    )  # By the settings that they were made under.

    @property
    def spec(self) -> EnvSpec | None:
        return self.thing if isinstance(self.thing, EnvSpec) else None

    @property
    def instance(self) -> Any:
        return self.thing if isinstance(self.thing, Environment) else None

    def make(self, options: Mapping[str, Any], pictures: bool = False) -> Any:
        """A new environment, or a copy of the user's. It has a render mode only if `pictures` are wanted."""
        if self.instance is not None:
            return copy.deepcopy(self.instance)
        env = self.calling(self._create, options)
        if pictures and RENDER_MODE in env.metadata.get("render_modes", ()) and not env.render_mode:
            try:
                drawing = self._create(**options, render_mode=RENDER_MODE)
            except TypeError:  # It lists the mode, but takes no such argument.
                return env
            env.close()
            return drawing
        return env

    def adopt_if_held(self, env: Any) -> None:
        """A function such as `lambda: env` gives one game every time, so that game must be copied instead."""
        if not inspect.isfunction(self.thing):
            return
        with contextlib.suppress(ValueError):  # A variable that it refers to has no value yet.
            found = inspect.getclosurevars(self.thing)
            held = [*found.nonlocals.values(), *found.globals.values(), *(self.thing.__defaults__ or ())]
            if any(isinstance(each, Environment) and each.unwrapped is env.unwrapped for each in held):
                self.thing, self.reference = env, None

    def calling(self, create: Callable[..., Any], options: Mapping[str, Any]) -> Any:
        """`create(**options)`, with the usual reasons for a failure put into words."""
        try:
            env = create(**options)
        except UserError:
            raise
        except (gymnasium.error.Error, ImportError) as error:
            extra = self.spec and suites.extra_of(self.spec)
            if extra and isinstance(error, ImportError | gymnasium.error.DependencyNotInstalled):
                raise UserError(f"{self.name} needs the {extra} extra. {how_to_install(extra)}") from None
            raise _cannot_make(self.name, error) from None
        except Exception as error:
            if "Gym is incompatible with Gymnasium" in str(error):
                raise UserError(OLD_API.format("it derives from gym.Env, not gymnasium.Env")) from None
            if options:
                raise UserError(
                    f"{self.name} cannot be made with that {' and '.join(sorted(options))}: "
                    f"{type(error).__name__}: {error}. Correct --gym_options."
                ) from None
            if isinstance(error, TypeError) and "required" in str(error) and "argument" in str(error):
                raise UserError(
                    f"{self.name} needs arguments: {error}. Give --gym_options, or a function that makes it."
                ) from None
            raise
        return require_environment(env, self.name)

    def _create(self, **options: Any) -> Any:
        if self.spec is None:
            return self.thing(**options)
        if self.spec.entry_point is None:
            return gymnasium.make_vec(self.spec, **options)
        suites.prepare(self.spec)
        # Playloop makes the same checks once, and each wrapper costs time at every step.
        spec = dataclasses.replace(self.spec, order_enforce=False, disable_env_checker=True)
        return gymnasium.make(spec, **options)


def find(env_id: str, passed: Any = None) -> Origin:
    """From ID, MODULE:NAME or FILE.py:NAME, where NAME is an id that is registered there or something defined.

    @NAME is what a program has `passed`.
    """
    if env_id.startswith("@"):
        return _given(passed, env_id[1:]) if passed is not None else _passed_elsewhere(env_id[1:])
    source, _, name = env_id.rpartition(":")
    if not source:
        if name not in gymnasium.registry:
            suites.register_suite(name)
        return Origin(name, _registered(name))
    module = _import(source, env_id)
    if name not in gymnasium.registry and hasattr(module, name):
        return _given(getattr(module, name), name, env_id)
    try:
        return Origin(name, _registered(name), env_id)
    except UserError as error:
        defined = [key for key, value in vars(module).items() if _is_own_class(value, module.__name__)]
        raise UserError(
            f"{error} {source} defines {', '.join(defined)}." if defined else str(error)
        ) from None


def _passed_elsewhere(name: str) -> Origin:
    with contextlib.suppress(UserError):
        if is_id(name):
            return find(name)
    raise UserError(
        f"This run's game, {name}, was passed from Python, so it cannot be made here. Pass it again as game=, "
        "or name it with --game gym:FILE.py:NAME."
    )


def _given(thing: Any, name: str, reference: str | None = None) -> Origin:
    if not (isinstance(thing, Environment | EnvSpec) or callable(thing)):
        require_environment(thing, name)
    return Origin(name, thing, reference)


def require_environment(env: Any, name: str) -> Any:
    if isinstance(env, Environment):
        return env
    if any(kind.__module__.partition(".")[0] == "gym" for kind in type(env).__mro__):
        raise UserError(OLD_API.format("it derives from gym.Env, not gymnasium.Env"))
    is_maker = callable(env) or any(kind.__name__ in ("VecEnv", "list") for kind in type(env).__mro__)
    fix = "Give a function that returns one environment." if is_maker else "Derive it from gymnasium.Env."
    raise UserError(f"{name} gives a {type(env).__name__}, which is no Gymnasium environment. {fix}")


def limit_steps(env: Any, steps: int) -> None:
    """Move the game's own time limits, so that a longer one holds too."""
    for layer in layers(env):
        if isinstance(layer, gymnasium.wrappers.TimeLimit):
            layer._max_episode_steps = steps


def _import(source: str, env_id: str) -> Any:
    if registry.is_file(source):
        # It stays on the path, since an entry point may name the file or its neighbours as a module.
        folder = str(Path(source).resolve().parent)
        module = sys.modules[registry.load(f"{source}:__name__")]
        sys.path += [folder] * (folder not in sys.path)
        return module
    try:
        return importlib.import_module(source)
    except ImportError as error:
        raise _cannot_make(env_id, error) from None


def _registered(env_id: str) -> EnvSpec:
    """An id without a version means the latest."""
    try:
        namespace, name, version = parse_env_id(env_id)
        if env_id not in gymnasium.registry and version is None:
            env_id = get_env_id(namespace, name, find_highest_version(namespace, name))
        return gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        raise _cannot_make(env_id, error) from None


def _cannot_make(name: str, error: Exception) -> UserError:
    missing = isinstance(error, ImportError | gymnasium.error.NamespaceNotFound)
    advice = (
        " Install the game's package and name it as in gym:MODULE:ID, or give gym:FILE.py:NAME." * missing
    )
    return UserError(f"Gymnasium cannot make {name}: {str(error).rstrip('.')}.{advice}".replace("?.", "?"))


def _is_own_class(value: Any, module: str) -> bool:
    return isinstance(value, type) and issubclass(value, gymnasium.Env) and value.__module__ == module
