"""Arrays made small enough to live inside a page. `scripts/data.js` reads them."""

import base64
import zlib

import numpy as np

Json = dict[str, object]
MICROSECOND = 1e-6


def packed(values: np.ndarray, step: float) -> Json:
    """(T, ...) values, to the nearest `step`. Whatever is not finite comes back as NaN.

    Movement is smooth, so each column's changes are stored, and their bytes sorted by weight, before deflating.
    """
    columns = np.ascontiguousarray(values.reshape(len(values), int(np.prod(values.shape[1:]))).T, float)
    known = np.isfinite(columns)
    levels = np.rint(columns / step)
    zero = float(np.min(levels, where=known, initial=0)) - 1  # level 0 is kept for NaN
    changes: np.ndarray = np.diff(np.where(known, levels - zero, 0).astype(np.int64), axis=1, prepend=0)
    folded = ((changes << 1) ^ (changes >> 63)).astype("<u8", copy=False)  # 0, -1, 1, -2 become 0, 1, 2, 3
    width = (int(folded.max(initial=0)).bit_length() + 7) // 8
    planes = folded.reshape(-1, 1).view(np.uint8)[:, :width].T.tobytes()
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    content = base64.b64encode(deflater.compress(planes) + deflater.flush()).decode()
    return {"packed": content, "rows": len(values), "columns": len(columns), "step": step, "zero": zero}


def jpeg_url(rgb: np.ndarray) -> str:
    import cv2  # a page with no picture is written without it

    _, content = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"
