"""Builds the compiled core. Everything else is declared in pyproject.toml."""

import multiprocessing
import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCES = Path("cython_ext")
CORES = os.cpu_count() or 1
SANITISED = os.environ.get("SLM_DEBUG") == "address"
DEBUG = SANITISED or os.environ.get("SLM_DEBUG") == "1"
SANITISER = ["-fsanitize=address", "-fno-omit-frame-pointer"] if SANITISED else []
MODE = "address" if SANITISED else "debug" if DEBUG else "release"
# No -march=native and no -ffast-math: one build must run, and sum alike, on any processor.
FLAGS = [
    "-std=c++17",
    "-O1" if SANITISED else "-O3",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-ffp-contract=fast",
    "-pthread",
    *(["-g", "-D_GLIBCXX_ASSERTIONS"] if DEBUG else ["-g0"]),
    *SANITISER,
]

extensions = [
    Extension(
        f"slm._core.{name}",
        [str(SOURCES / name / f"{name}.pyx")],
        include_dirs=[str(SOURCES / "kernels"), str(SOURCES / name)],
        depends=[
            str(header) for each in ("kernels", name) for header in SOURCES.glob(f"{each}/*.hpp")
        ],
        language="c++",
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread", *SANITISER],
    )
    # The slowest to compile come first.
    for name in ["kernels", "search", "nn", "ngram", "text"]
]

setup(
    packages=[*find_packages(include=["slm", "slm.*"]), "slm.corpora"],
    package_dir={"slm.corpora": "corpora"},
    package_data={"slm": ["py.typed"], "slm._core": ["*.pyi"], "slm.corpora": ["*", "*/*"]},
    include_package_data=False,
    ext_modules=cythonize(
        extensions,
        # A worker that is not forked would run this script again.
        nthreads=CORES if multiprocessing.get_start_method() == "fork" else 0,
        include_path=[str(SOURCES)],
        build_dir=f"build/{MODE}",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": False,
            "boundscheck": DEBUG,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": CORES}},
)
