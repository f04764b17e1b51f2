"""The Discord adapter, started by `bot.serve`.

Events arrive in `gateway`, are handled by `messages` or `interactions`, and reach the core in order through `inbox`.
Answers go back through `replies`. `settings` and `invite` can be imported without loading discord.py.
"""
