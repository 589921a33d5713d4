"""Builds the compiled modules. tools/setup imports this file before anything is installed, to check the system."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

SHARED = "bt_stretch._cython_shared"  # Cython's support code, compiled once instead of once in each module
FLAGS = ["-g0", "-fno-math-errno"]  # debugging symbols take a third of the compiler's time


def check_system() -> None:
    """Exit with one line that says what to do, if nothing can be built here."""
    if sys.platform == "win32":
        sys.exit("bt-stretch does not run on Windows itself: run `wsl --install`, and install it in that Linux.")
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))[0]
    if not shutil.which(compiler):
        remedy = "xcode-select --install" if sys.platform == "darwin" else "sudo apt install build-essential"
        sys.exit(f"bt-stretch needs a C compiler, and '{compiler}' is not there: run `{remedy}`, or name yours in CC.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        sys.exit(f"bt-stretch needs Python's C headers: run `sudo apt install {package}`.")


def build() -> None:
    from Cython.Build import cythonize
    from setuptools import Extension, setup

    checked = bool(os.environ.get("BT_STRETCH_BOUNDS_CHECKS"))
    directives = {
        "language_level": 3,
        "boundscheck": checked,
        "initializedcheck": checked,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
        "binding": False,
    }
    cores = os.cpu_count()
    modules = cythonize(
        [
            Extension("*", ["bt_stretch/*/*.pyx"], extra_compile_args=["-O3", *FLAGS]),
            Extension(SHARED, ["bt_stretch/_cython_shared.c"], extra_compile_args=["-O1", *FLAGS]),  # no hot loop
        ],
        compiler_directives=directives,
        shared_utility_qualified_name=SHARED,
        nthreads=cores,
        force=checked,
    )
    setup(ext_modules=modules, options={"build_ext": {"parallel": cores}})


if __name__ == "__main__":
    check_system()
    build()
