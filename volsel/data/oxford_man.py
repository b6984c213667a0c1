"""What is particular to the Oxford-Man Institute's realized library: version 0.2's names, and its archive."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from volsel.conventions import as_path
from volsel.data.downloads import cache_folder, fetch
from volsel.data.markets import is_known_index
from volsel.errors import UsageError

ADDRESS = (
    "https://web.archive.org/web/20220301022212id_/"
    "https://realized.oxford-man.ox.ac.uk/images/oxfordmanrealizedvolatilityindices.zip"
)
SHA256 = "f620ad530e35e4e28c667cfd53a9b68e8cac42133bdf3e734614fffc58f87be1"
_FILE_NAME = "oxfordmanrealizedvolatilityindices.zip"

FIELDS = {
    "rv": "rv5",
    "rv5ss": "rv5_ss",
    "rv10ss": "rv10_ss",
    "bv5": "bv",
    "bv5ss": "bv_ss",
    "rs": "rsv",
    "rs5ss": "rsv_ss",
    "r": "open_to_close",
    "open": "open_time",
    "openprice": "open_price",
    "closeprice": "close_price",
}
"""The fields of version 0.2 that version 0.3 calls otherwise."""

_SYMBOLS = {"FTSTI": ".STI", "FTSEMIB": ".FTMIB"}


def is_version_2(header: Sequence[str]) -> bool:
    return "dateid" in map(str.lower, header) and any(name.lower().endswith(".rv") for name in header)


def version_3_names(column: str) -> tuple[str, str]:
    """From `SPX2.bv5` to `.SPX` and `bv`."""
    code, _, field = column.rpartition(".")
    spellings = (_SYMBOLS.get(code.upper(), ""), f".{code.upper()}", f".{code.upper().removesuffix('2')}")
    return next(filter(is_known_index, spellings), code), FIELDS.get(field.lower(), field)


def download(
    *, folder: str | os.PathLike[str] | None = None, url: str = ADDRESS, sha256: str = SHA256
) -> Path:
    """Fetch the archived Oxford-Man library, version 0.3.

    Parameters
    ----------
    folder : path, optional
        By default, the user's cache. A copy there is used with no network so long as its hash is right.
    url : str, optional
        By default, the Internet Archive's copy of 1 March 2022.
    sha256 : str, optional
        The hash that the file must have. By default, that copy's.

    Returns
    -------
    pathlib.Path
        The zip archive, which `ingest` and `backtest` read as it is.

    Examples
    --------
    >>> import volsel
    >>> data = volsel.ingest(volsel.download())  # doctest: +SKIP
    """
    if not re.fullmatch(r"[0-9a-f]{64}", sha256 := sha256.strip().lower()):
        raise UsageError(f"a SHA-256 hash has 64 hexadecimal digits, and {sha256!r} does not.")
    if not re.match(r"https?://", url, re.IGNORECASE):
        raise UsageError(f"{url!r} is no web address. Give a file that you have to volsel ingest itself.")
    target = as_path(folder or cache_folder()) / _FILE_NAME
    by_hand = (
        f"Fetch it elsewhere and save it as {target}, or give any copy to volsel ingest or volsel backtest."
    )
    return fetch(url, f"sha256:{sha256}", target, by_hand)
