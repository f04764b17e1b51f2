"""Transcribe recordings. What a person says in their own voice message becomes the text of that message."""

import logging
from dataclasses import replace

from core.chat.adapter import Fetch
from core.chat.attachments import reader
from core.chat.attachments.convert import MAX_FILES_READ
from core.chat.results import Result, guess_locale
from core.domain.errors import JournalOutage, ModelFailure, NoSpeechApi, Outage
from core.domain.jobs import ReplyJob
from core.domain.messages import MAX_MESSAGE_CHARS, NO_TEXT_PLACEHOLDER
from core.domain.records import Message
from core.domain.secrets import mask_secrets
from core.domain.text import make_storable
from core.llm.speech import SpeechModel
from core.memory.inbox import Inbox
from core.storage.budgets import Budgets

log = logging.getLogger(__name__)


def transcriber(model: SpeechModel | None, budgets: Budgets, account_id: int) -> reader.Transcribe | None:
    """Return a function that transcribes at the expense of a person's budget, if there is a speech model."""

    async def transcribe(audio: bytes, extension: str) -> str:
        assert model
        if await budgets.spent(account_id, "answers"):
            raise reader.UnreadableFile("voice_over_budget")
        try:
            async with budgets.charge_usage(account_id, "answers"):
                text = await model.transcribe(audio, extension)
        except JournalOutage:
            raise
        except (Outage, ModelFailure) as error:
            log.warning("A recording was not transcribed. %s", error)
            key = "voice_unavailable" if isinstance(error, NoSpeechApi) else "voice_failed"
            raise reader.UnreadableFile(key) from None
        if not text.strip():
            raise reader.UnreadableFile("voice_silent")
        return text

    return transcribe if model else None


async def store_transcript(
    inbox: Inbox, job: ReplyJob, message: Message, fetch: Fetch | None, transcribe: reader.Transcribe | None
) -> tuple[ReplyJob, Result | None]:
    """Replace a message's recordings by their words. Return the job as it is then, and its answer if none is needed."""
    if not (clips := [file for file in message.attachments if file.is_voice]):
        return job, None
    try:
        spoken = [await reader.read_recording(clip, fetch, transcribe) for clip in clips[:MAX_FILES_READ]]
    except reader.UnreadableFile as error:
        key = error.args[0]
        if not key.startswith("voice_"):
            key = "voice_too_large" if key == "file_over_limits" else "voice_failed"
        if message.text == NO_TEXT_PLACEHOLDER and len(clips) == len(message.attachments):
            return job, Result(key)
        return _with_notice(job, key), None
    heard = " ".join(make_storable(" ".join(spoken)).split())
    masked = mask_secrets(heard)
    message_id = await inbox.add_transcript(job, message, masked[: max(1, MAX_MESSAGE_CHARS - len(message.text) - 1)])
    payload = replace(job.payload, locale=job.payload.locale or guess_locale(heard))
    job = replace(job, message_id=message_id, payload=payload)
    return (job if masked == heard else _with_notice(job, "masked")), None


def _with_notice(job: ReplyJob, key: str) -> ReplyJob:
    return replace(job, payload=replace(job.payload, notices=[key, *job.payload.notices]))
