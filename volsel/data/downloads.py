"""A published file, fetched once and checked against its hash."""

from pathlib import Path

from volsel.errors import DataError, TryLaterError, UsageError

_PATIENCE = 60  # seconds of silence
_HASHES = {"md5": "MD5", "sha256": "SHA-256"}


def cache_folder() -> Path:
    import pooch  # slow to import

    return Path(pooch.os_cache("volsel"))


def fetch(url: str, known_hash: str, target: Path, by_hand: str) -> Path:
    """A copy at `target` is used with no network so long as its hash, such as `sha256:...`, is right.

    `by_hand` ends an error's message, and says how else to get the file.
    """
    import pooch
    import requests

    log = pooch.get_logger()  # it has a handler of its own, which writes to standard error
    before, log.disabled = log.disabled, True
    try:
        downloader = pooch.HTTPDownloader(timeout=_PATIENCE, chunk_size=1 << 16)
        return Path(pooch.retrieve(url, known_hash, target.name, target.parent, downloader=downloader))
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise TryLaterError(f"could not download {url} ({cause}). {by_hand}") from None
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror or error}.") from None
    except ValueError:
        kind, _, digits = known_hash.partition(":")
        raise DataError(
            f"{url} gave a file whose {_HASHES[kind]} is not {digits}, so it was not kept. {by_hand}"
        ) from None
    finally:
        log.disabled = before
