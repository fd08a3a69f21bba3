"""torchvision at work, on one of our workloads."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import data as loading
from torch.utils.flop_counter import FlopCounterMode
from torchvision import io
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.transforms.v2.functional import to_dtype

from benchmarks import peer
from benchmarks.race import THEIRS, Runner
from benchmarks.workload import Workload
from s4jax import runtime
from s4jax.structures.batch import Batch

_LOADERS = 6
_LAYOUTS = {"NHWC": torch.channels_last, "NCHW": torch.contiguous_format}


@dataclasses.dataclass(frozen=True)
class Rival:
    work: Workload
    layout: str
    is_compiled: bool
    """Its backbone and FPN, that is. The rest has shapes that change with every image."""

    @classmethod
    def all_for(cls, work: Workload, is_compiled: bool) -> list["Rival"]:
        """On a GPU, NHWC is what tensor cores want. On a CPU, either layout may win."""
        layouts = _LAYOUTS if runtime.on_cpu() else ["NHWC"]
        return [cls(work, layout, is_compiled) for layout in layouts]

    def __str__(self) -> str:
        return f"{THEIRS} {self.layout}" + " compiled" * self.is_compiled

    def trainer(self, batches: Sequence[Batch]) -> Runner:
        """Its images and labels are on the device already."""
        net, config = self._net().train(), self.work.config.train
        inputs = [peer.inputs(batch.view, self._device) for batch in batches]
        weights = [weight for weight in net.parameters() if weight.requires_grad]
        rule = {"adamw": torch.optim.AdamW, "sgd": functools.partial(torch.optim.SGD, momentum=0.9)}
        options = {"lr": config.peak_rate, "weight_decay": config.weight_decay, "fused": True}
        optimizer = rule[config.optimizer](weights, **options)

        def run() -> None:
            for images, labels in inputs:
                with self._precision():
                    loss = sum(net(images, labels).values())
                optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights, config.clip_norm, foreach=True)
                optimizer.step()
            weights[0].sum().item()

        return Runner(run, sum(len(images) for images, _ in inputs))

    def predictor(self, canvases: np.ndarray, filled: np.ndarray, size: int) -> Runner:
        """It waits for each batch, since its own code reads the counts of boxes."""
        images = [peer.image(*pair, self._device) for pair in zip(canvases, filled, strict=True)]
        batches = [images[start : start + size] for start in range(0, len(images), size)]
        return Runner(self._detect(self._net(), batches), len(images))

    def miner(self, files: Sequence[str], size: int) -> Runner:
        """From files to boxes and pasted masks, which stay on the device. It writes nothing."""
        net, model = self._net(), self.work.config.model
        statistics = net.transform.image_mean, net.transform.image_std
        net.transform = GeneralizedRCNNTransform(model.short_side, model.long_side, *statistics)
        net.eval()  # The new transform too, or it would paste nothing.
        workers = 0 if runtime.on_cpu() else _LOADERS
        options = {"num_workers": workers, "multiprocessing_context": "spawn"} if workers else {}
        loader = loading.DataLoader(
            files, size, collate_fn=_decode, persistent_workers=workers > 0, **options
        )
        return Runner(self._detect(net, loader), len(files))

    @property
    def _device(self) -> str:
        return "cpu" if runtime.on_cpu() else "cuda"

    def _precision(self) -> Any:
        is_float32 = self.work.detector.dtype == np.float32
        return (
            contextlib.nullcontext() if is_float32 else torch.autocast(self._device, torch.bfloat16)
        )

    def _net(self) -> torch.nn.Module:
        torch.backends.cudnn.benchmark = True
        layout = _LAYOUTS[self.layout]
        net = peer.build(self.work.model, self.work.config).to(self._device, memory_format=layout)
        net.backbone.register_forward_pre_hook(lambda _, x: x[0].contiguous(memory_format=layout))
        if self.is_compiled:
            net.backbone.compile(dynamic=False)
        return net.eval()

    def _detect(self, net: torch.nn.Module, batches: Any) -> Callable[[], None]:
        def run() -> None:
            with torch.inference_mode(), self._precision():
                for images in batches:
                    floats = [to_dtype(x.to(self._device), scale=True) for x in images]
                    net(floats)[-1]["scores"].cpu()

        return run


def flops(runner: Runner) -> float:
    """For each image, in convolutions and matrix products, done the direct way."""
    with FlopCounterMode(display=False) as counter:
        runner.run()
    return counter.get_total_flops() / runner.images


def _decode(files: list[str]) -> list[torch.Tensor]:
    return [io.decode_image(file, "RGB") for file in files]
