"""Downloads the local embedding model that the settings name, if they name one. Exits with 1 if that fails.

install.py runs this with the environment's Python, since it needs Whilom's settings and libraries.
"""

import asyncio
import math
import sys

from core.config.settings import Settings
from core.domain.errors import Outage
from core.llm.embedding import LOCAL_MODELS, LocalEmbedder
from core.llm.local import ModelLoader, match_repository


async def download(repository: str) -> None:
    # The embedder gives up waiting after a few seconds, so that a chat can go on, which a slow line would outlast.
    await ModelLoader(repository, LOCAL_MODELS[repository].file, str, fallback_notice="").get(wait_seconds=math.inf)
    await LocalEmbedder(repository).embed(["Whilom"])


if __name__ == "__main__":
    settings, _ = Settings.load_what_is_valid()
    if repository := match_repository(settings.whilom_embedding_model, LOCAL_MODELS):
        try:
            asyncio.run(download(repository))
        except Outage:
            sys.exit(1)
