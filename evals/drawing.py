"""What videos and contact sheets are drawn with."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

PAPER, INK = "#14181f", "#e8eaee"


def enlarged_size(picture: Image.Image, width: int) -> tuple[int, int]:
    """By the whole factor that brings it nearest to `width`, so that pixels stay square."""
    factor = max(1, round(width / max(picture.width, picture.height * 3 / 4)))
    return picture.width * factor, picture.height * factor


def write(image: Image.Image, x: int, y: int, text: str, colour: str = INK, size: int = 16) -> None:
    ImageDraw.Draw(image).text((x, y), text, colour, _font(size))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
