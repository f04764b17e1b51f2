"""What the chat and the command line both say about an imported file."""

from core.chat.results import Result
from core.memory.transfer import ImportFormat, ParsedFile

_MAX_UNREADABLE_LISTED = 5
_PRODUCTS = {
    ImportFormat.EXPORT: "Whilom",
    ImportFormat.CHATGPT: "ChatGPT",
    ImportFormat.CLAUDE: "Claude",
    ImportFormat.GEMINI: "Gemini",
    ImportFormat.AI_STUDIO: "Google AI Studio",
    ImportFormat.WHATSAPP: "WhatsApp",
    ImportFormat.TELEGRAM: "Telegram",
    ImportFormat.MESSENGER: "Messenger/Instagram",
    ImportFormat.DISCORD: "DiscordChatExporter",
    ImportFormat.DISCORD_CSV: "DiscordChatExporter CSV",
    ImportFormat.DISCORD_PACKAGE: "Discord",
    ImportFormat.SLACK: "Slack",
    ImportFormat.MEM0: "mem0",
}


def describe_file(file: ParsedFile) -> list[Result]:
    """Name the format that was recognised, and what was skipped."""
    product = _PRODUCTS.get(file.format)
    lines = [Result("import_format", {"name": product}) if product else Result(f"import_format_{file.format}")]
    lines += (Result(f"import_skipped_{reason}", {"count": f"{count:,}"}) for reason, count in file.skipped.items())
    if file.unreadable:
        causes = " ".join(file.unreadable[:_MAX_UNREADABLE_LISTED])
        lines.append(Result("import_unreadable", {"count": f"{len(file.unreadable):,}", "causes": causes}))
    return lines
