"""However the program is started or stopped, it ends with one message at most."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
import textwrap
import time

import pytest
from helpers import ROOT, call

from playloop import cli
from playloop.cli import dispatch
from playloop.plugins.cache import cache_folder, compiled_folder

PROGRAM = [sys.executable, str(ROOT / "run_agent.py")]


def ended(*words, **options):
    """The exit code and standard error."""
    done = subprocess.run([*PROGRAM, *words], stderr=subprocess.PIPE, text=True, timeout=120, **options)
    return done.returncode, done.stderr


def running(monkeypatch, command):
    monkeypatch.setattr(dispatch, "run_command", lambda _: command())


def test_a_reader_that_has_gone_ends_it_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        assert ended("--version", stdout=pipe) == (1, "")


def program_that(body, wrapper=(), **options):
    """The real program, with `body` as its command. It prints a line when it is ready for a signal."""
    source = (
        "import hashlib, sys, time, warnings; from playloop.cli import dispatch, main\n"
        "from playloop.system.signals import asking_to_stop\n"
        "def ready(): print(flush=True)\n"
        "def compile_for_hours(): ready(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1, 640)\n"
        f"def command(_):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n    return 0\n"
        "dispatch.run_command = command\nsys.exit(main())"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*wrapper, sys.executable, "-c", source], **pipes | options)


@pytest.mark.parametrize(
    ("body", "presses"), [("compile_for_hours()", 1), ("with asking_to_stop(print): compile_for_hours()", 2)]
)
def test_ctrl_c_does_not_wait_for_native_code_unless_it_is_the_first_and_will_save(body, presses):
    with program_that(body) as process:
        try:
            process.stdout.readline()
            for _ in range(presses):
                time.sleep(2.5 if presses > 1 else 0.5)
                assert process.poll() is None
                process.send_signal(signal.SIGINT)
            assert (process.wait(timeout=60), process.stderr.read()) == (130, "playloop: interrupted.\n")
        finally:
            process.kill()


def test_work_goes_on_under_nohup_and_once_nobody_reads_standard_error():
    body = "ready(); sys.stdin.read(); print('a', file=sys.stderr); warnings.warn('b'); print('done')"
    with program_that(body, ["nohup"], stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stderr.close()
        process.send_signal(signal.SIGHUP)
        process.stdin.close()
        assert (process.wait(timeout=60), process.stdout.read()) == (0, "done\n")


def test_the_result_reaches_its_file_although_the_terminal_has_closed():
    body = """
        from playloop.system.progress import ProgressBar
        with ProgressBar():
            ready(); sys.stdin.read()
        print("done")
    """
    terminal, far_end = os.openpty()
    options = {"stdin": subprocess.PIPE, "stderr": far_end, "env": os.environ | {"TERM": "xterm"}}
    with program_that(body, **options) as process:
        try:
            os.close(far_end)
            assert select.select([process.stdout], [], [], 60)[0] and process.stdout.readline() == "\n"
            os.close(terminal)
            assert (process.communicate("", timeout=60)[0], process.returncode) == ("done\n", 0)
        finally:
            process.kill()


def test_a_name_that_the_locale_cannot_spell_is_escaped():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert ended("--help", "--output_dir=é", stdout=subprocess.DEVNULL, env=ascii_only) == (0, "")


def test_nothing_slow_is_imported_before_ctrl_c_is_handled():
    program = "import sys, playloop.cli; sys.exit(bool({'numpy', 'playloop.plugins'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0


def test_ctrl_c_that_a_library_turns_into_another_error_still_interrupts(monkeypatch):
    def load():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    running(monkeypatch, load)
    assert call() == (130, "", "playloop: interrupted.\n")


def test_ctrl_c_within_a_finaliser_is_not_lost(monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def work():
        Finalised()
        for _ in range(500):
            time.sleep(0.01)

    running(monkeypatch, work)
    assert call() == (130, "", "playloop: interrupted.\n")


def test_a_library_variable_that_the_user_set_is_suspected(monkeypatch, capsys):
    def start():
        raise RuntimeError("Unable to initialize backend 'tpu' (set JAX_PLATFORMS='' to choose one)")

    running(monkeypatch, start)
    monkeypatch.setenv("JAX_PLATFORMS", "tpu")
    assert cli.main([]) == 1
    assert re.search(r"Try without [\w ]*JAX_PLATFORMS", capsys.readouterr().err)


def test_a_full_disk_under_the_cache_is_avoided_or_named(tmp_path, monkeypatch):
    import tensorflow as tf

    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path))
    usage = shutil.disk_usage(tmp_path)
    for free, is_used in ((10**10, True), (10**6, False)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert (compiled_folder() is not None) == is_used

    def compile_a_game():
        raise tf.errors.ResourceExhaustedError(None, None, f"{cache_folder()}/a.tmp; No space left on device")

    running(monkeypatch, compile_a_game)
    code, _, err = call()
    assert (code, "PLAYLOOP_CACHE_DIR" in err) == (1, True)


def test_an_unforeseen_failure_gives_its_place_and_the_traceback_on_request(monkeypatch, capsys):
    running(monkeypatch, lambda: 1 / 0)
    monkeypatch.setenv("JAX_ODD", "1")
    assert cli.main([]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "program.py, line" in message and "ZeroDivisionError" in message and "JAX_ODD" in message
    monkeypatch.setenv("PLAYLOOP_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        cli.main([])
