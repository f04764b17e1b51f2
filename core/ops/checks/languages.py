"""Check that the embedding model knows the languages in which people write."""

from collections import Counter

from core.config.settings import Settings
from core.domain.errors import WhilomError
from core.domain.languages import LATIN, other_language
from core.llm.embedding import LOCAL_MODELS
from core.llm.local import match_repository
from core.ops.checks import CheckSkipped, CheckWarning
from core.storage.journal import inspection, messages

_SAMPLED_MESSAGES = 1000
_MIN_OTHER_SHARE = 0.05
_MIN_UNRECOGNISED = 3
"""Fewer messages in Latin letters may be lists or jargon, rather than another language."""


def check_languages(settings: Settings) -> str:
    name = match_repository(settings.whilom_embedding_model, LOCAL_MODELS)
    if name is None:
        return "not checked, as no local embedding model is set"
    if LOCAL_MODELS[name].multilingual:
        return "the embedding model is multilingual"
    try:
        with inspection.open_read_only(settings.whilom_data_dir, settings.database_url) as db:
            texts = messages.latest_texts(db, _SAMPLED_MESSAGES) if db else []
    except WhilomError:
        raise CheckSkipped("the journal has to be upgraded or repaired first") from None
    others = Counter(filter(None, map(other_language, texts)))
    if others[LATIN] < _MIN_UNRECOGNISED:
        del others[LATIN]
    if not others or others.total() < _MIN_OTHER_SHARE * len(texts):
        return "the embedding model knows English, and few messages or none are in another language"
    multilingual = next(other for other, model in LOCAL_MODELS.items() if model.multilingual)
    languages = ", ".join(f"{language}: {count:,}" for language, count in others.most_common(3))
    raise CheckWarning(
        f"Messages that are not in English: {others.total():,} of the latest {len(texts):,} ({languages}). "
        f"{name} knows only English, so recall finds them only by their own words. "
        f"Set WHILOM_EMBEDDING_MODEL={multilingual}, which knows about 50 languages, and restart Whilom."
    )
