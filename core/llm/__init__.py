"""Chat, speech, embedding and reranking models.

A chat request starts in `chat`, is adapted to the server by `negotiation`, built by `requests`, sent by `server` and
read by `completion`. Commands that need no chat model must not import those modules, which load openai and LangChain.
"""
