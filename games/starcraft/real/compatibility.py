"""What pysc2 4.0.0 needs to run on Python 3.11 beside TensorFlow's protobuf. Call `prepare` before importing it."""

import ast
import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from playloop.plugins import UserError
from playloop.plugins.errors import how_to_install

# Each comes after those that it imports.
_PROTOCOL_FILES = ("common", "data", "error", "raw", "score", "spatial", "ui", "debug", "query", "sc2api")


def require_pysc2() -> None:
    if importlib.util.find_spec("pysc2") is None:
        raise UserError(f"StarCraft II is played through pysc2. {how_to_install('starcraft')}")


@functools.cache
def prepare() -> None:
    try:
        importlib.import_module("s2clientprotocol.common_pb2")
    except TypeError:  # Generated for protobuf 3, whose way of declaring messages is now refused.
        for name in _PROTOCOL_FILES:
            _rebuild_protocol_module(f"{name}_pb2")

    from absl import flags
    from pysc2.lib import colors

    # The original passes random.shuffle an argument that Python 3.11 removed. It only colours pysc2's viewer.
    colors.shuffled_hue = colors.smooth_hue_palette
    # pysc2 reads absl's flags, and expects the program to have parsed them.
    flags.FLAGS.mark_as_parsed()


def _rebuild_protocol_module(name: str) -> None:
    """Build the module afresh from the schema that its source holds as a string."""
    import s2clientprotocol
    from google.protobuf import descriptor_pool
    from google.protobuf.internal import builder

    source = Path(s2clientprotocol.__path__[0], f"{name}.py").read_text(encoding="utf-8")
    # The schema is on one line, and parsing only that saves most of the time.
    line = next(line for line in source.splitlines() if line.lstrip().startswith("serialized_pb="))
    schema = next(node.value for node in ast.walk(ast.parse(line.strip())) if isinstance(node, ast.Constant))
    assert isinstance(schema, str | bytes)
    module = ModuleType(f"s2clientprotocol.{name}")
    descriptor = vars(module)["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(
        schema.encode("latin-1") if isinstance(schema, str) else schema
    )
    builder.BuildMessageAndEnumDescriptors(descriptor, vars(module))
    builder.BuildTopDescriptorsAndMessages(descriptor, module.__name__, vars(module))
    sys.modules[module.__name__] = module
    setattr(s2clientprotocol, name, module)
