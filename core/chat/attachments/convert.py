"""Convert a PDF or an Office file to text, or an image to the size that models take, from stdin to stdout.

This runs in a separate process, because a damaged file can hang a parser or exhaust the memory.
"""

import io
import logging
import sys
import warnings
import zipfile
from contextlib import suppress

MAX_FILES_READ = 5
MAX_ATTACHMENT_BYTES = 20_000_000
MAX_TEXT_CHARS = 200_000
MAX_PDF_PAGES = 300
MAX_UNPACKED_BYTES = 100_000_000
MAX_ZIP_MEMBERS = 10_000
MAX_IMAGE_PIXELS = 60_000_000
MAX_IMAGE_SIDE = 1536
FETCH_TIMEOUT_SECONDS = 30
CONVERT_TIMEOUT_SECONDS = 20
MAX_CONVERT_MEMORY_BYTES = 1_500_000_000


EXIT_DAMAGED, EXIT_LOCKED, EXIT_TOO_LARGE, EXIT_UNKNOWN = 3, 4, 5, 6


def pdf_to_text(data: bytes) -> bytes:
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


def office_to_text(data: bytes) -> bytes:
    from core.chat.attachments.office import READERS

    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    read = next((READERS[main] for main in READERS for member in members if main.match(member.filename)), None)
    if read is None:
        sys.exit(EXIT_UNKNOWN)
    if len(members) > MAX_ZIP_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        sys.exit(EXIT_TOO_LARGE)
    text = io.StringIO()
    for line in read(_unpack(archive)):
        text.write(f"{line}\n")
        if text.tell() > MAX_TEXT_CHARS + len("\n\n"):
            break
    return text.getvalue().encode(errors="replace")


def _unpack(archive: zipfile.ZipFile) -> io.BytesIO:
    """Copy a zip without compression. The readers would unpack a member that understates its size in full."""
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # The others have no bound.
                sys.exit(EXIT_UNKNOWN)
            with archive.open(member) as stream:
                target.writestr(member.filename, stream.read(member.file_size))
    return copy


def resize_image(data: bytes) -> bytes:
    """Return the image as a new JPEG, which drops metadata such as the location and the camera."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    opened = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    if opened.width * opened.height > MAX_IMAGE_PIXELS:
        sys.exit(EXIT_TOO_LARGE)
    opened.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
    upright = ImageOps.exif_transpose(opened).convert("RGBA")
    flat, output = Image.new("RGB", upright.size, "white"), io.BytesIO()
    flat.paste(upright, mask=upright)
    flat.save(output, "JPEG", quality=85)
    return output.getvalue()


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS may refuse.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_CONVERT_MEMORY_BYTES, MAX_CONVERT_MEMORY_BYTES))
    convert = {"pdf": pdf_to_text, "office": office_to_text, "image": resize_image}[sys.argv[1]]
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read()))
    except MemoryError:
        sys.exit(EXIT_TOO_LARGE)
    except Exception:
        sys.exit(EXIT_DAMAGED)


if __name__ == "__main__":
    main()
