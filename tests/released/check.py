"""Checks that all of the released library API still works in this checkout.

Usage: check.py RELEASED_COMMIT CACHE_FOLDER
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from client import Client
from rustdoc import RUSTDOC_FLAGS, Crate, Unsupported

LIBRARY = "spike_seal"


def output_of(*command: str) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def document(commit: str, target: Path, json_file: Path) -> None:
    """Saves rustdoc's JSON for the library at that commit."""
    json_file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=json_file.parent) as folder:
        subprocess.run(
            ["tar", "-xC", folder], input=output_of("git", "archive", commit), check=True
        )
        # JSON output is unstable. Were cargo to see this variable, it would rebuild dependencies.
        rustdoc = Path(folder, "unstable-rustdoc")
        rustdoc.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n')
        rustdoc.chmod(0o755)
        command = ["cargo", "rustdoc", "--quiet", "--locked", "--lib", f"--target-dir={target}"]
        command += [f"--manifest-path={folder}/Cargo.toml", "--", "-Awarnings", *RUSTDOC_FLAGS]
        subprocess.run(command, check=True, env={**os.environ, "RUSTDOC": str(rustdoc)})
        copy = Path(folder, "copy.json")
        copy.write_bytes((target / "doc" / f"{LIBRARY}.json").read_bytes())
        copy.replace(json_file)


def series(version: str) -> tuple[str, ...]:
    """Returns the part of a version that compatible versions share."""
    parts = version.split(".")
    return tuple(parts[:2] if parts[0] == "0" else parts[:1])


def checked_libraries(commit: str, foreign_crates: set[str]) -> dict[str, Path]:
    """Runs `cargo check`, and returns the metadata files of our library and of those crates.

    A caller has the released versions of the crates whose types are in the API, so ours must be
    compatible with those.
    """
    released = tomllib.loads(output_of("git", "show", f"{commit}:Cargo.toml").decode())
    wanted = {
        name: series(entry if isinstance(entry, str) else entry["version"])
        for name, entry in released["dependencies"].items()
        if name in foreign_crates
    }
    libraries = {}
    lines = output_of("cargo", "check", "-q", "--lib", "--message-format=json-render-diagnostics")
    for message in map(json.loads, lines.splitlines()):
        if message["reason"] != "compiler-artifact":
            continue
        name, file = message["target"]["name"], Path(message["filenames"][0])
        is_wanted = wanted.get(name) == series(message["package_id"].rpartition("@")[2])
        if file.suffix == ".rmeta" and (name == LIBRARY or is_wanted):
            libraries[name] = file
    return libraries


def breaks(client: Client, libraries: dict[str, Path], source: Path) -> list[str]:
    """Writes the client to `source` and type-checks it. Returns what no longer works, and why."""
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(client.source())
    command = ["rustc", "--edition=2024", "--crate-type=lib", "--emit=metadata", "-Awarnings"]
    command += ["--error-format=json", f"--out-dir={source.parent}", str(source)]
    for name, file in libraries.items():
        command += [f"--extern={name}={file}", f"-Ldependency={file.parent}"]
    rustc = subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True)
    if rustc.returncode == 0:
        return []
    found = {}
    for error in (json.loads(line) for line in rustc.stderr.splitlines() if line.startswith("{")):
        for span in error["spans"]:
            if span["is_primary"] and span["file_name"] == str(source):
                line = span["line_start"]
                why = ": ".join(filter(None, [error["message"], span["label"]]))
                found[line] = f"{source}:{line}: {client.lines[line - 1][0]}: {why}"
    return [found[line] for line in sorted(found)] or [f"rustc failed: {rustc.stderr}"]


def main(commit: str, cache: str) -> int:
    metadata = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version=1"))
    target, json_file = Path(metadata["target_directory"]), Path(cache, f"{commit}.json")
    if not json_file.exists():
        document(commit, target, json_file)
    client = Client(Crate(json_file))
    libraries = checked_libraries(commit, client.crate.foreign_crates)
    found = breaks(client, libraries, target / "released-api" / "client.rs")
    for each in found:
        print(f"error: {each}", file=sys.stderr)
    if not found:
        print(f"all {len(client.lines)} uses of the API released at {commit[:7]} still compile")
    return 1 if found else 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except Unsupported as what:
        sys.exit(f"error: tests/released cannot yet write a check for {what}")
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: `{' '.join(error.cmd)}` failed")
