"""`--config`: a TOML file with the same keys as the flags."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence

from cosalign.cli.options import Flag
from cosalign.errors import InputError


def config_words(path: str, flags: Sequence[Flag]) -> list[str]:
    try:
        with open(path, "rb") as file:
            config = tomllib.loads(file.read().decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as TOML: {getattr(error, 'strerror', error)}") from None
    by_key = {name.lstrip("-").replace("_", "-"): flag for flag in flags for name in flag.names}
    options = []
    positionals = {}
    for key, value in config.items():
        flag = by_key.get("inputs" if key == "input" else key.replace("_", "-"))
        if flag is None or flag.key == "config":
            raise InputError(f"{path}: {key!r} is not an option of this command")
        if isinstance(value, dict):
            value = [f"{lang}={item}" for lang, item in value.items()]
        values = [str(item) for item in (value if isinstance(value, list) else [value])]
        action = flag.options.get("action")
        name = flag.names[0]
        if not name.startswith("-"):
            positionals[flags.index(flag)] = values
        elif action == "store_true":
            if not isinstance(value, bool):
                raise InputError(f"{path}: {key} must be true or false")
            if value:
                options.append(name)
        else:
            options += [f"{name}={item}" for item in (values if action == "append" else [",".join(values)])]
    return options + [word for _, words in sorted(positionals.items()) for word in words]
