"""Fills an SQLite journal with up to millions of messages in a few statements of SQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

from core.domain.accounts import user_node_uuid

EXCHANGES_PER_PERSON = 50
SOURCES_PER_REPLY = 27
EXCHANGES_PER_FACT = 5

# Exchange n is the message 2n - 1 and its reply 2n. `place` counts the exchanges of one person.
_FILL = """
PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA secure_delete=ON; PRAGMA cache_size=-500000;
BEGIN;
CREATE TEMP TABLE exchanges AS
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {exchanges})
    SELECT n, iif(n <= {first}, 1, 2 + (n - {first} - 1) / {each}) AS who,
        iif(n <= {first}, n - 1, (n - {first} - 1) % {each}) AS place,
        datetime('now', (n - {exchanges} - 86400) || ' seconds') || '.000000' AS at, 'Item' || n || 'x' AS thing
    FROM numbers;
INSERT INTO accounts (id, key, group_id, name, zone, locale, revision, generation, origin, person, zone_chosen, paused,
        introduced)
    SELECT who, 'test:p' || who, 'g' || who, 'P' || who, 'UTC', 'en', 1, 'first', 'o' || who, 'p' || who, 0, 0, 1
    FROM exchanges WHERE place = 0;
INSERT INTO audiences (id, room, space, kind) SELECT id, 'test:dm:p' || id, 'test:acme', 'dm' FROM accounts;
INSERT INTO messages (id, account_id, audience_id, conversation, kind, platform_id, speaker, text, said_at, zone, link,
        answers_id, borrowed, indexed, fleeting, settled)
    SELECT 2 * n - said, who, who, 'test:dm:p' || who || ':' || place / 20, iif(said, 'said', 'reply'),
        iif(said, 'old:' || n, NULL), '',
        iif(said, 'By the way, I keep the ' || thing || ' in the cupboard by the door, where it stays dry.',
            replace(hex(zeroblob(30)), '00', 'I see. ')),
        at, 'UTC', '', iif(said, NULL, 2 * n - 1), 0, said, 0, 0
    FROM exchanges CROSS JOIN (SELECT 1 AS said UNION ALL SELECT 0);
-- As in a real journal, learning makes rows grow, so that SQLite moves them and leaves copies to scrub.
UPDATE messages SET learned = 1, link = 'https://chat.example/' || id WHERE kind = 'said';
INSERT INTO receipts (platform_id, received_at) SELECT 'old:' || n, at FROM exchanges;
INSERT INTO prompt_sources
    WITH RECURSIVE steps(back) AS (SELECT 0 UNION ALL SELECT back + 1 FROM steps WHERE back < {sources} - 2)
    SELECT 2 * n, 2 * (n - back) - 1 FROM exchanges CROSS JOIN steps WHERE back <= place;
INSERT INTO prompt_sources SELECT 2 * n, 2 * n - 2 FROM exchanges WHERE place > 0;
INSERT INTO entities (uuid, account_id, name, labels, attributes, revision)
    SELECT user_node(group_id), id, 'User', '["Entity"]', '{{}}', 1 FROM accounts
    UNION ALL SELECT 'e' || n, who, thing, '["Entity"]', '{{}}', 1 FROM exchanges WHERE n % {per_fact} = 0;
INSERT INTO facts (id, uuid, account_id, message_id, subject, relation, object, text, attributes, valid_at, learned_at,
        revision)
    SELECT n, 'f' || n, who, 2 * n - 1, user_node('g' || who), 'OWNS', 'e' || n, 'User keeps the ' || thing, '{{}}',
        at, at, 1
    FROM exchanges WHERE n % {per_fact} = 0;
INSERT INTO fact_sources (fact_id, message_id) SELECT id, message_id FROM facts;
COMMIT;
"""


def fill(path: Path, messages: int, first_persons_messages: int, model: str, vector: bytes) -> None:
    """Store the messages of p1, p2 and so on. Half are replies, and every message and fact has the same vector."""
    sizes = {"exchanges": messages // 2, "first": first_persons_messages // 2, "each": EXCHANGES_PER_PERSON}
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.create_function("user_node", 1, user_node_uuid)
        db.executescript(_FILL.format(**sizes, sources=SOURCES_PER_REPLY, per_fact=EXCHANGES_PER_FACT))
        db.execute("INSERT INTO message_vectors SELECT id, ?, ? FROM messages WHERE indexed", [model, vector])
        db.execute("INSERT INTO fact_vectors SELECT id, ?, ? FROM facts", [model, vector])
