"""A small U-Net with random weights on a 1080p photograph, in one launch a layer."""

import torch
import torch.nn.functional as F
from skimage import data
from torch import Tensor, nn

import anystride as ax
from anystride.bench import find_machine


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        channels = [(3, 16), (16, 32), (32, 32), (32, 16), (16, 3)]
        self.layers = nn.ModuleList(nn.Conv2d(c, k, 3, padding=1) for c, k in channels)

    def forward(self, image: Tensor) -> Tensor:
        first, second, bottom, up, last = self.layers
        full = F.relu(first(image))
        half = F.relu(second(F.max_pool2d(full, 2)))
        half = half + F.interpolate(F.relu(bottom(F.max_pool2d(half, 2))), scale_factor=2)
        full = full + F.interpolate(F.relu(up(half)), scale_factor=2)
        return torch.sigmoid(last(full) + image)


class FusedUNet:
    def __init__(self, model: UNet) -> None:
        epilogues = [F.relu] * 4 + [lambda y, image: torch.sigmoid(y + image)]
        self.layers = [
            ax.Conv2d(layer.weight, layer.bias, padding=1, epilogue=epilogue)
            for layer, epilogue in zip(model.layers, epilogues)
        ]

    def __call__(self, image: Tensor) -> Tensor:
        first, second, bottom, up, last = self.layers
        full, pooled = first.maxpool(image)
        half, pooled = second.maxpool(pooled)
        bottom.resize_add(pooled, half)
        up.resize_add(half, full)
        return last(full, image)


@torch.no_grad()
@torch.backends.cudnn.flags(enabled=True, benchmark=True)
def main(size: tuple[int, int] = (1080, 1920)) -> None:
    machine = find_machine()
    dtype = torch.float16 if machine.device == "cuda" else torch.float32
    photograph = torch.from_numpy(data.rocket()).permute(2, 0, 1)[None] / 255
    image = F.interpolate(photograph, size, mode="bilinear")
    image = image.to(machine.device, dtype, memory_format=torch.channels_last)
    torch.manual_seed(0)
    model = UNet().to(machine.device, dtype)
    nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)
    fused = FusedUNet(model)

    result, expected = fused(image), model(image)
    torch.testing.assert_close(result, expected, rtol=0, atol=4 * torch.finfo(dtype).eps)
    print(f"{dtype} {list(image.shape)}: within {(result - expected).abs().max():.1g} of PyTorch")

    eager, ours = (machine.seconds(network, [(image,)]) * 1e6 for network in (model, fused))
    print(f"PyTorch {eager:.0f} µs, anystride {ours:.0f} µs: speed-up {eager / ours:.2f}x")


if __name__ == "__main__":
    main()
