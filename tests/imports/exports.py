"""Small exports in the shapes that their makers write. In each, Ann says where she lives, and gets an answer."""

import json

from tests.imports.files import NOON, zipped

ASKED, ANSWERED = "I live in Zürich 🏔", "Try the lake."
TIME, LATER = "2026-03-01T12:00:00Z", "2026-03-01T12:01:00Z"


def claude_message(key, sender, text, parent, time=TIME, parts=()):
    content = [*parts, {"type": "text", "text": text}]
    return {
        "uuid": key,
        "parent_message_uuid": parent,
        "sender": sender,
        "created_at": time,
        "text": "",
        "content": content,
    }


CLAUDE = [
    {"uuid": "c0", "name": "", "created_at": TIME, "chat_messages": []},
    {
        "uuid": "c1",
        "chat_messages": [
            claude_message("edited", "human", "I live in Oslo", "root", "2026-03-01T11:00:00Z"),
            claude_message("a", "human", ASKED, "root"),
            claude_message("b", "assistant", ANSWERED, "a", LATER, [{"type": "thinking", "thinking": "Hm."}]),
        ],
    },
]
GEMINI = [
    {"header": "AI Mode", "title": "Searched for lakes", "time": LATER, "safeHtmlItem": [{"html": "Lakes."}]},
    *(
        {"header": "Search", "title": f"Searched for gemini {n}", "time": LATER, "products": ["Search"]}
        for n in range(101)
    ),
    {"header": "Gemini Apps", "title": "Used Gemini Apps", "time": LATER},
    {
        "header": "Gemini Apps",
        "title": f"Prompted {ASKED}",
        "time": TIME,
        "safeHtmlItem": [{"html": "<p>Try the <b>lake</b>.</p>"}],
    },
]
GEMINI_IN_KOREAN = [
    GEMINI[-1] | {"header": "Gemini 앱", "title": "여행 계획이라는 Gemini Canvas를 만들었습니다"},
    GEMINI[-1] | {"header": "Gemini 앱", "title": f"{ASKED} 항목을 검색함"},
]
GEMINI_IN_FRENCH = [
    GEMINI[-1] | {"header": "Applications Gemini", "title": title}
    for title in (f"Prompt\xa0: {ASKED}", "Canvas Gemini intitulé Voyage créé")
]
GEMINI_IN_WORKSPACE = {
    "title": "Zürich",
    "creation_time": TIME,
    "conversation_turns": [
        {"user_turn": {"prompt": "I live in Oslo", "turn_last_modified": TIME, "turn_deleted_time": TIME}},
        {"user_turn": {"prompt": ASKED, "turn_last_modified": TIME}},
        {"system_turn": {"text": [{"data": ANSWERED}], "model_thoughts": [{"headline": "Hm."}]}},
    ],
}
AI_STUDIO = {
    "runSettings": {"temperature": 1.0},
    "chunkedPrompt": {
        "chunks": [
            {"role": "user", "text": ASKED, "createTime": TIME},
            {"role": "model", "text": "Hm.", "isThought": True},
            {"role": "model", "parts": [{"text": "Try the "}, {"text": "lake."}]},
        ]
    },
}


def telegram_message(number, name, text, user, **more):
    time = {"date": "2026-03-01T21:00:00", "date_unixtime": str(NOON + number - 1)}
    return {"id": number, "type": "message", **time, "from": name, "from_id": f"user{user}", "text": text} | more


