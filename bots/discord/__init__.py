"""The Discord adapter. `settings` and `invite` load no SDK; `bot.serve` runs the rest."""
