"""What docs/python-api.md promises to keep: public names, their parameters, and the flags.

public.json lists them. Running this file adds what is new to that list, and never removes anything.
"""

import importlib
import inspect
import json
import re
from pathlib import Path

from playloop.agents import registry as agents
from playloop.api import LiveAgent
from playloop.config.commands import all_commands
from playloop.config.flags import Catalogue
from playloop.plugins import registry

ROOT = Path(__file__).parents[1]
LIST = Path(__file__).with_name("public.json")
PACKAGES = [
    f"playloop{part}"
    for part in ("", ".plugins", ".plugins.process", ".plugins.screen", ".models", ".agents")
]
WITH_PUBLIC_METHODS = {"JaxGame", "HostGames", "SoloGame", "Referee", "LiveAgent", "Agent", "Batch"}


def parameters(thing):
    """One that can be given only by its name ends with =, and has no place in the order."""
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, Exception)):
        return []
    found = inspect.signature(thing).parameters.values()
    return [one.name + "=" * (one.kind is one.KEYWORD_ONLY) for one in found if one.name != "self"]


def python_names():
    things = {
        f"{package.__name__}.{name}": getattr(package, name)
        for package in map(importlib.import_module, PACKAGES)
        for name in package.__all__
    }
    found = {name: parameters(thing) for name, thing in things.items()}
    for owner in [LiveAgent, *things.values()]:
        if getattr(owner, "__name__", "") in WITH_PUBLIC_METHODS:
            methods = inspect.getmembers(owner, inspect.isfunction)
            found |= {f"{owner.__name__}.{name}": parameters(m) for name, m in methods if name[0] != "_"}
    return found


def spelt(targets):
    """An alias is listed with the setting that it must go on meaning."""
    return [word if word == target.lower() else f"{word}={target}" for word, target in targets.items()]


def flag_names():
    catalogues = {word: Catalogue(spec.sections, spec.aliases) for word, spec in all_commands().items()}
    catalogues |= {
        f"--agent_mode {mode}": Catalogue([agent.settings]) for mode, agent in agents.available().items()
    }
    found = {}
    screen_game = registry.find(str(ROOT / "examples" / "xgalaga" / "xgalaga.toml"))
    for game, plugin in (registry.available() | {"FILE.toml": screen_game}).items():
        found[f"--game {game}"] = spelt(Catalogue([plugin.settings]).spellings | dict(plugin.aliases))
        found[f"--game {game} --map_name"] = list(plugin.maps)
        for name, backend in plugin.backends.items():
            catalogues[f"--game {game} --backend {name}"] = Catalogue([backend.settings])
    return {place: spelt(catalogue.spellings) for place, catalogue in catalogues.items()} | found


def listed(part):
    return {name: words.split() for name, words in json.loads(LIST.read_text())[part].items()}


def test_every_public_name_keeps_its_parameters_in_their_order():
    promised, found = listed("python"), python_names()
    assert found.keys() == promised.keys()
    for name, listed_parameters in promised.items():
        in_order = [word for word in listed_parameters if not word.endswith("=")]
        assert found[name][: len(in_order)] == in_order, name
        assert set(listed_parameters) <= set(found[name]), name


def test_every_flag_is_still_taken():
    found = flag_names()
    for place, spellings in listed("flags").items():
        assert set(spellings) - set(found[place]) == set(), place


def test_the_manual_and_the_template_import_only_public_names():
    paths = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("playloop/authoring/template/*"), ROOT / "README.md"]
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    imports = re.findall(r"^ *from (playloop\S*) import (.+)$", text, re.MULTILINE)
    used = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert used
    assert used - listed("python").keys() == set()


def test_the_manual_lists_every_public_name():
    page = (ROOT / "docs" / "python-api.md").read_text(encoding="utf-8")
    names = [name.rpartition(".")[2] for name in listed("python") if name.startswith("playloop.")]
    assert [name for name in names if f"`{name}`" not in page] == []


if __name__ == "__main__":
    whole = json.loads(LIST.read_text())
    for part, current in {"python": python_names(), "flags": flag_names()}.items():
        for name, words in current.items():
            whole[part][name] = " ".join(dict.fromkeys([*whole[part].get(name, "").split(), *words]))
    LIST.write_text(json.dumps(whole, indent=1) + "\n")
