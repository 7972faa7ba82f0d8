"""Images in every layout, and what a convolution of them must give."""

import torch
import torch.nn.functional as F

LAYOUTS = ["nchw", "nhwc", "strided", 4, 8, 16, 32]
SUM_ERROR = 16 * torch.finfo(torch.float32).eps


def values(dtype, shape, device):
    if dtype.is_floating_point:
        return torch.randn(shape).to(device, dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(max(limits.min, -9999), min(limits.max, 9999) + 1, shape).to(device, dtype)


def poison(dtype):
    return float("nan") if dtype.is_floating_point else 77


def in_layout(x, layout):
    """A copy, with poison in every byte around it that is not its own."""
    n, c, h, w = x.shape
    if layout == "nchw":
        return x.clone(memory_format=torch.contiguous_format)
    if layout == "nhwc":
        return x.clone(memory_format=torch.channels_last)
    if layout == "strided":
        wider = x.new_full((n, h + 1, 2 * w, c + 3), poison(x.dtype))
        return wider[:, 1:, ::2, 2:-1].permute(0, 3, 1, 2).copy_(x)
    padded = F.pad(x, (0, 0, 0, 0, 0, -c % layout), value=poison(x.dtype))
    return padded.unflatten(1, (-1, layout)).permute(0, 1, 3, 4, 2).contiguous().clone()


def logical(x, channels):
    """[N, channels, H, W], and the padded channels."""
    planes = x.permute(0, 1, 4, 2, 3).flatten(1, 2) if x.ndim == 5 else x
    return planes[:, :channels], planes[:, channels:]


def convolve(x, weight, bias, stride=1, padding=(0,) * 4, dilation=1, groups=1, padding_value=0):
    """The float64 result on the CPU, and how far from it a sum in float32 may lie."""
    x = F.pad(x.cpu().double(), padding, value=padding_value)
    bias = torch.zeros(len(weight)) if bias is None else bias
    operands = x, weight.cpu().double(), bias.cpu().double()
    exact = F.conv2d(*operands, stride, 0, dilation, groups)
    return exact, SUM_ERROR * F.conv2d(*map(torch.abs, operands), stride, 0, dilation, groups)


def assert_within(result, exact, slack):
    limits = torch.finfo(result.dtype)
    assert result.shape == exact.shape
    excess = (result.cpu() - exact).abs() - slack - (exact.abs() + limits.tiny) * limits.eps / 2
    assert (excess <= 0).all(), f"{int((~(excess <= 0)).sum())} wrong, by up to {excess.max()}"


def doubled(x):
    return x.repeat_interleave(2, 2).repeat_interleave(2, 3)