TELEGRAM = {
    "name": "Bob",
    "type": "personal_chat",
    "id": 7,
    "messages": [
        {"id": 0, "type": "service", "date": "2026-03-01T20:00:00", "actor": "Bob", "action": "phone_call", "text": ""},
        telegram_message(1, "Ann", ["I live in ", {"type": "bold", "text": "Zürich"}, " 🏔"], 1),
        telegram_message(2, "Bob", ANSWERED, 2),
    ],
}
TELEGRAM_BOT = {"id": 9, "type": "bot_chat", "messages": [telegram_message(3, "Weather", "Sunny.", 9)]}
ALL_OF_TELEGRAM = {
    "about": "",
    "chats": {"about": "", "list": [{"id": 8, "type": "saved_messages", "messages": []}, TELEGRAM_BOT, TELEGRAM]},
}
MESSENGER = {
    "participants": [{"name": "Ann"}, {"name": "Bob"}],
    "messages": [
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 9, "content": "Audio call ended"},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 8, "content": "Bob’s poll has multiple updates."},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 7, "content": "Cy ist dabei.", "users": [{"name": "Cy"}]},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 6, "content": "b.kim sent an attachment.", "share": {}},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 5, "content": "Bob hat etwas geteilt.", "share": {}},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 4, "content": "Bob shared a story."},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 3, "content": "Bob sent an attachment."},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 2, "photos": [{"uri": "a.jpg"}]},
        {"sender_name": "Bob", "timestamp_ms": NOON * 1000 + 1, "content": ANSWERED},
        {"sender_name": "Ann", "timestamp_ms": NOON * 1000, "content": ASKED.encode().decode("latin-1")},
    ],
    "thread_path": "inbox/bob_1",
}
ENCRYPTED_MESSENGER = {
    "participants": ["Ann", "Bob"],
    "threadName": "Bob_1",
    "messages": [
        {"senderName": "Ann", "timestamp": NOON * 1000, "text": ASKED, "type": "text", "isUnsent": False},
        {"senderName": "Bob", "timestamp": NOON * 1000 + 1, "text": ANSWERED, "type": "text", "isUnsent": False},
    ],
}
WHATSAPP = (
    "\ufeff[01.03.26, 11:59:00] Bob: \u200eNachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt.\r\n"
    f"[01.03.26, 12:00:00] Ann: {ASKED} \u200e<Diese Nachricht wurde bearbeitet.>\r\n"
    "\u200e[01.03.26, 12:00:30] Ann: \u200eBild weggelassen\r\n"
    f"[14.03.26, 12:01:00] ~\u202fBob: {ANSWERED}\r\n"
)


def discord_message(number, name, text, user, **more):
    author = {"id": str(user), "name": f"{name.lower()}_{user}", "nickname": name, "isBot": name == "Whilom"}
    return {"id": str(number), "type": "Default", "timestamp": TIME, "content": text, "author": author} | more


def discord_channel(number, name, *messages, type="GuildTextChat", parent=("1", "Text channels"), server="9"):
    channel = {"id": str(number), "type": type, "categoryId": parent[0], "category": parent[1], "name": name}
    return {
        "guild": {"id": server, "name": "Acme"},
        "channel": channel,
        "messages": messages,
        "messageCount": len(messages),
    }


DISCORD = discord_channel(
    20,
    "general",
    discord_message(100, "Bob", "Joined the server.", 2, type="GuildMemberJoin"),
    discord_message(101, "Ann", ASKED, 1),
    discord_message(102, "Bob", ANSWERED, 2, type="Reply"),
    discord_message(103, "Whilom", "Saved.", 3),
)
DISCORD_CSV = (
    "AuthorID,Author,Date,Content,Attachments,Reactions\r\n"
    '"2","Bob","2026-03-01T20:00:00.0000000+09:00","Joined the server.","",""\r\n'
    f'"1","Ann#0018","2026-03-01T21:00:00.7300000+09:00","{ASKED}","",""\r\n'
    f'"2","Bob","2026-03-01T21:01:00.0000000+09:00","{ANSWERED}","","👍 (1)"\r\n'
)
OLD_DISCORD_CSV = (
    f'Author;Date;Content;Attachments;\n"Ann#0018";"01-Mar-26 12:00 PM";"{ASKED}";"";\n'
    f'"Bob";"01-Mar-26 12:01 PM";"{ANSWERED}";"";\n'
)


DISCORD_PACKAGE = {
    "README.txt": "About this package",
    "Account/user.json": '{"id": "1", "username": "ann"}',
    "Messages/c20/channel.json": '{"id": "20", "type": "DM"}',
    "Messages/c20/messages.json": json.dumps(
        [{"ID": 101, "Timestamp": "2026-03-01 12:00:00", "Contents": ASKED, "Attachments": ""}]
    ),
}
OLD_DISCORD_PACKAGE = {
    "messages/20/messages.csv": f"ID,Timestamp,Contents,Attachments\n101,2026-03-01 12:00:00.123000+00:00,{ASKED},\n"
}


