"""The terminal adapter behind `whilom chat`: `interactive` for a keyboard, `piped` for stdin and stdout."""
