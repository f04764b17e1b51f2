"""A PDF's text, or an image at the size that models take, from stdin to stdout.

This runs as a process of its own: a damaged file can keep a parser busy for ever, or use up the memory.
"""

import io
import logging
import sys
import warnings
from contextlib import suppress

from core.attachments import limits

DAMAGED, LOCKED, TOO_LARGE = 3, 4, 5


def pdf(data: bytes) -> bytes:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        sys.exit(LOCKED)
    if len(reader.pages) > limits.MOST_PAGES:
        sys.exit(TOO_LARGE)
    text = ""
    for page in reader.pages:
        text += page.extract_text() + "\n\n"
        if len(text) > limits.MOST_CHARS:
            break
    return text.encode(errors="replace")


def image(data: bytes) -> bytes:
    """As a new JPEG, so without the place and the camera that its metadata names."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    opened = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    if opened.width * opened.height > limits.MOST_PIXELS:
        sys.exit(TOO_LARGE)
    opened.thumbnail((limits.LONGEST_SIDE, limits.LONGEST_SIDE))
    upright = ImageOps.exif_transpose(opened).convert("RGBA")
    flat, saved = Image.new("RGB", upright.size, "white"), io.BytesIO()
    flat.paste(upright, mask=upright)
    flat.save(saved, "JPEG", quality=85)
    return saved.getvalue()


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS may refuse.
            resource.setrlimit(resource.RLIMIT_DATA, (limits.CONVERT_MEMORY_BYTES,) * 2)
    try:
        sys.stdout.buffer.write({"pdf": pdf, "image": image}[sys.argv[1]](sys.stdin.buffer.read()))
    except MemoryError:
        sys.exit(TOO_LARGE)
    except Exception:
        sys.exit(DAMAGED)


if __name__ == "__main__":
    main()
