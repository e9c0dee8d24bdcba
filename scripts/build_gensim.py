"""Build a wheel of gensim for this Python, into `wheels/`, unless one is there. It needs a C++ compiler.

gensim 4.4.0 has no wheels for Python 3.14, and its source archive holds C that is too old to compile:
https://github.com/piskvorky/gensim/issues/3634. Delete this script once a release has them.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "4.4.0"
BUILD = f"{RELEASE}+nofastss"
WHEELS = Path(__file__).resolve().parents[1] / "wheels"


def run_pip(*arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments]).returncode:
        sys.exit("gensim could not be built. It needs the network, a C++ compiler and Python's headers.")


def remove_lines(file: Path, substring: str) -> None:
    lines = file.read_text("utf-8").splitlines(keepends=True)
    file.write_text("".join(line for line in lines if substring not in line), "utf-8")


def patch_source(source: Path) -> None:
    # gensim's build runs Cython when the generated sources are missing.
    for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        generated.unlink()
    # The archive lacks the source of FastSS, an index of edit distances that sematopic does not use.
    setup = source / "setup.py"
    remove_lines(setup, "gensim.similarities.fastss")
    remove_lines(source / "gensim" / "similarities" / "__init__.py", "from .levenshtein")
    setup.write_text(setup.read_text("utf-8").replace(f"version='{RELEASE}'", f"version='{BUILD}'"), "utf-8")
    with (source / "setup.cfg").open("a", encoding="utf-8") as options:
        options.write(f"\n[build_ext]\nparallel = {os.process_cpu_count()}\n")


def main() -> None:
    if any(WHEELS.glob(f"gensim-{BUILD}-cp{sys.version_info.major}{sys.version_info.minor}-*.whl")):
        return
    print("Building gensim, once. This takes a minute or two.", flush=True)
    with TemporaryDirectory() as build_directory:
        run_pip(
            "download", "--no-deps", "--no-binary", "gensim", "--dest", build_directory, f"gensim=={RELEASE}"
        )
        source = Path(build_directory, f"gensim-{RELEASE}")
        shutil.unpack_archive(f"{source}.tar.gz", build_directory)
        patch_source(source)
        run_pip("wheel", "--no-deps", "--wheel-dir", WHEELS, source)


if __name__ == "__main__":
    main()
