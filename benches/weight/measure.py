"""What the library adds to a user's build: `measure.py CHECKOUT build` or `.. wasm_counter`.

Each program is built as a new package in an empty folder, with the library's default features and
the newest versions of its dependencies. Times are user and system time, without downloads.
"""

import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNSUPPORTED = 3
WASM = "wasm32-unknown-unknown"
BINDGEN = "0.2.130"  # The crate and its command must be of one version.
FOR_THE_WEB = f"""wasm-bindgen = "={BINDGEN}"
[lib]
crate-type = ["cdylib"]
[profile.release]
opt-level = "s"
lto = true
codegen-units = 1
strip = true
"""


def new_package(checkout, source, file, more=""):
    Path("src").mkdir()
    shutil.copy(HERE / source, Path("src", file))
    Path("Cargo.toml").write_text('[package]\nname = "user"\nedition = "2024"\n[workspace]\n[dependencies]\n'
                                  f"ephemeron.path = {json.dumps(checkout)}\n{more}")
    subprocess.run(["cargo", "fetch", "--quiet"], check=True)


def build_seconds(*options):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run(["cargo", "build", "--quiet", "--release", "--offline", "--target-dir", "target", *options],
                   check=True)
    return used() - before


def build(checkout):
    new_package(checkout, "inbox.rs", "main.rs")
    print(f"build.cold {build_seconds()} s")
    source = Path("src/main.rs")
    source.write_text(source.read_text().replace("Inbox", "Mail"))
    print(f"build.after_edit {build_seconds()} s")
    subprocess.run(["strip", "-o", "stripped", "target/release/user"], check=True)
    assert subprocess.check_output("./stripped", text=True) == "Mail (0)\nMail (3)\n"
    print(f"build.stripped {Path('stripped').stat().st_size} bytes")


def wasm_counter(checkout):
    """The module after `wasm-bindgen`, which the first run builds, and without `wasm-opt`."""
    toolchains = [subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip(),
                  *(HERE.parent.parent / "target/platforms").glob("rust-*")]
    found = [Path(each) for each in toolchains if Path(each, "lib/rustlib", WASM).is_dir()]
    if not found:
        print(f"wasm_counter needs `rustup target add {WASM}`, or a run of .ci/platforms", file=sys.stderr)
        sys.exit(UNSUPPORTED)
    tools = HERE.parent / f"target/wasm-bindgen-{BINDGEN}"
    if not (bindgen := tools / "bin/wasm-bindgen").exists():
        subprocess.run(["cargo", "install", "--quiet", "--debug", "--no-default-features", "--root", tools,
                        "--bin", "wasm-bindgen", f"wasm-bindgen-cli@{BINDGEN}"], check=True)
    os.environ["PATH"] = f"{found[0] / 'bin'}{os.pathsep}{os.environ['PATH']}"
    new_package(checkout, "counter.rs", "lib.rs", FOR_THE_WEB)
    build_seconds("--target", WASM)
    subprocess.run([bindgen, "--target", "web", "--out-dir", "web", f"target/{WASM}/release/user.wasm"], check=True)
    module = Path("web/user_bg.wasm").read_bytes()
    print(f"wasm_counter.gzipped {len(gzip.compress(module))} bytes")


if __name__ == "__main__":
    checkout = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"build": build, "wasm_counter": wasm_counter}[sys.argv[2]](checkout)
