"""Turn speech into text, through a server's OpenAI-compatible `/audio/transcriptions`."""

import asyncio
from typing import TYPE_CHECKING

from core.domain.errors import ModelFailure, NoSpeechApi, Outage
from core.llm import hooks
from core.llm.endpoint import Endpoint
from core.llm.tokens import estimate_tokens

if TYPE_CHECKING:
    from core.llm.server import Server

_NO_SUCH_API = (404, 405, 501)
_TOKENS_PER_TRANSCRIBED_TOKEN = 5
"""An estimate of what the audio and its text cost together, for a server that reports no tokens."""


class SpeechModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._server: Server | None = None

    async def close(self) -> None:
        if self._server:
            await self._server.close()

    async def transcribe(self, audio: bytes, extension: str) -> str:
        """Return what is said, or raise `Outage` or `ModelFailure`. Servers go by the file's extension."""
        import openai

        from core.llm.server import Server

        endpoint = self._endpoint
        assert endpoint.model
        self._server = self._server or Server(endpoint, concurrency=1, retries=0)
        transcriptions = self._server.client.with_options(max_retries=1).audio.transcriptions
        try:
            async with asyncio.timeout(endpoint.timeout):
                answer = await transcriptions.create(file=(f"audio.{extension}", audio), model=endpoint.model)
        except openai.APIStatusError as error:
            fix = f"Check {endpoint.url_setting}, {endpoint.key_setting} and {endpoint.model_setting}."
            failure = NoSpeechApi if error.status_code in _NO_SUCH_API else ModelFailure
            raise failure(f"The speech API refused a recording (HTTP {error.status_code}). {fix}") from None
        except (openai.APIError, TimeoutError, ValueError):
            raise Outage(f"The speech API gave no usable answer in time. Check {endpoint.url_setting}.") from None
        if not isinstance(text := getattr(answer, "text", None), str):
            raise ModelFailure(f"The speech API's answer is no transcript. Check {endpoint.url_setting}.")
        reported = getattr(answer.usage, "total_tokens", None)
        hooks.record_tokens(
            reported if isinstance(reported, int) else _TOKENS_PER_TRANSCRIBED_TOKEN * estimate_tokens(text)
        )
        return text
