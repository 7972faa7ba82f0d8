"""A batch of photographs, from uint8 HWC to normalised f16 CHW in one launch."""

import numpy as np
import torch
from skimage import data
from torch import Tensor

import anystride as ax
from anystride.bench import find_machine

HEIGHT, WIDTH = 300, 451  # Of the smallest photograph.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def normalise(images: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    return ((images - mean) * scale).half().permute(0, 3, 1, 2).contiguous()


def load_batch(device: str) -> Tensor:
    photographs = (data.astronaut(), data.chelsea(), data.coffee(), data.rocket())
    crops = np.stack([photograph[:HEIGHT, :WIDTH] for photograph in photographs])
    repeats = 64 if device == "cuda" else 4
    return torch.from_numpy(crops).to(device).repeat(repeats, 1, 1, 1)


def main() -> None:
    machine = find_machine()
    images = load_batch(machine.device)
    mean = 255 * torch.tensor(IMAGENET_MEAN, device=machine.device)
    scale = 1 / (255 * torch.tensor(IMAGENET_DEVIATION, device=machine.device))
    arguments = (images, mean, scale)

    fused = ax.fuse(normalise)
    batch = fused(*arguments)
    torch.testing.assert_close(batch, normalise(*arguments), rtol=0, atol=0, check_stride=True)
    print(f"uint8 {list(images.shape)} to float16 {list(batch.shape)}, equal to PyTorch's result")
    print(fused.explain(*arguments))

    eager, ours = (machine.seconds(function, [arguments]) * 1e6 for function in (normalise, fused))
    print(f"PyTorch {eager:.0f} µs, anystride {ours:.0f} µs: speed-up {eager / ours:.2f}x")


if __name__ == "__main__":
    main()
