"""The compile cache mends itself, and keeps programs for different hardware apart."""

import os
import subprocess
import sys

import jax
import platformdirs
import pytest
from helpers import call

from playloop.plugins import cache

COMPILE = """
from playloop.system import environment
environment.prepare()
import jax
from playloop.plugins.jax.bridge import probe
probe()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: x + 1)(1.0)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("JAX_COMPILATION_CACHE_DIR", "TF_XLA_FLAGS"):
        monkeypatch.setenv(name, "")  # So that the earlier value is put back.
        monkeypatch.delenv(name)


@pytest.mark.slow
def test_a_damaged_program_is_deleted_so_that_it_is_compiled_again():
    subprocess.run([sys.executable, "-c", COMPILE], check=True, capture_output=True, timeout=300)
    folder = cache.compiled_folder()
    for pattern in ("*.pb", "*-cache"):
        path = next(folder.glob(pattern))
        whole = path.read_bytes()
        first_field = whole[: 2 + whole[1]]  # For TensorFlow, still a valid protocol buffer.
        for damaged in (whole[: len(whole) // 2], whole[:-1], first_field, b"", bytes(len(whole))):
            path.write_bytes(damaged)
            cache.compiled_folder()
            assert not path.exists()
        path.write_bytes(whole)
        cache.compiled_folder()
        assert path.exists()


def test_a_program_is_the_same_whoever_asks_for_it():
    """TensorFlow's cache knows a game's step by these bytes."""

    def program():
        return jax.export.export(jax.jit(lambda x: x + 1))(1.0).mlir_module_serialized

    first = program()
    assert program() == first


def test_each_model_of_gpu_has_its_own_programs(tmp_path, monkeypatch):
    def folder_with(*models, visible=""):
        monkeypatch.setattr(cache, "_NVIDIA_GPUS", gpus := tmp_path / "+".join(models))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        for index, model in enumerate(models):
            (gpus / str(index)).mkdir(parents=True, exist_ok=True)
            (gpus / str(index) / "information").write_text(f"Model: \t\t {model}\nIRQ:   \t\t {index}\n")
        assert cache.gpu_models() == list(models)
        return cache.compiled_folder()

    assert folder_with("Tesla T4") != folder_with("NVIDIA H100")
    assert folder_with("Tesla T4", "Tesla T4", visible="0") == folder_with(
        "Tesla T4", "Tesla T4", visible="1"
    )
    assert folder_with("Tesla T4", "NVIDIA L4", visible="0") != folder_with(
        "Tesla T4", "NVIDIA L4", visible="1"
    )


def test_without_the_drivers_files_nvidia_smi_names_the_gpus(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_NVIDIA_GPUS", tmp_path / "absent")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cache.gpu_models() == []
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA L4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert cache.gpu_models() == ["NVIDIA L4"]


def test_a_user_with_no_home_folder_gets_a_private_cache(monkeypatch):
    for name in ("PLAYLOOP_CACHE_DIR", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", lambda number: {}[number])
    with pytest.raises(RuntimeError):
        platformdirs.user_cache_dir("playloop")
    code, out, err = call("--version")
    assert (code, out.split()[0], err) == (0, "playloop", "")
    assert os.stat(cache.cache_folder()).st_mode & 0o077 == 0
