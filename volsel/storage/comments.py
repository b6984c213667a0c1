"""A user's comments in a run's config.toml outlast the run that replaces it."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

_CODE_AND_COMMENT = re.compile(r"""((?:"(?:\\.|[^"\\])*"|'[^']*'|[^#])*)(.*)""")


def with_comments(new: str, old: str) -> str:
    """Each comment of `old` stays above or beside its setting. Where that is gone, it moves to the end."""
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(old) == tomllib.loads(new):
            return old
    above, beside, waiting = defaultdict[str, list[str]](list), dict[str, str](), []
    for setting, code, comment in _lines(old):
        if not code and comment:
            waiting.append(comment)
        elif code:
            above[setting] += waiting
            waiting = []
            if comment and setting in beside:
                above[setting].append(comment)
            elif comment:
                beside[setting] = comment
    lines = []
    for setting, code, _ in _lines(new):
        lines += above.pop(setting, [])
        lines.append(f"{code}  {beside.pop(setting)}" if setting in beside else code)
    lines += [comment for comments in above.values() for comment in comments]
    return "\n".join([*lines, *beside.values(), *waiting]).rstrip() + "\n"


def _lines(text: str) -> Iterator[tuple[str, str, str]]:
    """Each line's dotted key (or its table, or its item of a list), its code and its comment."""
    table = ""
    for line in text.split("\n"):
        code, comment = (part.rstrip() for part in _CODE_AND_COMMENT.findall(line)[0])
        key = code.partition("=")[0].strip()
        if key.startswith("["):
            table = key.strip("[] ") + "."
            yield key, code, comment
        else:
            yield table + key, code, comment
