"""Finding a deployment the way the `wakeline` command does."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ._errors import SettingsError

_FILES = ("token_file", "tls_ca", "tls_cert", "tls_key")
_NAMES = ("url", "token", "dispatcher_url", "session_health_url", *_FILES)


def settings() -> dict[str, str]:
    """The arguments of `Client`."""
    values = {name: os.environ.get(f"WAKELINE_{name.upper()}", "").strip() for name in _NAMES}
    given = {name: value for name, value in values.items() if value}
    if "url" not in given:
        return _local_stack()
    if "token" not in given and "token_file" not in given:
        raise SettingsError("WAKELINE_URL is set, so set WAKELINE_TOKEN or WAKELINE_TOKEN_FILE too")
    return given


def variables(given: Mapping[str, object], base: Mapping[str, str]) -> dict[str, str]:
    """An environment in which the command uses the deployment that these settings name."""
    own = {f"WAKELINE_{name.upper()}": given.get(name) for name in _NAMES}
    rest = {name: value for name, value in base.items() if name not in own}
    if str(given["url"]).startswith("unix:"):
        return rest
    return rest | {
        name: os.path.abspath(str(value)) if name.lower().endswith(_FILES) else str(value)
        for name, value in own.items()
        if value
    }


def _local_stack() -> dict[str, str]:
    try:
        up = subprocess.run(
            ["wakeline", "up", "--json"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
        stack = json.loads(up.stdout)
        # Unlike the port, the socket cannot pass to another program while the stack is down.
        if stack.get("socket_url"):
            return {"url": stack["socket_url"], "token": ""}
        return {"url": stack["grpc_url"], "token": Path(stack["token_file"]).read_text()}
    except subprocess.CalledProcessError as error:
        raise SettingsError(f"`wakeline up` failed: {error.stderr.strip()}") from error
    except OSError as error:
        raise SettingsError(
            f"cannot use the local stack ({error}); "
            "install `wakeline`, or set WAKELINE_URL and WAKELINE_TOKEN"
        ) from error
