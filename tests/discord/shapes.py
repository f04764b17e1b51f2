"""Parts of messages, in the JSON that Discord sends."""

ALERT = {
    "type": "rich",
    "author": {"name": "Alertmanager", "url": "https://alerts.example.test"},
    "title": "Disk almost full",
    "url": "https://alerts.example.test/7",
    "description": "97% used since <t:1767225600:R>",
    "color": 15158332,
    "fields": [
        {"name": "Host", "value": "db-3", "inline": True},
        {"name": "\u200b", "value": "Free 2 GB", "inline": False},
    ],
    "image": {"url": "https://charts.example.test/disk.png", "width": 800, "height": 400},
    "thumbnail": {"url": "https://alerts.example.test/logo.png"},
    "footer": {"text": "Grafana v11"},
    "timestamp": "2026-01-01T09:30:00+09:00",
}
PREVIEW = {
    "type": "article",
    "url": "https://news.example.test/move",
    "provider": {"name": "The Gazette"},
    "title": "Why we moved",
    "description": "I live in Zennor.",
}
POLL = {
    "question": {"text": "Where shall we eat?"},
    "answers": [
        {"answer_id": 1, "poll_media": {"text": "Ramen", "emoji": {"id": None, "name": "🍜"}}},
        {"answer_id": 2, "poll_media": {"text": "Tacos", "emoji": {"id": "7", "name": "taco"}}},
    ],
    "expiry": "2026-01-02T12:00:00+00:00",
    "allow_multiselect": True,
    "layout_type": 1,
    "results": {"is_finalized": False, "answer_counts": [{"id": 1, "count": 4, "me_voted": False}]},
}
LAYOUT = {
    "type": 17,
    "id": 1,
    "components": [
        {
            "type": 9,
            "components": [{"type": 10, "content": "## Deploy 812 failed"}, {"type": 10, "content": "Step: migrate"}],
            "accessory": {"type": 11, "media": {"url": "https://ci.example.test/x.png"}, "description": "A red cross"},
        },
        {"type": 14, "divider": True, "spacing": 1},
        {"type": 12, "items": [{"media": {"url": "https://ci.example.test/graph.png"}, "description": "Error rate"}]},
        {
            "type": 1,
            "components": [
                {"type": 2, "style": 5, "label": "Logs", "url": "https://ci.example.test/812"},
                {"type": 2, "style": 4, "label": "Roll back", "emoji": {"name": "⏪"}, "custom_id": "hidden-id"},
            ],
        },
        {
            "type": 1,
            "components": [
                {
                    "type": 3,
                    "custom_id": "target",
                    "placeholder": "Environment",
                    "options": [
                        {"label": "Staging", "value": "s", "default": True},
                        {"label": "Production", "value": "p", "description": "needs approval"},
                    ],
                }
            ],
        },
    ],
}
