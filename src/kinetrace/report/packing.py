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
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    known = np.isfinite(columns)
    zero = float(np.rint(float(np.min(columns, where=known, initial=0)) / step)) - 1  # level 0 is kept for NaN
    folded = np.empty(columns.shape, "<u8")
    for at, column in enumerate(columns):  # the temporaries of all at once would be several times the values
        levels = np.where(known[at], np.rint(column.astype(float) / step) - zero, 0).astype(np.int64)
        changes = np.diff(levels, prepend=0)
        folded[at] = (changes << 1) ^ (changes >> 63)  # 0, -1, 1, -2 become 0, 1, 2, 3
    width = (int(folded.max(initial=0)).bit_length() + 7) // 8
    planes = folded.reshape(-1, 1).view(np.uint8)[:, :width].T.tobytes()
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    content = base64.b64encode(deflater.compress(planes) + deflater.flush()).decode()
    return {"packed": content, "rows": len(values), "columns": len(columns), "step": step, "zero": zero}


def jpeg_url(rgb: np.ndarray) -> str:
    import cv2  # a page with no picture is written without it

    _, content = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"
