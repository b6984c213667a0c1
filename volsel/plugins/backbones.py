"""The paper's three networks for images, each up to its last layer. `width` is the first layer's channels."""

import torch
from torch import Tensor, nn

_VGG_BLOCKS = ((1, 2), (2, 2), (4, 3), (8, 3), (8, 3))  # channels over `width`, and convolutions


class _ChannelsLast(nn.Sequential):
    """The layout in which convolution and pooling are fastest, on a core and on a GPU alike."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _convolution(before: int, after: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)]


def small_cnn(width: int) -> nn.Module:
    """For 28 by 28 pixels: two convolutions and, with the head, three dense layers, as the paper says."""
    return _ChannelsLast(
        *(*_convolution(1, width, 5, stride=2), nn.ReLU(True)),
        *(nn.Conv2d(width, 2 * width, 3, padding=1, bias=False), nn.MaxPool2d(2)),
        *(nn.BatchNorm2d(2 * width), nn.ReLU(True), nn.Flatten()),
        *(nn.Linear(2 * width * 7 * 7, 8 * width), nn.ReLU(True)),
        *(nn.Linear(8 * width, 4 * width), nn.ReLU(True)),
    )


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.path = nn.Sequential(
            *_convolution(before, after, stride=stride), nn.ReLU(True), *_convolution(after, after)
        )
        # The same sums as a 1 × 1 convolution with a stride, whose gradient oneDNN writes past its buffer
        # where the channels are few and come last.
        thinned = (nn.AvgPool2d(1, stride), *_convolution(before, after, 1)) if stride > 1 else ()
        self.shortcut = nn.Sequential(*thinned)

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu(self.path(images) + self.shortcut(images))


def resnet18(width: int) -> nn.Module:
    """He et al. (2016), for colour images. Theirs has a width of 64."""
    channels = [width * times for times in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    return _ChannelsLast(
        *(*_convolution(3, width, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)),
        *map(_Residual, channels, channels[1:]),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )


def vgg16(width: int, side: int) -> nn.Module:
    """Simonyan and Zisserman (2014), with batch normalisation, for grey images. Theirs has a width of 64."""
    layers, before = list[nn.Module](), 1
    for times, count in _VGG_BLOCKS:
        for _ in range(count):
            layers += [*_convolution(before, width * times), nn.ReLU(True)]
            before = width * times
        layers.append(nn.MaxPool2d(2))
    return _ChannelsLast(
        *(*layers, nn.Flatten()),
        *(nn.Linear(before * (side // 32) ** 2, 64 * width), nn.ReLU(True), nn.Dropout()),
        *(nn.Linear(64 * width, 64 * width), nn.ReLU(True)),
    )
