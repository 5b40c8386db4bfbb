"""The researcher's Markdown texts and pictures."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markupsafe import Markup
from PIL import Image

from fairkit._core.exceptions import InputError

PICTURE_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
_FORMATTING = MarkdownIt("zero").enable(
    ["emphasis", "list", "table", "strikethrough", "backticks", "escape", "newline"]
)


@dataclass(frozen=True)
class Text:
    """Safe HTML, and the files behind the names under ``media/`` that it refers to."""

    html: str
    pictures: dict[str, Path] = field(default_factory=dict)


def read_markdown(path: Path) -> Text:
    """Render a file, whose pictures lie beside it or below."""
    try:
        return render_markdown(path.read_text("utf-8-sig"), path.parent, path.name)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text, in UTF-8.") from error


def render_markdown(source: str, folder: Path, name: str) -> Text:
    """Comments are hidden, and other HTML stays text. An error's `mistakes` lists every fault."""
    # Line breaks stay, so that a mistake's line number is the file's.
    source = re.sub(r"(?s)<!--.*?-->", lambda found: "\n" * found[0].count("\n"), source)
    mistakes, pictures = [], {}
    if "<!--" in source:
        line = source[: source.index("<!--")].count("\n") + 1
        mistakes.append(f"{name}, line {line}: the comment never ends. Close it with -->.")
    elif not source.strip():
        mistakes.append(f"{name} has no text. Write it, or leave it out.")
    markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    blocks: list[Any] = markdown.parse(source)
    for block in blocks:
        if style := block.attrs.pop("style", None):  # the pages allow no inline style
            block.attrs["class"] = style.removeprefix("text-align:")
        for image in (token for token in block.children or () if token.type == "image"):
            link = unquote(image.attrs["src"])
            if fault := picture_fault(folder, link):
                mistakes.append(f"{name}, line {(block.map or [0])[0] + 1}: {fault}")
                continue
            path = (folder / link).resolve()
            alias = hashlib.sha256(path.read_bytes()).hexdigest()[:16] + path.suffix.lower()
            pictures[alias], image.attrs["src"] = path, f"media/{alias}"
    if mistakes:
        raise InputError(" ".join(mistakes), mistakes=mistakes)
    return Text(markdown.renderer.render(blocks, markdown.options, {}), pictures)


def render_formatting(source: str) -> Markup:
    """Emphasis, lists and tables. Links, pictures, headings and HTML stay text."""
    return Markup(_FORMATTING.render(source))


def picture_fault(folder: Path, name: str) -> str | None:
    """Why a browser could not be given the picture, if it could not."""
    path = (folder / name).resolve()
    if urlsplit(name).scheme or not path.is_relative_to(folder.resolve()):
        return f"the picture {name} must be a file within {folder.resolve()}. Copy it there."
    if not path.is_file():
        return f"there is no picture {name}. Add the file, or correct its name."
    if path.suffix.lower() not in PICTURE_TYPES:
        return f"browsers cannot show {name}. Save it as PNG, JPEG, WebP, GIF or SVG."
    if not path.stat().st_size:
        return f"the picture {name} is empty. Copy it again."
    if path.suffix.lower() != ".svg" and not is_picture(path):
        return f"{name} is damaged, or is no picture. Save it again."
    return None


def is_picture(path: Path) -> bool:
    """Whether a file is a readable PNG, JPEG, WebP or GIF, whatever its name says."""
    try:
        with Image.open(path, formats=["PNG", "JPEG", "WEBP", "GIF"]) as picture:
            picture.verify()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        return False
    return True
