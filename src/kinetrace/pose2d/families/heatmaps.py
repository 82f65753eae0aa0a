"""Models with a heatmap for each joint, such as HRNet, SimpleBaseline and ViTPose; perhaps with offsets too."""

import numpy as np

from kinetrace.pose2d import decoders
from kinetrace.pose2d.families.model_file import ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel

_INTEGRAL_RADIUS_CELLS = 3  # for integral regression, the confidence is the mass of the softmax this near its peak


class HeatmapModel(TopDownModel):
    has_decoder = True

    @staticmethod
    def matches(file: ModelFile) -> bool:
        """The maps have the crop's aspect ratio and are coarser, which tells them from a filtered image or a mask."""
        match file.shapes:
            case [(int(), int(height), int(width))]:
                return any((width * stride, height * stride) == file.size for stride in (2, 4, 8, 16))
        return False

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, file.shapes[0][0], list(range(len(file.shapes))))
        decoder = file.read_choice("decoder", decoders.HEATMAP_DECODERS, file.options.decoder)
        # ViTPose has the same shapes as the others, and only its attention tells it from them.
        stated_udp = file.read_choice("udp", ("true", "false"))
        self.udp = decoder == "udp" or (file.signature.attention if stated_udp is None else stated_udp == "true")
        self._decoder = decoder or ("udp" if self.udp else "dark")
        self._outputs_logits = "integral" in (decoder, file.read_choice("decoder", decoders.HEATMAP_DECODERS))
        self._stride = (np.array(self.size) - self.udp) / (np.array(file.shapes[0][:0:-1]) - self.udp)

    def decode(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        heatmaps = self._normalise(outputs[0])
        cells = decoders.HEATMAP_DECODERS[self._decoder](outputs[0] if self._decoder == "integral" else heatmaps)
        return cells * self._stride, heatmaps.max(axis=(2, 3))

    def unflip(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        return [decoders.unflip(outputs[0], self._mirror, shift=int(not self.udp))]

    def decode_heatmaps(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return self._normalise(outputs[0][:1])[0], self._stride

    def _normalise(self, maps: np.ndarray) -> np.ndarray:
        """Returns (N, J, H, W) heatmaps whose peak is the confidence."""
        if not self._outputs_logits:
            return maps
        odds, peak = np.exp(maps - maps.max(axis=(2, 3), keepdims=True)), decoders.argmax(maps)
        columns, rows = (
            np.abs(np.arange(maps.shape[3 - axis]) - peak[..., axis, None]) <= _INTEGRAL_RADIUS_CELLS for axis in (0, 1)
        )
        return odds * (np.einsum("njh,njhw,njw->nj", rows, odds, columns) / odds.sum(axis=(2, 3)))[..., None, None]


class OffsetHeatmapModel(HeatmapModel):
    """The offsets are (2 J, H, W): x and then y of each joint, in cells."""

    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(int(joints), int(height), int(width)), offsets]:
                return offsets == (2 * joints, height, width) and width * file.size[1] == height * file.size[0]
        return False

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self._uses_offsets = file.options.decoder is None

    def decode(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        if not self._uses_offsets:
            return super().decode(outputs)
        heatmaps, offsets = outputs
        return decoders.with_offsets(heatmaps, _split_by_joint(offsets)) * self._stride, heatmaps.max(axis=(2, 3))

    def unflip(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        offsets = decoders.unflip(_split_by_joint(outputs[1]), self._mirror, shift=int(not self.udp))
        # The shift by a whole cell overshoots by one crop pixel, which an offset can correct.
        offsets[:, :, 0] = -offsets[:, :, 0] - (not self.udp) / self._stride[0]
        return [*super().unflip(outputs), offsets.reshape(outputs[1].shape)]


def _split_by_joint(offsets: np.ndarray) -> np.ndarray:
    """Reshapes (N, 2 J, H, W) to (N, J, 2, H, W)."""
    return offsets.reshape(len(offsets), -1, 2, *offsets.shape[2:])
