"""Reads terrain heights from a grayscale image. Pillow is imported only when one is used."""

import warnings
from pathlib import Path

import numpy as np

from ..common.errors import UserError
from ..common.files import open_input_file

HEIGHTMAP_SIZE = 384  # cells per axis that are kept
MAX_PIXEL_COUNT = 8192**2
# A deeper image must reach this fraction of white. Raw elevations in meters, in 16 bits, do not.
MIN_PEAK_HEIGHT = 0.15
_WHITE_8_BIT = 255
_WHITE_BY_IMAGE_MODE = {"I": 65_535, "F": 1}  # 16-bit integers, and floats


def read_heightmap(path: Path) -> bytes:
    """Return float32 heights `[y, x]` from the southwest corner: 0 for black and 1 for white."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            open_input_file(path) as stream,
            Image.open(stream) as file,
        ):
            if file.width * file.height > MAX_PIXEL_COUNT:
                raise ValueError(f"it has over {MAX_PIXEL_COUNT:,} pixels")
            image = ImageOps.exif_transpose(file) or file
            white = _WHITE_BY_IMAGE_MODE.get(image.mode[0], _WHITE_8_BIT)
            if white == _WHITE_8_BIT:
                image = image.convert("L")
            heights = np.asarray(image, np.float32) / white
    except UnidentifiedImageError:
        raise UserError(f"cannot read {path} as a height image: its format is unknown") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {path} as a height image: {cause}") from None
    if not 0 <= heights.min() <= heights.max() <= 1:
        raise UserError(f"the heights in {path} must be from 0 to {white:,}")
    if white > _WHITE_8_BIT and 0 < heights.max() < MIN_PEAK_HEIGHT:
        raise UserError(f"{path} would be flat; scale its values so the peak is near {white:,}")
    return _resize_heights(heights[::-1], HEIGHTMAP_SIZE).tobytes()


def decode_heightmap(heightmap: bytes, size: int) -> np.ndarray:
    """Return the result of `read_heightmap` as an array with `size` cells per axis."""
    heights = np.frombuffer(heightmap, np.float32).reshape(HEIGHTMAP_SIZE, HEIGHTMAP_SIZE)
    return _resize_heights(heights, size)


def _resize_heights(heights: np.ndarray, size: int) -> np.ndarray:
    from PIL import Image

    return np.asarray(Image.fromarray(heights).resize((size, size), Image.Resampling.BILINEAR))
