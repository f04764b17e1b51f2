"""Following words from the message that said them into facts, notes and replies."""
