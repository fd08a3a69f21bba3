"""The kit's files: what an offline host lacks, in parts small enough to send."""

import dataclasses
import hashlib
import io
import json
import pathlib
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Sequence

from benchmarks import experiments

WHEELS = (
    "annotated-types",
    "cloudpickle",
    "faster-coco-eval",
    "google-crc32c",
    "ijson",
    "loky",
    "ml-collections",
    "pydantic",
    "pydantic-core",
    "shapely",
    "typing-inspection",
    "zipp",
)
"""What s4jax needs on top of a usual image with JAX, Flax, OpenCV and PyTorch."""

SPEED_PRESETS = {False: "objects_resnet50", True: "objects_resnet18"}
"""The preset of the speed rows, by whether the kit is a smoke test."""

_MANIFEST = "kit.json"
_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64")


@dataclasses.dataclass(frozen=True)
class Contents:
    source: pathlib.Path
    experiments: Sequence[str]
    wheels: Sequence[str]
    python: str
    quality: int
    toy: bool


def pack(out: pathlib.Path, part_bytes: int, contents: Contents) -> list[pathlib.Path]:
    """Part 0 is enough for the speed table. The others are slices of one archive of the rest."""
    with tempfile.TemporaryDirectory() as scratch:
        first, rest = pathlib.Path(scratch, "first"), pathlib.Path(scratch, "rest")
        rest.mkdir()
        _add_data(first, "sample", contents)
        _add_wheels(first, contents)
        backbones = _list_backbones(contents)
        speed_backbone = backbones[SPEED_PRESETS[contents.toy]]
        _add_backbone(first, speed_backbone)
        wanted = (experiments.EXPERIMENTS[name].data for name in contents.experiments)
        for name in sorted(set().union(*wanted)):
            _add_data(rest, name, contents)
        for name in sorted(set(backbones.values()) - {speed_backbone}):
            _add_backbone(rest, name)
        archive = _archive(rest) if contents.experiments else b""
        slices = [archive[at : at + part_bytes] for at in range(0, len(archive), part_bytes)]
        manifest = {"parts": 1 + len(slices), "toy": contents.toy, "backbones": backbones}
        (first / _MANIFEST).write_text(json.dumps(manifest))
        parts = [_archive(first), *slices]
    if len(parts[0]) > part_bytes:
        raise SystemExit(
            f"The first part needs {len(parts[0]) / 2**20:.1f} MiB. Raise --part-size."
        )
    out.mkdir(parents=True)
    identity = hashlib.sha256(b"".join(parts)).hexdigest()[:8]
    paths = [out / f"{_name(number)}.{identity}" for number in range(len(parts))]
    for path, content in zip(paths, parts, strict=True):
        path.write_bytes(content)
    return paths


def receive(folder: pathlib.Path, homes: pathlib.Path) -> tuple[pathlib.Path, dict]:
    """Keeps the parts in `folder`, and unpacks what is complete.

    Gives the kit's own home, where no other kit's files or results are, and its manifest. The
    manifest's `missing` lists the parts that have yet to come.
    """
    kits = {part.name.rpartition(".")[2] for part in folder.glob("part-*")}
    if len(kits) != 1:
        raise SystemExit(f"{folder} must hold parts of one kit, and holds those of {len(kits)}.")
    home = homes / kits.pop()
    (home / "parts").mkdir(parents=True, exist_ok=True)
    for part in folder.glob("part-*"):
        shutil.copy(part, home / "parts" / part.stem)
    if not (home / "parts" / _name(0)).exists():
        raise SystemExit(f"Send {_name(0)} first.")
    _unpack(home, [0])
    manifest = json.loads((home / _MANIFEST).read_text())
    later = range(1, manifest["parts"])
    missing = [_name(number) for number in later if not (home / "parts" / _name(number)).exists()]
    if later and not missing:
        _unpack(home, later)
    return home, manifest | {"missing": missing}


def find_preset(command: str) -> str | None:
    """Returns the value of a command's `--config` flag, if it has one."""
    match = re.search(r"--config=(\S+)", command)
    return match[1] if match else None


def _list_backbones(contents: Contents) -> dict[str, str]:
    """Maps each preset that the kit's jobs use to its backbone."""
    from s4jax import config

    commands = (x for name in contents.experiments for x in experiments.EXPERIMENTS[name].commands)
    presets = {SPEED_PRESETS[contents.toy], *filter(None, map(find_preset, commands))}
    return {preset: config.load(preset).model.backbone_name for preset in sorted(presets)}


def _name(number: int) -> str:
    return f"part-{number:02d}"


def _archive(folder: pathlib.Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        archive.add(folder, ".")
    return buffer.getvalue()


def _unpack(home: pathlib.Path, numbers: Iterable[int]) -> None:
    paths = [home / "parts" / _name(number) for number in numbers]
    done = home / f"unpacked-{paths[0].name}"
    if not done.exists():
        with tarfile.open(fileobj=io.BytesIO(b"".join(map(pathlib.Path.read_bytes, paths)))) as tar:
            tar.extractall(home, filter="data")
        done.touch()


def _add_wheels(folder: pathlib.Path, contents: Contents) -> None:
    """Installs them for the host's Python, at the versions in use here, so it needs no pip."""
    from importlib import metadata

    pins = [f"{name}=={metadata.version(name)}" for name in contents.wheels]
    flags = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
    flags += [f"--python-version={contents.python}", *(f"--platform={x}" for x in _PLATFORMS)]
    install = [sys.executable, "-m", "pip", "install", f"--target={folder / 'site'}"]
    if pins:
        subprocess.run([*install, *flags, *pins], check=True)


def _add_backbone(folder: pathlib.Path, name: str) -> None:
    """Stores kernels as float16 and omits the classifier. Vectors need float32's range."""
    import safetensors.numpy

    from s4jax import hub
    from s4jax.models.backbones.factory import BACKBONES

    state = safetensors.numpy.load_file(hub.download_weights(BACKBONES[name].repository))
    compact = {
        key: x.astype("f2") if x.ndim > 1 else x
        for key, x in state.items()
        if not key.startswith(("fc.", "head."))
    }
    safetensors.numpy.save_file(compact, folder / f"{name}.safetensors")


def _add_data(folder: pathlib.Path, name: str, contents: Contents) -> None:
    import cv2

    from s4jax.cli.main import run
    from s4jax.data import images, records
    from s4jax.structures import Example

    def recompress(example: Example) -> Example:
        pixels = cv2.cvtColor(images.decode(example.image), cv2.COLOR_RGB2BGR)
        options = [cv2.IMWRITE_JPEG_QUALITY, contents.quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        smaller = min(example.image, cv2.imencode(".jpg", pixels, options)[1].tobytes(), key=len)
        return dataclasses.replace(example, image=smaller)

    with tempfile.TemporaryDirectory() as scratch:
        made = ""
        for number, command in enumerate(experiments.DATA[name]):
            words = [x.format(source=contents.source, previous=made) for x in shlex.split(command)]
            made = f"{scratch}/{number}"
            fewer = ["--count=16"] if contents.toy and words[0] == "synth" else []
            if run([*words, *fewer, f"--out={made}"]):
                raise SystemExit(f"Could not make {name}.")
        data = records.read(made)
        examples = map(recompress, map(data.read, range(16 if contents.toy else len(data))))
        records.write(folder / "data" / name, examples, data.classes, data.category_ids)
