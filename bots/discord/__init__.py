"""The Discord adapter, started by `bot.serve`.

Events arrive in `gateway`, and reach the core through `inbox` (messages) or `commands` (slash commands and buttons).
Answers go back through `replies`. `settings` and `invite` can be imported without loading discord.py.
"""
