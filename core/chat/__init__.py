"""Talking to people: the assistant, the agent, the chat commands, and what the bot says."""
