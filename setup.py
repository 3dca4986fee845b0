from setuptools import setup

setup(cffi_modules=["kernels/cpu/native/build.py:builder"])
