"""Every TOML file that users write is read by one function, which has a limit on nesting."""

import pytest

from playloop.plugins import UserError
from playloop.plugins.settings import read_toml

DOTS = ".".join("a" * 2000)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"{DOTS} = 1", id="name"),
        pytest.param(f"[{DOTS}]", id="table"),
        pytest.param(" . ".join(["'a'", '"b"'] * 80_000) + " = 1", id="a megabyte of quoted names"),
        pytest.param(f"a = {'[' * 2000}{']' * 2000}", id="lists"),
        pytest.param(f"a = {'{a = ' * 40}1{'}' * 40}", id="inline tables"),
        pytest.param(f"[{DOTS[:39]}]\n{DOTS[:39]} = 1", id="a name within a table"),
    ],
)
def test_deep_nesting_is_refused_with_the_limit(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    with pytest.raises(UserError, match="over 32 deep"):
        read_toml(tmp_path / "deep.toml")


def test_dots_in_text_and_comments_are_no_nesting(tmp_path):
    lines = [f'a = "\\"{DOTS}"', f"b = '{DOTS}' # {DOTS}", f'c = """\n"{DOTS}""""', f"d = '''\n'{DOTS}'''"]
    (tmp_path / "dots.toml").write_text("\n".join([*lines, f"e = {[0.5] * 50}"]))
    wanted = {"a": f'"{DOTS}', "b": DOTS, "c": f'"{DOTS}"', "d": f"'{DOTS}", "e": [0.5] * 50}
    assert read_toml(tmp_path / "dots.toml") == wanted
