"""Convert a PDF to text, or an image to the size that models take, from stdin to stdout.

This runs as a process of its own: a damaged file can keep a parser busy for ever, or use up the memory.
"""

import io
import logging
import sys
import warnings
from contextlib import suppress

MAX_FILES_READ = 5
MAX_ATTACHMENT_BYTES = 20_000_000
MAX_TEXT_CHARS = 200_000
MAX_PDF_PAGES = 300
MAX_IMAGE_PIXELS = 60_000_000
MAX_IMAGE_SIDE = 1536
FETCH_TIMEOUT_SECONDS = 30
CONVERT_TIMEOUT_SECONDS = 20
MAX_CONVERT_MEMORY_BYTES = 1_500_000_000


DAMAGED, EXIT_LOCKED, EXIT_TOO_LARGE = 3, 4, 5


def pdf(data: bytes) -> bytes:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        sys.exit(EXIT_LOCKED)
    if len(reader.pages) > MAX_PDF_PAGES:
        sys.exit(EXIT_TOO_LARGE)
    text = ""
    for page in reader.pages:
        text += page.extract_text() + "\n\n"
        if len(text) > MAX_TEXT_CHARS:
            break
    return text.encode(errors="replace")


def image(data: bytes) -> bytes:
    """As a new JPEG, so without the place and the camera that its metadata names."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    opened = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    if opened.width * opened.height > MAX_IMAGE_PIXELS:
        sys.exit(EXIT_TOO_LARGE)
    opened.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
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
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_CONVERT_MEMORY_BYTES,) * 2)
    try:
        sys.stdout.buffer.write({"pdf": pdf, "image": image}[sys.argv[1]](sys.stdin.buffer.read()))
    except MemoryError:
        sys.exit(EXIT_TOO_LARGE)
    except Exception:
        sys.exit(DAMAGED)


if __name__ == "__main__":
    main()
