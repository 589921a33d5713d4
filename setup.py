from Cython.Build import cythonize
from setuptools import Extension, setup

setup(ext_modules=cythonize([Extension("*", ["bt_stretch/*/*.pyx"], extra_compile_args=["-O3", "-fno-math-errno"])]))
