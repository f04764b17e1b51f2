BEGIN TRANSACTION;
CREATE TABLE accounts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	"key" TEXT NOT NULL,
	group_id TEXT NOT NULL,
	name TEXT NOT NULL,
	zone TEXT NOT NULL,
	locale TEXT NOT NULL,
	revision INTEGER NOT NULL,
	generation TEXT NOT NULL,
	origin TEXT NOT NULL,
	person TEXT NOT NULL,
	zone_chosen BOOLEAN NOT NULL,
	paused BOOLEAN NOT NULL,
	introduced BOOLEAN NOT NULL,
	CONSTRAINT uq_accounts_group_id UNIQUE (group_id),
	CONSTRAINT uq_accounts_key UNIQUE ("key")
);
INSERT INTO "accounts" VALUES(1,'terminal:ann','gfa3f1e0e5a7b1720107b74fb23048d82','Ann','Asia/Seoul','',20,'7aa14d6c9e074474b6f03dd80b3080e9','a5e8ab2217d44ce0bad19ce5034f374f','ba9ed63de76e433f8c96b593d0b1fbba',1,0,1);
INSERT INTO "accounts" VALUES(2,'test:bob','g5ce7f9e2757c76dccfccfc54c4b7cb1b','Bob','','',1,'3a5483a71a964a42bd0c0d5f348af20a','57b33c388de64446b55ec17adce8a404','a94fdf9c06814988b0c6fe69777e038e',0,0,1);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audiences (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	room TEXT NOT NULL,
	space TEXT NOT NULL,
	kind TEXT NOT NULL
);
INSERT INTO "audiences" VALUES(1,'test:acme:general','test:acme','open');
INSERT INTO "audiences" VALUES(2,'test:dm:ann','test:acme','dm');
INSERT INTO "audiences" VALUES(3,'test:acme:*','test:acme','open');
CREATE TABLE confirmations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	account_id INTEGER NOT NULL,
	command TEXT NOT NULL,
	targets JSON NOT NULL,
	audience_id INTEGER,
	expires_at DATETIME NOT NULL,
	CONSTRAINT fk_confirmations_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE,
	CONSTRAINT fk_confirmations_audience_id FOREIGN KEY(audience_id) REFERENCES audiences (id),
	CONSTRAINT uq_confirmations_account_id UNIQUE (account_id)
);
CREATE TABLE conversations (
	"key" TEXT NOT NULL,
	sole_asker_id INTEGER,
	active_at DATETIME,
	CONSTRAINT pk_conversations PRIMARY KEY ("key"),
	CONSTRAINT fk_conversations_sole_asker_id FOREIGN KEY(sole_asker_id) REFERENCES accounts (id) ON DELETE SET NULL
);
INSERT INTO "conversations" VALUES('test:acme:general:9000001',1,'2026-12-25 10:19:34.706514');
INSERT INTO "conversations" VALUES('test:dm:ann:',1,'2026-12-25 10:19:39.863497');
INSERT INTO "conversations" VALUES('test:acme:general:9000007',2,NULL);
CREATE TABLE endings (
	fact_id INTEGER NOT NULL,
	by_fact_id INTEGER NOT NULL,
	message_id INTEGER NOT NULL,
	at DATETIME NOT NULL,
	undone BOOLEAN NOT NULL,
	CONSTRAINT pk_endings PRIMARY KEY (fact_id, by_fact_id),
	CONSTRAINT fk_endings_by_fact_id FOREIGN KEY(by_fact_id) REFERENCES facts (id) ON DELETE CASCADE,
	CONSTRAINT fk_endings_fact_id FOREIGN KEY(fact_id) REFERENCES facts (id) ON DELETE CASCADE,
	CONSTRAINT fk_endings_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "endings" VALUES(1,2,3,'2025-03-01 12:00:00.000000',0);
INSERT INTO "endings" VALUES(3,3,7,'2025-03-01 12:00:00.000000',0);
CREATE TABLE entities (
	uuid TEXT NOT NULL,
	account_id INTEGER NOT NULL,
	name TEXT NOT NULL,
	labels JSON NOT NULL,
	attributes JSON NOT NULL,
	revision INTEGER NOT NULL,
	CONSTRAINT pk_entities PRIMARY KEY (uuid),
	CONSTRAINT fk_entities_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "entities" VALUES('ba76501b-2267-5bfa-9064-fea62e3b5e72',1,'User','["Entity", "Person"]','{}',17);
INSERT INTO "entities" VALUES('1fbbcbac-685b-4c8e-92ee-740a70bd0ede',1,'Seoul','["Entity", "Place"]','{}',3);
INSERT INTO "entities" VALUES('3909f83f-40e4-48ad-8678-a81e56739426',1,'Busan','["Entity", "Place"]','{}',6);
INSERT INTO "entities" VALUES('4af40c34-a1ae-478f-8ad4-f8374fe85937',1,'Acne','["Entity"]','{}',9);
INSERT INTO "entities" VALUES('155469fb-597a-4582-9035-ae108d92b113',1,'tea','["Entity"]','{}',9);
INSERT INTO "entities" VALUES('48b6a5e0-ecbb-46c2-bc60-73eacaabc85a',1,'Acme','["Entity"]','{}',12);
CREATE TABLE extraction_sources (
	message_id INTEGER NOT NULL,
	source_id INTEGER NOT NULL,
	CONSTRAINT pk_extraction_sources PRIMARY KEY (message_id, source_id),
	CONSTRAINT fk_extraction_sources_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE,
	CONSTRAINT fk_extraction_sources_source_id FOREIGN KEY(source_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "extraction_sources" VALUES(5,3);
CREATE TABLE fact_sources (
	fact_id INTEGER NOT NULL,
	message_id INTEGER NOT NULL,
	CONSTRAINT pk_fact_sources PRIMARY KEY (fact_id, message_id),
	CONSTRAINT fk_fact_sources_fact_id FOREIGN KEY(fact_id) REFERENCES facts (id) ON DELETE CASCADE,
	CONSTRAINT fk_fact_sources_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "fact_sources" VALUES(1,1);
INSERT INTO "fact_sources" VALUES(2,3);
INSERT INTO "fact_sources" VALUES(3,5);
INSERT INTO "fact_sources" VALUES(4,5);
INSERT INTO "fact_sources" VALUES(5,7);
INSERT INTO "fact_sources" VALUES(4,8);
CREATE TABLE fact_vectors (
	id INTEGER NOT NULL,
	model TEXT NOT NULL,
	vector BLOB NOT NULL,
	CONSTRAINT pk_fact_vectors PRIMARY KEY (id, model),
	CONSTRAINT fk_fact_vectors_id FOREIGN KEY(id) REFERENCES facts (id) ON DELETE CASCADE
);
CREATE TABLE facts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid TEXT NOT NULL,
	account_id INTEGER NOT NULL,
	message_id INTEGER NOT NULL,
	subject TEXT NOT NULL,
	relation TEXT NOT NULL,
	object TEXT NOT NULL,
	text TEXT NOT NULL,
	attributes JSON NOT NULL,
	valid_at DATETIME NOT NULL,
	until DATETIME,
	learned_at DATETIME NOT NULL,
	revision INTEGER NOT NULL,
	CONSTRAINT fk_facts_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE,
	CONSTRAINT fk_facts_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE,
	CONSTRAINT fk_facts_object FOREIGN KEY(object) REFERENCES entities (uuid),
	CONSTRAINT fk_facts_subject FOREIGN KEY(subject) REFERENCES entities (uuid),
	CONSTRAINT uq_facts_uuid UNIQUE (uuid)
);
INSERT INTO "facts" VALUES(1,'fd22207d-3f8b-4a29-8ff9-bddeafd564c0',1,1,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','1fbbcbac-685b-4c8e-92ee-740a70bd0ede','User lives in Seoul','{}','2024-01-10 12:00:00.000000',NULL,'2026-12-25 10:19:35.210325',6);
INSERT INTO "facts" VALUES(2,'0ccf545b-a08e-4ad8-83d8-89d1f8190974',1,3,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','3909f83f-40e4-48ad-8678-a81e56739426','User lives in Busan','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-25 10:19:36.307236',6);
INSERT INTO "facts" VALUES(3,'a6fa4ffb-5ed4-49b6-b1d0-1390be057ab0',1,5,'ba76501b-2267-5bfa-9064-fea62e3b5e72','WORKS_AT','4af40c34-a1ae-478f-8ad4-f8374fe85937','User works at Acne','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-25 10:19:36.998168',11);
INSERT INTO "facts" VALUES(4,'852f9666-55cd-4d57-ba8a-f9bd3a734c11',1,8,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','155469fb-597a-4582-9035-ae108d92b113','User likes tea','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-25 10:19:36.998209',14);
INSERT INTO "facts" VALUES(5,'77a14cf0-af5c-451a-9837-10d0f20bcd5e',1,7,'ba76501b-2267-5bfa-9064-fea62e3b5e72','WORKS_AT','48b6a5e0-ecbb-46c2-bc60-73eacaabc85a','User works at Acme','{}','2025-03-02 12:00:00.000000',NULL,'2026-12-25 10:19:37.341017',12);
CREATE TABLE imports (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	account_id INTEGER NOT NULL,
	format TEXT NOT NULL,
	imported_at DATETIME NOT NULL,
	CONSTRAINT fk_imports_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
CREATE TABLE jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	queue TEXT NOT NULL,
	lane TEXT NOT NULL,
	account_id INTEGER NOT NULL,
	message_id INTEGER,
	payload JSON NOT NULL,
	parts_sent INTEGER NOT NULL,
	attempts INTEGER NOT NULL,
	claims INTEGER NOT NULL,
	due_at DATETIME NOT NULL,
	worker TEXT,
	leased_until DATETIME,
	set_aside BOOLEAN NOT NULL,
	failure TEXT,
	CONSTRAINT fk_jobs_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "jobs" VALUES(18,'learn','1',1,12,'{"messages": [12]}',0,0,0,'2026-12-25 10:19:39.878146',NULL,'2026-12-25 10:19:45.574539',0,NULL);
CREATE TABLE kept (
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	CONSTRAINT pk_kept PRIMARY KEY ("key")
);
CREATE TABLE link_codes (
	account_id INTEGER NOT NULL,
	digest TEXT NOT NULL,
	expires_at DATETIME NOT NULL,
	CONSTRAINT pk_link_codes PRIMARY KEY (account_id),
	CONSTRAINT fk_link_codes_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE,
	CONSTRAINT uq_link_codes_digest UNIQUE (digest)
);
CREATE TABLE link_failures (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	account_id INTEGER NOT NULL,
	at DATETIME NOT NULL,
	CONSTRAINT fk_link_failures_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
CREATE TABLE message_vectors (
	id INTEGER NOT NULL,
	model TEXT NOT NULL,
	vector BLOB NOT NULL,
	CONSTRAINT pk_message_vectors PRIMARY KEY (id, model),
	CONSTRAINT fk_message_vectors_id FOREIGN KEY(id) REFERENCES messages (id) ON DELETE CASCADE
);
CREATE TABLE messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	account_id INTEGER NOT NULL,
	audience_id INTEGER NOT NULL,
	said_to_id INTEGER,
	conversation TEXT NOT NULL,
	kind TEXT NOT NULL,
	platform_id TEXT,
	import_id INTEGER,
	source_id TEXT,
	speaker TEXT NOT NULL,
	text TEXT NOT NULL,
	said_at DATETIME NOT NULL,
	zone TEXT NOT NULL,
	link TEXT NOT NULL,
	attachments JSON,
	answers_id INTEGER,
	follows_id INTEGER,
	borrowed BOOLEAN NOT NULL,
	"indexed" BOOLEAN NOT NULL,
	learned INTEGER,
	fleeting BOOLEAN NOT NULL,
	settled BOOLEAN NOT NULL,
	corrected_by_id INTEGER,
	CONSTRAINT fk_messages_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE,
	CONSTRAINT fk_messages_answers_id FOREIGN KEY(answers_id) REFERENCES messages (id) ON DELETE CASCADE,
	CONSTRAINT fk_messages_audience_id FOREIGN KEY(audience_id) REFERENCES audiences (id),
	CONSTRAINT fk_messages_corrected_by_id FOREIGN KEY(corrected_by_id) REFERENCES messages (id) ON DELETE SET NULL,
	CONSTRAINT fk_messages_follows_id FOREIGN KEY(follows_id) REFERENCES messages (id) ON DELETE SET NULL,
	CONSTRAINT fk_messages_import_id FOREIGN KEY(import_id) REFERENCES imports (id) ON DELETE CASCADE,
	CONSTRAINT fk_messages_said_to_id FOREIGN KEY(said_to_id) REFERENCES audiences (id),
	CONSTRAINT uq_messages_answers_id UNIQUE (answers_id),
	CONSTRAINT uq_messages_platform_id UNIQUE (platform_id)
);
INSERT INTO "messages" VALUES(1,1,1,NULL,'test:acme:general:9000001','said','test:9000001',NULL,NULL,'','I live in Seoul','2024-01-10 12:00:00.000000','UTC','https://chat.example/1',NULL,NULL,NULL,0,1,3,0,0,NULL);
INSERT INTO "messages" VALUES(2,1,1,NULL,'test:acme:general:9000001','reply',NULL,NULL,NULL,'','Noted.','2026-12-25 10:19:34.689527','UTC','',NULL,1,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(3,1,2,NULL,'test:dm:ann:','said','test:9000002',NULL,NULL,'','I moved to Busan','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,6,0,0,NULL);
INSERT INTO "messages" VALUES(4,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-25 10:19:35.886482','UTC','',NULL,3,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(5,1,2,NULL,'test:dm:ann:','said','test:9000003',NULL,NULL,'','I like tea and I work at Acne','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,4,0,1,9,0,1,7);
INSERT INTO "messages" VALUES(6,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-25 10:19:36.822057','UTC','',NULL,5,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(7,1,2,NULL,'test:dm:ann:','note','test:9000004',NULL,NULL,'','I work at Acme','2025-03-02 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,12,0,0,NULL);
INSERT INTO "messages" VALUES(8,1,3,2,'test:dm:ann:','note',NULL,NULL,NULL,'','Ann likes tea','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,14,0,1,NULL);
INSERT INTO "messages" VALUES(9,2,1,NULL,'test:acme:general:9000007','room_note','test:9000007',NULL,NULL,'','점심은 정오에','2025-03-03 12:00:00.000000','UTC','',NULL,NULL,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(12,1,2,NULL,'test:dm:ann:','said','test:9000010',NULL,NULL,'','I have a cat','2025-03-05 12:00:00.000000','Asia/Seoul','',NULL,NULL,6,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(13,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-25 10:19:39.840833','Asia/Seoul','',NULL,12,NULL,0,0,NULL,0,0,NULL);
CREATE TABLE overheard (
	message_id INTEGER NOT NULL,
	platform_id TEXT NOT NULL,
	read_at DATETIME,
	CONSTRAINT pk_overheard PRIMARY KEY (message_id, platform_id),
	CONSTRAINT fk_overheard_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
CREATE TABLE prompt_sources (
	message_id INTEGER NOT NULL,
	source_id INTEGER NOT NULL,
	CONSTRAINT pk_prompt_sources PRIMARY KEY (message_id, source_id),
	CONSTRAINT fk_prompt_sources_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE,
	CONSTRAINT fk_prompt_sources_source_id FOREIGN KEY(source_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "prompt_sources" VALUES(2,1);
INSERT INTO "prompt_sources" VALUES(4,1);
INSERT INTO "prompt_sources" VALUES(4,2);
INSERT INTO "prompt_sources" VALUES(4,3);
INSERT INTO "prompt_sources" VALUES(6,1);
INSERT INTO "prompt_sources" VALUES(6,2);
INSERT INTO "prompt_sources" VALUES(6,3);
INSERT INTO "prompt_sources" VALUES(6,4);
INSERT INTO "prompt_sources" VALUES(6,5);
INSERT INTO "prompt_sources" VALUES(8,5);
INSERT INTO "prompt_sources" VALUES(13,1);
INSERT INTO "prompt_sources" VALUES(13,2);
INSERT INTO "prompt_sources" VALUES(13,3);
INSERT INTO "prompt_sources" VALUES(13,4);
INSERT INTO "prompt_sources" VALUES(13,5);
INSERT INTO "prompt_sources" VALUES(13,6);
INSERT INTO "prompt_sources" VALUES(13,7);
INSERT INTO "prompt_sources" VALUES(13,8);
INSERT INTO "prompt_sources" VALUES(13,12);
CREATE TABLE rates (
	account_id INTEGER NOT NULL,
	full_at DOUBLE NOT NULL,
	CONSTRAINT pk_rates PRIMARY KEY (account_id)
);
INSERT INTO "rates" VALUES(0,1.79819397962855291369e+09);
INSERT INTO "rates" VALUES(1,1.79819398057678294178e+09);
CREATE TABLE receipts (
	platform_id TEXT NOT NULL,
	received_at DATETIME NOT NULL,
	edited_at DATETIME,
	CONSTRAINT pk_receipts PRIMARY KEY (platform_id)
);
INSERT INTO "receipts" VALUES('test:9000001','2026-12-25 10:19:34.371394',NULL);
INSERT INTO "receipts" VALUES('test:9000002','2026-12-25 10:19:35.706392',NULL);
INSERT INTO "receipts" VALUES('test:9000003','2026-12-25 10:19:36.622817',NULL);
INSERT INTO "receipts" VALUES('test:9000004','2026-12-25 10:19:37.158340',NULL);
INSERT INTO "receipts" VALUES('test:9000005','2026-12-25 10:19:37.597874',NULL);
INSERT INTO "receipts" VALUES('test:9000006','2026-12-25 10:19:37.710961',NULL);
INSERT INTO "receipts" VALUES('test:9000007','2026-12-25 10:19:37.823451',NULL);
INSERT INTO "receipts" VALUES('test:erased','2026-12-25 10:19:37.934154',NULL);
INSERT INTO "receipts" VALUES('test:9000009','2026-12-25 10:19:38.415603',NULL);
INSERT INTO "receipts" VALUES('test:9000010','2026-12-25 10:19:39.533768',NULL);
CREATE TABLE sent_parts (
	platform_id TEXT NOT NULL,
	message_id INTEGER NOT NULL,
	CONSTRAINT pk_sent_parts PRIMARY KEY (platform_id),
	CONSTRAINT fk_sent_parts_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "sent_parts" VALUES('test:9000001:reply',2);
INSERT INTO "sent_parts" VALUES('test:9000002:reply',4);
INSERT INTO "sent_parts" VALUES('test:9000003:reply',6);
INSERT INTO "sent_parts" VALUES('test:9000010:reply',13);
CREATE TABLE spending (
	day DATE NOT NULL,
	account_id INTEGER NOT NULL,
	answers BIGINT NOT NULL,
	learning BIGINT NOT NULL,
	CONSTRAINT pk_spending PRIMARY KEY (day, account_id)
);
INSERT INTO "spending" VALUES('2026-12-25',1,4250,16851);
INSERT INTO "spending" VALUES('2026-12-25',0,4250,16851);
CREATE TABLE stalls (
	id INTEGER NOT NULL,
	since DATETIME NOT NULL,
	set_aside INTEGER NOT NULL,
	told BOOLEAN NOT NULL,
	CONSTRAINT pk_stalls PRIMARY KEY (id)
);
CREATE INDEX ix_accounts_person ON accounts (person);
CREATE INDEX ix_audiences_room ON audiences (room);
CREATE INDEX ix_conversations_active_at ON conversations (active_at);
CREATE INDEX ix_conversations_sole_asker_id ON conversations (sole_asker_id);
CREATE INDEX ix_entities_account_id_revision ON entities (account_id, revision);
CREATE INDEX ix_imports_account_id ON imports (account_id);
CREATE INDEX ix_link_failures_account_id ON link_failures (account_id);
CREATE INDEX ix_messages_account_id_id ON messages (account_id, id);
CREATE INDEX ix_messages_account_id_learned ON messages (account_id, learned);
CREATE INDEX ix_messages_audience_id_kind ON messages (audience_id, kind);
CREATE INDEX ix_messages_corrected_by_id ON messages (corrected_by_id);
CREATE INDEX ix_messages_fleeting ON messages (fleeting);
CREATE INDEX ix_messages_follows_id ON messages (follows_id);
CREATE INDEX ix_messages_import_id ON messages (import_id);
CREATE INDEX ix_extraction_sources_source_id ON extraction_sources (source_id);
CREATE INDEX ix_facts_account_id_revision ON facts (account_id, revision);
CREATE INDEX ix_facts_message_id ON facts (message_id);
CREATE INDEX ix_facts_object ON facts (object);
CREATE INDEX ix_facts_subject ON facts (subject);
CREATE INDEX ix_jobs_account_id ON jobs (account_id);
CREATE INDEX ix_jobs_message_id ON jobs (message_id);
CREATE INDEX ix_jobs_queue_set_aside_lane_id ON jobs (queue, set_aside, lane, id);
CREATE INDEX ix_jobs_worker ON jobs (worker);
CREATE INDEX ix_overheard_platform_id ON overheard (platform_id);
CREATE INDEX ix_prompt_sources_source_id ON prompt_sources (source_id);
CREATE INDEX ix_sent_parts_message_id ON sent_parts (message_id);
CREATE INDEX ix_endings_by_fact_id ON endings (by_fact_id);
CREATE INDEX ix_endings_message_id ON endings (message_id);
CREATE INDEX ix_fact_sources_message_id ON fact_sources (message_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('accounts',2);
INSERT INTO "sqlite_sequence" VALUES('audiences',3);
INSERT INTO "sqlite_sequence" VALUES('messages',13);
INSERT INTO "sqlite_sequence" VALUES('jobs',19);
INSERT INTO "sqlite_sequence" VALUES('facts',6);
COMMIT;
