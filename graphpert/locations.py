"""Paths and URLs: resolving, hashing, and showing them without their secrets."""

import hashlib
import os
import re

import fsspec

from graphpert.errors import InputError

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?'\"]*)\?[^\s'\"]*")


def is_url(location: str) -> bool:
    return "://" in location


def resolve(location: str, base: str = "") -> str:
    """An absolute path or a URL. A relative path starts from `base`, itself a folder or a URL."""
    if is_url(location):
        return location
    location = os.path.expanduser(location)
    if is_url(base) and not os.path.isabs(location):
        return f"{base}/{location}"
    return os.path.abspath(os.path.join(base, location))


def redact(text: str) -> str:
    """`text` without the passwords and signed query strings of the URLs in it."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))


def file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds `location`, and the path in it. Characters such as `*` and `[` are literal."""
    if not is_url(location):
        return fsspec.filesystem("file"), os.path.abspath(location)
    try:
        return fsspec.url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise InputError(redact(f"{location}: {error}")) from None


def content_digest(location: str) -> str:
    """The SHA-256 of a file, or of a folder's files in order of their names."""
    files, path = file_system(location)
    digest = hashlib.sha256()
    try:
        is_folder = not location.startswith("http") and files.isdir(path)
        for name in sorted(files.find(path)) if is_folder else [path]:
            with files.open(name, "rb", block_size=0 if location.startswith("http") else None) as file:
                while chunk := file.read(1 << 22):
                    digest.update(chunk)
    except FileNotFoundError:
        raise InputError(f"{redact(location)}: no such file") from None
    except OSError as error:
        raise InputError(redact(f"{location}: cannot be read: {error.strerror or error}")) from None
    return digest.hexdigest()
