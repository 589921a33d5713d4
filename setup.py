import os

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = bool(os.environ.get("BT_STRETCH_BOUNDS_CHECKS"))
directives = {"language_level": 3, "boundscheck": checked, "initializedcheck": checked, "wraparound": False}
extension = Extension("*", ["bt_stretch/*/*.pyx"], extra_compile_args=["-O3", "-fno-math-errno"])
setup(ext_modules=cythonize([extension], compiler_directives=directives | {"cdivision": True}, force=checked))
