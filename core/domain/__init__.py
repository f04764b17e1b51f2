"""The values that every layer shares: accounts, rooms, messages, facts and errors. Nothing here does I/O."""
