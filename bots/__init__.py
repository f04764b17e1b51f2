"""The adapters: each translates one platform for `core`, and decides nothing about memory."""
