"""A heatmap for each joint, as HRNet, SimpleBaseline and ViTPose give; perhaps with offsets as a second output."""

import numpy as np

from kinetrace.pose2d import decoders
from kinetrace.pose2d.families.model_file import ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel

_NEAR = 3  # cells: the confidence of an integral is the share of the softmax that lies so near to it


class HeatmapModel(TopDownModel):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        """The maps have the crop's shape and are coarser, which tells them from a filtered picture or a mask."""
        match card.shapes:
            case [(int(), int(height), int(width))]:
                return any((width * n, height * n) == card.size for n in (2, 4, 8, 16))
        return False

    def __init__(self, card: ModelFile) -> None:
        super().__init__(card, card.shapes[0][0], list(range(len(card.shapes))))
        decoder = card.word("decoder", decoders.HEATMAP_DECODERS, card.choices.decoder)
        # ViTPose has the shapes of the others, and only its attention tells it from them.
        said = card.word("udp", ("true", "false"))
        self.udp = decoder == "udp" or (card.layout.attention if said is None else said == "true")
        self._decoder = decoder or ("udp" if self.udp else "dark")
        self._logits = "integral" in (decoder, card.word("decoder", decoders.HEATMAP_DECODERS))
        self._step = (np.array(self.size) - self.udp) / (np.array(card.shapes[0][:0:-1]) - self.udp)

    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        maps = self._levels(outputs[0])
        cells = decoders.HEATMAP_DECODERS[self._decoder](outputs[0] if self._decoder == "integral" else maps)
        return cells * self._step, maps.max(axis=(2, 3))

    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        return [decoders.unflip(outputs[0], self._mirror, shift=int(not self.udp))]

    def heatmaps(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return self._levels(outputs[0][:1])[0], self._step

    def _levels(self, maps: np.ndarray) -> np.ndarray:
        """(N, J, H, W) maps whose peak is the confidence."""
        if not self._logits:
            return maps
        odds, top = np.exp(maps - maps.max(axis=(2, 3), keepdims=True)), decoders.argmax(maps)
        across, down = (np.abs(np.arange(maps.shape[3 - axis]) - top[..., axis, None]) <= _NEAR for axis in (0, 1))
        return odds * (np.einsum("njh,njhw,njw->nj", down, odds, across) / odds.sum(axis=(2, 3)))[..., None, None]


class OffsetHeatmapModel(HeatmapModel):
    """The offsets are (2 J, H, W): x then y of each joint, in cells."""

    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(int(joints), int(height), int(width)), offsets]:
                return offsets == (2 * joints, height, width) and width * card.size[1] == height * card.size[0]
        return False

    def __init__(self, card: ModelFile) -> None:
        super().__init__(card)
        self._own_decoder = card.choices.decoder is None

    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        if not self._own_decoder:
            return super().decoded(outputs)
        maps, offsets = outputs
        return decoders.with_offsets(maps, _by_joint(offsets)) * self._step, maps.max(axis=(2, 3))

    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        offsets = decoders.unflip(_by_joint(outputs[1]), self._mirror, shift=int(not self.udp))
        # The shift of a whole cell overshoots by one pixel of the crop, which an offset can put right.
        offsets[:, :, 0] = -offsets[:, :, 0] - (not self.udp) / self._step[0]
        return [*super().unmirrored(outputs), offsets.reshape(outputs[1].shape)]


def _by_joint(offsets: np.ndarray) -> np.ndarray:
    return offsets.reshape(len(offsets), -1, 2, *offsets.shape[2:])
