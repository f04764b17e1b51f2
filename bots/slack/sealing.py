"""Encryption under WHILOM_SLACK_TOKEN_KEY."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr


class Seal:
    """Each purpose has a key of its own, so that what was sealed for one does not open for another."""

    def __init__(self, secret: SecretStr, purpose: str) -> None:
        key = HKDF(SHA256(), 32, salt=None, info=purpose.encode()).derive(secret.get_secret_value().encode())
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def close(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def open(self, sealed: str, most_seconds: int | None = None) -> str | None:
        """None if it was sealed with another key, was changed, or is too old."""
        try:
            return self._fernet.decrypt(sealed, most_seconds).decode()
        except (InvalidToken, ValueError):
            return None
