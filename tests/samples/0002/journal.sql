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
INSERT INTO "accounts" VALUES(1,'terminal:ann','gfa3f1e0e5a7b1720107b74fb23048d82','Ann','Asia/Seoul','',35,'5d3e7a4d00c649c3b31d86e414e8e143','473a7c34295c42c5a201d3693bb9fc73','1b076e042829408e8f9d12def1f2ef4a',1,0,1);
INSERT INTO "accounts" VALUES(2,'test:bob','g5ce7f9e2757c76dccfccfc54c4b7cb1b','Bob','','',1,'3fa92e728eb44fe39c3839a5728b27d3','a1dc064de95a4d72bc3bbd1a1b0504ad','19e6d47d0aaf42e69542ecba496a1b61',0,0,1);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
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
INSERT INTO "conversations" VALUES('test:acme:general:9000001',1,'2026-12-31 08:32:03.771508');
INSERT INTO "conversations" VALUES('test:dm:ann:',1,'2026-12-31 08:32:47.813963');
INSERT INTO "conversations" VALUES('test:acme:general:9000007',2,NULL);
CREATE TABLE "endings" (
	fact_id INTEGER NOT NULL, 
	by_fact_id INTEGER NOT NULL, 
	message_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	undone BOOLEAN NOT NULL, 
	reason TEXT DEFAULT 'changed' NOT NULL, 
	CONSTRAINT pk_endings PRIMARY KEY (fact_id, by_fact_id, message_id), 
	CONSTRAINT fk_endings_by_fact_id FOREIGN KEY(by_fact_id) REFERENCES facts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_endings_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE, 
	CONSTRAINT fk_endings_fact_id FOREIGN KEY(fact_id) REFERENCES facts (id) ON DELETE CASCADE
);
INSERT INTO "endings" VALUES(1,2,3,'2025-03-01 12:00:00.000000',0,'changed');
INSERT INTO "endings" VALUES(3,3,7,'2025-03-01 12:00:00.000000',0,'wrong');
INSERT INTO "endings" VALUES(10,10,20,'2025-03-04 12:00:00.000000',0,'cancelled');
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
INSERT INTO "entities" VALUES('ba76501b-2267-5bfa-9064-fea62e3b5e72',1,'User','["Entity", "Person"]','{}',30);
INSERT INTO "entities" VALUES('d585de66-f47b-458d-9afd-b84fc835571d',1,'Seoul','["Entity", "Place"]','{}',3);
INSERT INTO "entities" VALUES('ee4c5c4d-5da2-4019-9000-a9c54fbbcb80',1,'Busan','["Entity", "Place"]','{}',6);
INSERT INTO "entities" VALUES('df638ecc-a2b0-47d7-839b-1653c7842bd9',1,'Acne','["Entity", "Organisation"]','{}',9);
INSERT INTO "entities" VALUES('d011ee64-a67f-40be-a649-ed2ba6bda4bd',1,'tea','["Entity"]','{}',9);
INSERT INTO "entities" VALUES('94ed9ccc-58c7-433d-94f0-150d0c1628b5',1,'Acme','["Entity", "Organisation"]','{}',12);
INSERT INTO "entities" VALUES('215b17f7-94c7-4034-816f-7dfd5799173e',1,'nurse','["Entity"]','{}',21);
INSERT INTO "entities" VALUES('22f6f12b-7144-4718-902e-ea58b0c73a60',1,'Rome','["Entity"]','{}',24);
INSERT INTO "entities" VALUES('e1df2c99-b358-43ad-8bd8-5a904df535d6',1,'answer in metric','["Entity"]','{}',27);
INSERT INTO "entities" VALUES('b8e1e983-67fe-4e30-ad3a-17cc910cb9d1',1,'use emoji','["Entity"]','{}',30);
CREATE TABLE extraction_sources (
	message_id INTEGER NOT NULL, 
	source_id INTEGER NOT NULL, 
	CONSTRAINT pk_extraction_sources PRIMARY KEY (message_id, source_id), 
	CONSTRAINT fk_extraction_sources_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE, 
	CONSTRAINT fk_extraction_sources_source_id FOREIGN KEY(source_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "extraction_sources" VALUES(5,3);
INSERT INTO "extraction_sources" VALUES(12,5);
INSERT INTO "extraction_sources" VALUES(14,12);
INSERT INTO "extraction_sources" VALUES(16,14);
INSERT INTO "extraction_sources" VALUES(18,16);
INSERT INTO "extraction_sources" VALUES(20,18);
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
INSERT INTO "fact_sources" VALUES(7,12);
INSERT INTO "fact_sources" VALUES(8,14);
INSERT INTO "fact_sources" VALUES(9,16);
INSERT INTO "fact_sources" VALUES(10,18);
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
	revision INTEGER NOT NULL, kind TEXT DEFAULT 'state' NOT NULL, core BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT fk_facts_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_facts_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE, 
	CONSTRAINT fk_facts_object FOREIGN KEY(object) REFERENCES entities (uuid), 
	CONSTRAINT fk_facts_subject FOREIGN KEY(subject) REFERENCES entities (uuid), 
	CONSTRAINT uq_facts_uuid UNIQUE (uuid)
);
INSERT INTO "facts" VALUES(1,'4b55f839-7058-41c1-a11e-78cc4cc2ffd2',1,1,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','d585de66-f47b-458d-9afd-b84fc835571d','User lives in Seoul','{}','2024-01-10 12:00:00.000000',NULL,'2026-12-31 08:32:06.363444',6,'state',1);
INSERT INTO "facts" VALUES(2,'c92d04f7-4939-4f9d-a3c1-b1c7b0754d68',1,3,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','ee4c5c4d-5da2-4019-9000-a9c54fbbcb80','User lives in Busan','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 08:32:11.088676',6,'state',1);
INSERT INTO "facts" VALUES(3,'799be811-0d08-40c7-a082-38079d0bf3a1',1,5,'ba76501b-2267-5bfa-9064-fea62e3b5e72','WORKS_AT','df638ecc-a2b0-47d7-839b-1653c7842bd9','User works at Acne','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 08:32:14.935129',11,'state',1);
INSERT INTO "facts" VALUES(4,'393bb112-add5-4499-ab0c-9555e1762bc4',1,8,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','d011ee64-a67f-40be-a649-ed2ba6bda4bd','User likes tea','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 08:32:14.935227',14,'state',0);
INSERT INTO "facts" VALUES(5,'def561eb-bcf6-442e-8def-4598fbd0aec6',1,7,'ba76501b-2267-5bfa-9064-fea62e3b5e72','WORKS_AT','94ed9ccc-58c7-433d-94f0-150d0c1628b5','User works at Acme','{}','2025-03-02 12:00:00.000000',NULL,'2026-12-31 08:32:18.249553',12,'state',1);
INSERT INTO "facts" VALUES(7,'8c742d64-e293-4836-9f1d-15648bc20be1',1,12,'ba76501b-2267-5bfa-9064-fea62e3b5e72','IS_A','215b17f7-94c7-4034-816f-7dfd5799173e','User is a nurse','{}','2025-03-03 12:00:00.000000',NULL,'2026-12-31 08:32:32.864927',21,'state',1);
INSERT INTO "facts" VALUES(8,'2bf0a77a-0601-43c2-9618-c25d76cd0955',1,14,'ba76501b-2267-5bfa-9064-fea62e3b5e72','ATTENDS','22f6f12b-7144-4718-902e-ea58b0c73a60','User flies to Rome on 2025-03-04','{}','2025-03-03 12:00:00.000000','2025-03-04 15:00:00.000000','2026-12-31 08:32:35.653689',24,'plan',0);
INSERT INTO "facts" VALUES(9,'eff27850-07e1-4950-a72c-0529c51d59cf',1,16,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','e1df2c99-b358-43ad-8bd8-5a904df535d6','User wants the assistant to always answer in metric','{}','2025-03-03 12:00:00.000000',NULL,'2026-12-31 08:32:38.848875',27,'instruction',0);
INSERT INTO "facts" VALUES(10,'f3f20b19-0a01-4f21-bca0-bc1ad75e1cb5',1,18,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','b8e1e983-67fe-4e30-ad3a-17cc910cb9d1','User wants the assistant to always use emoji','{}','2025-03-03 12:00:00.000000',NULL,'2026-12-31 08:32:41.159540',33,'instruction',0);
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
INSERT INTO "jobs" VALUES(29,'learn','1',1,22,'{"messages": [22]}',0,0,0,'2026-12-31 08:32:48.035795',NULL,'2026-12-31 08:32:54.035799',0,NULL);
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
INSERT INTO "messages" VALUES(2,1,1,NULL,'test:acme:general:9000001','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:03.757424','UTC','',NULL,1,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(3,1,2,NULL,'test:dm:ann:','said','test:9000002',NULL,NULL,'','I moved to Busan','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,6,0,0,NULL);
INSERT INTO "messages" VALUES(4,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:09.134027','UTC','',NULL,3,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(5,1,2,NULL,'test:dm:ann:','said','test:9000003',NULL,NULL,'','I like tea and I work at Acne','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,4,0,1,9,0,1,7);
INSERT INTO "messages" VALUES(6,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:13.469437','UTC','',NULL,5,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(7,1,2,NULL,'test:dm:ann:','note','test:9000004',NULL,NULL,'','I work at Acme','2025-03-02 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,12,0,0,NULL);
INSERT INTO "messages" VALUES(8,1,3,2,'test:dm:ann:','note',NULL,NULL,NULL,'','Ann likes tea','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,14,0,1,NULL);
INSERT INTO "messages" VALUES(9,2,1,NULL,'test:acme:general:9000007','room_note','test:9000007',NULL,NULL,'','점심은 정오에','2025-03-03 12:00:00.000000','UTC','',NULL,NULL,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(12,1,2,NULL,'test:dm:ann:','said','test:9000010',NULL,NULL,'','I''m a nurse','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,6,0,1,21,0,0,NULL);
INSERT INTO "messages" VALUES(13,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:31.286997','Asia/Seoul','',NULL,12,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(14,1,2,NULL,'test:dm:ann:','said','test:9000011',NULL,NULL,'','I fly to Rome tomorrow','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,13,0,1,24,0,0,NULL);
INSERT INTO "messages" VALUES(15,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:34.440651','Asia/Seoul','',NULL,14,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(16,1,2,NULL,'test:dm:ann:','said','test:9000012',NULL,NULL,'','Always answer in metric','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,15,0,1,27,0,0,NULL);
INSERT INTO "messages" VALUES(17,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:37.721916','Asia/Seoul','',NULL,16,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(18,1,2,NULL,'test:dm:ann:','said','test:9000013',NULL,NULL,'','Always use emoji','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,17,0,1,30,0,0,NULL);
INSERT INTO "messages" VALUES(19,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:40.509805','Asia/Seoul','',NULL,18,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(20,1,2,NULL,'test:dm:ann:','said','test:9000014',NULL,NULL,'','Stop using emoji','2025-03-04 12:00:00.000000','Asia/Seoul','',NULL,NULL,19,0,1,33,0,0,NULL);
INSERT INTO "messages" VALUES(21,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:43.232734','Asia/Seoul','',NULL,20,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(22,1,2,NULL,'test:dm:ann:','said','test:9000015',NULL,NULL,'','I have a cat','2025-03-05 12:00:00.000000','Asia/Seoul','',NULL,NULL,21,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(23,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 08:32:47.774865','Asia/Seoul','',NULL,22,NULL,0,0,NULL,0,0,NULL);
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
INSERT INTO "prompt_sources" VALUES(4,3);
INSERT INTO "prompt_sources" VALUES(6,1);
INSERT INTO "prompt_sources" VALUES(6,3);
INSERT INTO "prompt_sources" VALUES(6,4);
INSERT INTO "prompt_sources" VALUES(6,5);
INSERT INTO "prompt_sources" VALUES(8,5);
INSERT INTO "prompt_sources" VALUES(13,1);
INSERT INTO "prompt_sources" VALUES(13,3);
INSERT INTO "prompt_sources" VALUES(13,4);
INSERT INTO "prompt_sources" VALUES(13,5);
INSERT INTO "prompt_sources" VALUES(13,6);
INSERT INTO "prompt_sources" VALUES(13,7);
INSERT INTO "prompt_sources" VALUES(13,8);
INSERT INTO "prompt_sources" VALUES(13,12);
INSERT INTO "prompt_sources" VALUES(15,1);
INSERT INTO "prompt_sources" VALUES(15,3);
INSERT INTO "prompt_sources" VALUES(15,4);
INSERT INTO "prompt_sources" VALUES(15,5);
INSERT INTO "prompt_sources" VALUES(15,6);
INSERT INTO "prompt_sources" VALUES(15,7);
INSERT INTO "prompt_sources" VALUES(15,8);
INSERT INTO "prompt_sources" VALUES(15,12);
INSERT INTO "prompt_sources" VALUES(15,13);
INSERT INTO "prompt_sources" VALUES(15,14);
INSERT INTO "prompt_sources" VALUES(17,1);
INSERT INTO "prompt_sources" VALUES(17,3);
INSERT INTO "prompt_sources" VALUES(17,4);
INSERT INTO "prompt_sources" VALUES(17,5);
INSERT INTO "prompt_sources" VALUES(17,6);
INSERT INTO "prompt_sources" VALUES(17,7);
INSERT INTO "prompt_sources" VALUES(17,8);
INSERT INTO "prompt_sources" VALUES(17,12);
INSERT INTO "prompt_sources" VALUES(17,13);
INSERT INTO "prompt_sources" VALUES(17,14);
INSERT INTO "prompt_sources" VALUES(17,15);
INSERT INTO "prompt_sources" VALUES(17,16);
INSERT INTO "prompt_sources" VALUES(19,1);
INSERT INTO "prompt_sources" VALUES(19,3);
INSERT INTO "prompt_sources" VALUES(19,4);
INSERT INTO "prompt_sources" VALUES(19,5);
INSERT INTO "prompt_sources" VALUES(19,6);
INSERT INTO "prompt_sources" VALUES(19,7);
INSERT INTO "prompt_sources" VALUES(19,8);
INSERT INTO "prompt_sources" VALUES(19,12);
INSERT INTO "prompt_sources" VALUES(19,13);
INSERT INTO "prompt_sources" VALUES(19,14);
INSERT INTO "prompt_sources" VALUES(19,15);
INSERT INTO "prompt_sources" VALUES(19,16);
INSERT INTO "prompt_sources" VALUES(19,17);
INSERT INTO "prompt_sources" VALUES(19,18);
INSERT INTO "prompt_sources" VALUES(21,1);
INSERT INTO "prompt_sources" VALUES(21,3);
INSERT INTO "prompt_sources" VALUES(21,4);
INSERT INTO "prompt_sources" VALUES(21,5);
INSERT INTO "prompt_sources" VALUES(21,6);
INSERT INTO "prompt_sources" VALUES(21,7);
INSERT INTO "prompt_sources" VALUES(21,8);
INSERT INTO "prompt_sources" VALUES(21,12);
INSERT INTO "prompt_sources" VALUES(21,13);
INSERT INTO "prompt_sources" VALUES(21,14);
INSERT INTO "prompt_sources" VALUES(21,15);
INSERT INTO "prompt_sources" VALUES(21,16);
INSERT INTO "prompt_sources" VALUES(21,17);
INSERT INTO "prompt_sources" VALUES(21,18);
INSERT INTO "prompt_sources" VALUES(21,19);
INSERT INTO "prompt_sources" VALUES(21,20);
INSERT INTO "prompt_sources" VALUES(23,1);
INSERT INTO "prompt_sources" VALUES(23,3);
INSERT INTO "prompt_sources" VALUES(23,4);
INSERT INTO "prompt_sources" VALUES(23,5);
INSERT INTO "prompt_sources" VALUES(23,6);
INSERT INTO "prompt_sources" VALUES(23,7);
INSERT INTO "prompt_sources" VALUES(23,8);
INSERT INTO "prompt_sources" VALUES(23,12);
INSERT INTO "prompt_sources" VALUES(23,13);
INSERT INTO "prompt_sources" VALUES(23,14);
INSERT INTO "prompt_sources" VALUES(23,15);
INSERT INTO "prompt_sources" VALUES(23,16);
INSERT INTO "prompt_sources" VALUES(23,17);
INSERT INTO "prompt_sources" VALUES(23,18);
INSERT INTO "prompt_sources" VALUES(23,19);
INSERT INTO "prompt_sources" VALUES(23,20);
INSERT INTO "prompt_sources" VALUES(23,21);
INSERT INTO "prompt_sources" VALUES(23,22);
CREATE TABLE rates (
	account_id INTEGER NOT NULL, 
	full_at DOUBLE NOT NULL, 
	CONSTRAINT pk_rates PRIMARY KEY (account_id)
);
INSERT INTO "rates" VALUES(0,1.79870596705434083939e+09);
INSERT INTO "rates" VALUES(1,1.79870596795471310615e+09);
INSERT INTO "rates" VALUES(2,1.79870594192184805873e+09);
CREATE TABLE receipts (
	platform_id TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	edited_at DATETIME, 
	CONSTRAINT pk_receipts PRIMARY KEY (platform_id)
);
INSERT INTO "receipts" VALUES('test:9000001','2026-12-31 08:32:02.546968',NULL);
INSERT INTO "receipts" VALUES('test:9000002','2026-12-31 08:32:08.486551',NULL);
INSERT INTO "receipts" VALUES('test:9000003','2026-12-31 08:32:12.841152',NULL);
INSERT INTO "receipts" VALUES('test:9000004','2026-12-31 08:32:16.091218',NULL);
INSERT INTO "receipts" VALUES('test:9000005','2026-12-31 08:32:19.542794',NULL);
INSERT INTO "receipts" VALUES('test:9000006','2026-12-31 08:32:20.372934',NULL);
INSERT INTO "receipts" VALUES('test:9000007','2026-12-31 08:32:20.914342',NULL);
INSERT INTO "receipts" VALUES('test:erased','2026-12-31 08:32:21.733021',NULL);
INSERT INTO "receipts" VALUES('test:9000009','2026-12-31 08:32:25.995350',NULL);
INSERT INTO "receipts" VALUES('test:9000010','2026-12-31 08:32:30.222264',NULL);
INSERT INTO "receipts" VALUES('test:9000011','2026-12-31 08:32:33.703929',NULL);
INSERT INTO "receipts" VALUES('test:9000012','2026-12-31 08:32:36.936574',NULL);
INSERT INTO "receipts" VALUES('test:9000013','2026-12-31 08:32:39.845167',NULL);
INSERT INTO "receipts" VALUES('test:9000014','2026-12-31 08:32:42.103477',NULL);
INSERT INTO "receipts" VALUES('test:9000015','2026-12-31 08:32:46.859073',NULL);
CREATE TABLE removals (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	account_id INTEGER NOT NULL, 
	old_generation TEXT NOT NULL, 
	new_generation TEXT NOT NULL, 
	removed JSON NOT NULL, 
	CONSTRAINT fk_removals_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "removals" VALUES(1,1,'6a8c83e421a746f594cd8034f0a31f5f','5d3e7a4d00c649c3b31d86e414e8e143','{"messages": [10, 11], "unlearned": [], "facts": ["ffcc3eb9-60bb-4172-aea5-2acb4578a27b"], "entities": ["e61bebdb-c8b9-4f2d-9397-51cbb03543dd"]}');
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
INSERT INTO "sent_parts" VALUES('test:9000011:reply',15);
INSERT INTO "sent_parts" VALUES('test:9000012:reply',17);
INSERT INTO "sent_parts" VALUES('test:9000013:reply',19);
INSERT INTO "sent_parts" VALUES('test:9000014:reply',21);
INSERT INTO "sent_parts" VALUES('test:9000015:reply',23);
CREATE TABLE spending (
	day DATE NOT NULL, 
	account_id INTEGER NOT NULL, 
	answers BIGINT NOT NULL, 
	learning BIGINT NOT NULL, 
	CONSTRAINT pk_spending PRIMARY KEY (day, account_id)
);
INSERT INTO "spending" VALUES('2026-12-31',1,8103,9617);
INSERT INTO "spending" VALUES('2026-12-31',0,8103,9617);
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
CREATE INDEX ix_fact_sources_message_id ON fact_sources (message_id);
CREATE INDEX ix_removals_account_id ON removals (account_id);
CREATE INDEX ix_endings_message_id ON endings (message_id);
CREATE INDEX ix_endings_by_fact_id ON endings (by_fact_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('accounts',2);
INSERT INTO "sqlite_sequence" VALUES('audiences',3);
INSERT INTO "sqlite_sequence" VALUES('messages',23);
INSERT INTO "sqlite_sequence" VALUES('jobs',30);
INSERT INTO "sqlite_sequence" VALUES('facts',10);
INSERT INTO "sqlite_sequence" VALUES('removals',1);
COMMIT;