def slack_message(second, user, text, **more):
    return {"type": "message", "user": user, "ts": f"{NOON + second}.000100", "text": text} | more


def slack_export(**files):
    """The files of a workspace with Ann, Bob and #general. Each keyword adds a list, or one day of a channel."""
    users = [
        {"id": f"U{number}", "team_id": "T1", "name": name.lower(), "profile": {"display_name": "", "real_name": name}}
        for number, name in enumerate(("Ann", "Bob"), 1)
    ]
    files = {"users": users, "channels": [{"id": "C1", "name": "general", "members": ["U1", "U2"]}]} | files
    lists = ("users", "channels", "groups", "dms", "mpims")
    return {
        f"{name}.json" if name in lists else f"{name}/2026-03-01.json": json.dumps(items)
        for name, items in files.items()
    }


SLACK = slack_export(
    general=[
        slack_message(-9, "U2", "<@U2> has joined the channel", subtype="channel_join"),
        slack_message(0, "U1", ASKED),
        slack_message(1, "U2", ANSWERED, thread_ts=f"{NOON}.000100"),
        slack_message(2, "U9", "Saved.", bot_id="B1"),
    ]
)
MEM0 = {
    "results": [
        {"id": "1", "memory": "Lives in Zürich", "user_id": "ann-1", "created_at": TIME, "updated_at": None},
        {"id": "2", "memory": "Lives in Lima", "user_id": "bob-2", "created_at": TIME},
    ]
}

CHATS = {
    "claude": json.dumps(CLAUDE),
    "claude, zipped": zipped({"users.json": '[{"uuid": "u"}]', "conversations.json": json.dumps(CLAUDE)}),
    "gemini": json.dumps(GEMINI),
    "gemini, in Japanese": zipped(
        {
            "Takeout/マイ アクティビティ/Gemini アプリ/マイアクティビティ.json": json.dumps(GEMINI).replace(
                "Prompted", "送信したメッセージ:"
            )
        }
    ),
    "gemini, spoken": json.dumps(GEMINI[-2:]).replace("Prompted", "Live Prompt"),
    "gemini, in Korean": json.dumps(GEMINI_IN_KOREAN),
    "gemini, in French": json.dumps(GEMINI_IN_FRENCH),
    "gemini, in Workspace": zipped({"Conversation History/conversation_1.txt": json.dumps(GEMINI_IN_WORKSPACE)}),
    "aistudio": json.dumps(AI_STUDIO),
    "aistudio, zipped": zipped({"Google AI Studio/Gemini 2.5 and my move": json.dumps(AI_STUDIO)}),
    "whatsapp": WHATSAPP,
    "whatsapp, zipped": zipped(
        {"_chat.txt": WHATSAPP, "__MACOSX/._chat.txt": "\0", "a.zip": zipped({}), "list.txt": "Milk"}
    ),
    "telegram": json.dumps(TELEGRAM, indent=1),
    "telegram, all chats": zipped({"Export/result.json": json.dumps(ALL_OF_TELEGRAM), "Export/photos/1.jpg": "\0"}),
    "messenger": json.dumps(MESSENGER),
    "messenger, zipped": zipped({"inbox/bob_1/message_1.json": json.dumps(MESSENGER), "ads.json": '{"ads": []}'}),
    "messenger, encrypted": json.dumps(ENCRYPTED_MESSENGER),
    "discord": json.dumps(DISCORD, indent=2).encode("utf-16"),
    "discord-csv": DISCORD_CSV,
    "discord-csv, with a further column": DISCORD_CSV.replace("Reactions", "Reactions,Mentions"),
    "discord-csv, old and zipped": zipped({"Acme - general [20].csv": OLD_DISCORD_CSV}),
    "slack": zipped(SLACK),
}
"""By their format, and how they differ from its usual file."""
