"""The token and the TLS files, which are read again when they change."""

import logging
import ssl
from codecs import BOM_UTF8
from contextlib import suppress
from os import PathLike
from pathlib import Path

import grpc

from ._errors import SettingsError

File = str | PathLike[str]

_log = logging.getLogger("wakeline")


def _read(file: File) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from error


class Token:
    def __init__(self, given: str, file: File | None) -> None:
        self.file = Path(file).absolute() if file and not given else None
        self._last = self._in(self.file) if self.file else self._checked(given.strip())

    def current(self) -> str:
        # A file may be caught half replaced, so one that cannot be used changes nothing.
        if self.file:
            with suppress(SettingsError):
                self._last = self._in(self.file)
        return self._last

    def _in(self, file: Path) -> str:
        lines = (line.strip() for line in _read(file).decode("utf-8-sig", "replace").splitlines())
        token = next((line for line in lines if line and not line.startswith("#")), None)
        if not token:
            raise SettingsError(f"{file} holds no token")
        return self._checked(token)

    @staticmethod
    def _checked(token: str) -> str:
        if not (token.isascii() and token.isprintable()):
            raise SettingsError("the token must be one line of ASCII")
        return token


class Tls:
    def __init__(self, ca: File | None, cert: File | None, key: File | None) -> None:
        if bool(cert) != bool(key):
            raise SettingsError("a TLS certificate and its key must be given together")
        self.has_files = bool(ca or cert)
        self._files = [Path(file).absolute() if file else None for file in (ca, key, cert)]
        self._pems = self._read_all()
        self._credentials = grpc.ssl_channel_credentials(*self._pems)
        self._complaint = ""

    def current(self) -> grpc.ChannelCredentials:
        """The same object until the files change. Files that cannot be used change nothing."""
        try:
            if (pems := self._read_all()) != self._pems:
                self._check_pair()
                self._pems, self._credentials = pems, grpc.ssl_channel_credentials(*pems)
        except SettingsError as error:
            if str(error) != self._complaint:
                _log.warning("keeping the earlier TLS files: %s", error)
            self._complaint = str(error)
        return self._credentials

    def _read_all(self) -> list[bytes | None]:
        pems = [_read(file).removeprefix(BOM_UTF8) if file else None for file in self._files]
        for file, pem in zip(self._files, pems, strict=True):
            if pem is not None and b"-----END " not in pem:
                raise SettingsError(f"{file} is not in PEM form")
        return pems

    def _check_pair(self) -> None:
        # The two are seldom replaced at once, and gRPC would fail only when it connects.
        _, key, cert = self._files
        try:
            if cert:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(cert, key, password="")
        except OSError as error:
            raise SettingsError(f"{cert} and {key} are not a certificate and its key") from error
