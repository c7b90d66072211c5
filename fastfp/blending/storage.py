"""The blend file as JSON: its limits, and which version a blend needs."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ..common import atomic

FORMAT, VERSIONS = "fastfp-blend", (1, 2, 3, 4)
MOST_BYTES, MOST_LEVELS = 1 << 24, 32
MOST_BYTES_WITH_GROUPS = 1 << 29
_VERSION_3 = re.compile(rb'"version":\s*3\b')


def _version_needed(fields: dict[str, Any]) -> int:
    """Return the first version whose readers apply this blend correctly."""
    if any(member["output"] == "score" for member in fields["members"]):
        return 4
    if "groups" in fields or any(member["weight"] < 0 for member in fields["members"]):
        return 3
    several_ids = isinstance(fields["id"], tuple)
    new_outputs = any(member["output"] in ("logit", "log1p") for member in fields["members"])
    return 2 if several_ids or new_outputs or fields.get("by_column") else 1


def _most_bytes(head: bytes) -> int:
    return MOST_BYTES_WITH_GROUPS if _VERSION_3.search(head, 0, 200) else MOST_BYTES


def write_fields(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    """Write a blend file. A failure leaves an older file whole."""
    saved = {"format": FORMAT, "version": _version_needed(fields), **fields}
    groups, dump = saved.pop("groups", None), json.JSONEncoder(ensure_ascii=False).encode
    content = json.dumps(saved, indent=2, ensure_ascii=False)
    if groups is not None:  # One line for each.
        lines = ",\n    ".join(map(dump, groups))
        content = f'{content[:-2]},\n  "groups": [\n    {lines}\n  ]\n}}'
    # A file's name need not be valid Unicode, and JSON can hold such text only as escapes.
    text = f"{content}\n".encode(errors="backslashreplace")
    if len(text) > (most := _most_bytes(text)):
        raise ValueError(f"cannot write {path}: a blend file may have {most >> 20} MiB")
    with atomic.replacing(path) as file:
        file.write(text)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_LEVELS):
        nested = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        )
        level = [item for items in nested for item in items if isinstance(item, dict | list)]
    return bool(level)


def read_fields(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the fields of a blend file whose version is known."""
    with Path(path).open("rb") as file:
        text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            text += file.read(_most_bytes(text) - MOST_BYTES)
    if len(text) > (most := _most_bytes(text)):
        raise ValueError(f"{path} is not a blend file: it is over {most >> 20} MiB")
    try:
        too_deep = _is_too_deep(saved := json.loads(text))
    except RecursionError:
        too_deep = True
    except ValueError as error:
        raise ValueError(f"{path} is not a blend file: it is not JSON ({error})") from error
    if too_deep:
        raise ValueError(f"{path} is not a blend file: it is nested over {MOST_LEVELS} levels deep")
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError(f'{path} is not a blend file: it lacks "format": "{FORMAT}"')
    if saved.get("version") not in VERSIONS:
        raise ValueError(
            f"{path} has format version {saved.get('version')!r:.20}, and this fastfp reads up to "
            f"version {VERSIONS[-1]}; upgrade fastfp"
        )
    return saved


def require_replaceable(path: Path) -> None:
    """Refuse to put a blend in the place of anything but an empty file or an earlier blend."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        head = file.read(MOST_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
    if head and not (head.startswith(b"{") and f'"{FORMAT}"'.encode() in head):
        raise ValueError(
            f"{path} exists and is not a blend file, so it would be lost; "
            "give -o another name, such as blend.json"
        )
