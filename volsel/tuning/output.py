"""The configuration that a search writes. It replaces only a file that a search wrote, as it wrote it."""

import hashlib
import os
from pathlib import Path

from volsel.config.schema import Config
from volsel.errors import UsageError
from volsel.storage.atomic import check_can_write, write_whole

_MARK = "# Written by volsel tune. It is replaced only while this checksum holds: "


def check_output(out: Path) -> None:
    """Refuse before any time is spent, and make the folder."""
    if out.suffix.lower() != ".toml":
        raise UsageError(f"--out must end in .toml, or {out} could not be given to volsel backtest.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        earlier = out.read_bytes() if os.path.lexists(out) else None
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}.") from None
    check_can_write(out.parent, out.name)
    if earlier is not None and earlier != _marked(earlier.partition(b"\n")[2]):
        raise UsageError(
            f"{out} was written or edited by someone else, and it would be overwritten. Choose another --out."
        )


def write_output(out: Path, config: Config, trials: int) -> None:
    check_output(out)
    note = f"# The best of {trials} trials of {config.methods[0]}, on the data before {config.tuned_until}.\n"
    write_whole(out, _marked((note + config.to_toml()).encode()))


def _marked(body: bytes) -> bytes:
    return f"{_MARK}{hashlib.sha256(body).hexdigest()[:12]}\n".encode() + body
