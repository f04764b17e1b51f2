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
INSERT INTO "accounts" VALUES(1,'terminal:ann','gfa3f1e0e5a7b1720107b74fb23048d82','Ann','Asia/Seoul','',36,'5a01f820b9894bfeb9b85b5916a916a7','1c202e9901ac4f0eb2962953ddc004fc','17dfe412546246a3aed5d0ddcd2f8b0b',1,0,1);
INSERT INTO "accounts" VALUES(2,'test:bob','g5ce7f9e2757c76dccfccfc54c4b7cb1b','Bob','','',1,'98c7f3ef44794c33aa82ae24b99b9381','ff06141e6e5b4d8db0cc0111e3636fcf','a8e029a8036b44b19d66b140b4809af3',0,0,1);
INSERT INTO "accounts" VALUES(3,'test:mod','gc6e86422b051709c369b3517fde896e3','Mod','','',0,'414e266beb2543a799ce3513b9d07772','3bc5320ac17d404a82c87439de4c5546','d3452001f4b54e5e8bf6dccb64e43499',0,0,1);
INSERT INTO "accounts" VALUES(4,'room:test:acme:staff','gb4d1b22f9a528a76625331cafb594ae6','staff','','',22,'a7fe9d1c6b55403e968cd2c7e5b19b26','76df17d41593423f84d687e6b8f714b7','85f556f86bb14b6abd69fa4db4583b38',0,0,0);
INSERT INTO "accounts" VALUES(5,'test:cy','g820664c4a7f5835f2c66fcf5e6fb59d2','','','',0,'733299991e774528ac2e2bde25802360','1e2b864c8278447892931b5b5e636e3c','669de2e9f7464caebb810fdcbeb4764f',0,0,0);
INSERT INTO "accounts" VALUES(6,'test:dee','g97b7b83db93914ff79f37762a94d5fe3','Dee','','',0,'a6f35550164c4728b957b5787be653a1','3244fb4fc6284bfb8c94d645792b0827','46a95cf2c1cc4e10af06c48e34949b78',0,0,1);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE audiences (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	room TEXT NOT NULL, 
	space TEXT NOT NULL, 
	kind TEXT NOT NULL
);
INSERT INTO "audiences" VALUES(1,'test:acme:general','test:acme','open');
INSERT INTO "audiences" VALUES(2,'test:dm:ann','test:acme','dm');
INSERT INTO "audiences" VALUES(3,'test:acme:*','test:acme','open');
INSERT INTO "audiences" VALUES(4,'test:acme:staff','test:acme','closed');
INSERT INTO "audiences" VALUES(5,'test:dm:dee','test:acme','dm');
CREATE TABLE channels (
	account_id INTEGER NOT NULL, 
	room TEXT NOT NULL, 
	space TEXT NOT NULL, 
	audience_id INTEGER NOT NULL, 
	is_assumed BOOLEAN NOT NULL, 
	listening_since DATETIME, 
	outlet TEXT NOT NULL, 
	instructions_id INTEGER, 
	notes_need_moderator BOOLEAN NOT NULL, 
	learning_credit INTEGER NOT NULL, 
	CONSTRAINT pk_channels PRIMARY KEY (account_id), 
	CONSTRAINT fk_channels_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_channels_audience_id FOREIGN KEY(audience_id) REFERENCES audiences (id), 
	CONSTRAINT fk_channels_instructions_id FOREIGN KEY(instructions_id) REFERENCES messages (id) ON DELETE SET NULL, 
	CONSTRAINT uq_channels_room UNIQUE (room)
);
INSERT INTO "channels" VALUES(4,'test:acme:staff','test:acme',4,0,'2026-12-31 11:37:20.380172','test',42,0,0);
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
INSERT INTO "conversations" VALUES('test:acme:general:9000001',1,'2026-12-31 11:37:14.513242');
INSERT INTO "conversations" VALUES('test:dm:ann:',1,'2026-12-31 11:37:23.737187');
INSERT INTO "conversations" VALUES('test:acme:general:9000007',2,NULL);
INSERT INTO "conversations" VALUES('test:acme:staff:9000015',3,NULL);
INSERT INTO "conversations" VALUES('test:acme:staff:9000016',3,NULL);
INSERT INTO "conversations" VALUES('test:dm:dee:',6,NULL);
CREATE TABLE "endings" (
	fact_id INTEGER NOT NULL, 
	by_fact_id INTEGER NOT NULL, 
	message_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	undone BOOLEAN NOT NULL, 
	reason TEXT DEFAULT 'changed' NOT NULL, 
	CONSTRAINT pk_endings PRIMARY KEY (fact_id, by_fact_id, message_id), 
	CONSTRAINT fk_endings_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE, 
	CONSTRAINT fk_endings_fact_id FOREIGN KEY(fact_id) REFERENCES facts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_endings_by_fact_id FOREIGN KEY(by_fact_id) REFERENCES facts (id) ON DELETE CASCADE
);
INSERT INTO "endings" VALUES(1,2,3,'2025-03-01 12:00:00.000000',0,'changed');
INSERT INTO "endings" VALUES(3,3,7,'2025-03-01 12:00:00.000000',0,'wrong');
INSERT INTO "endings" VALUES(10,10,20,'2025-03-04 12:00:00.000000',0,'cancelled');
INSERT INTO "endings" VALUES(11,12,23,'2025-03-02 12:00:00.000000',0,'changed');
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
INSERT INTO "entities" VALUES('7da50101-62db-4ec1-ae27-fb7e4455b658',1,'Seoul','["Entity", "Place"]','{}',3);
INSERT INTO "entities" VALUES('b0231d38-cfde-492f-a45f-7b451bcb4699',1,'Busan','["Entity", "Place"]','{}',6);
INSERT INTO "entities" VALUES('0ef83b7d-f8da-4763-a0be-45489466f8bb',1,'Acne','["Entity", "Organisation"]','{}',9);
INSERT INTO "entities" VALUES('792c2ed0-9416-40df-b055-1cc2cbba81e0',1,'tea','["Entity"]','{}',9);
INSERT INTO "entities" VALUES('de0d3851-6785-4c30-85f4-d386b3358bcb',1,'Acme','["Entity", "Organisation"]','{}',12);
INSERT INTO "entities" VALUES('d4981c74-aaf3-4fdc-9931-d0e5c3c8db1d',1,'nurse','["Entity"]','{}',21);
INSERT INTO "entities" VALUES('263d23da-01b0-4a77-b76a-3dce7d3b5226',1,'Rome','["Entity"]','{}',24);
INSERT INTO "entities" VALUES('de5a954c-37d7-44d2-8d55-6a19b02d5c33',1,'answer in metric','["Entity"]','{}',27);
INSERT INTO "entities" VALUES('6d72789b-16f3-4241-aef0-c816aca92bd4',1,'use emoji','["Entity"]','{}',30);
INSERT INTO "entities" VALUES('4aca22e4-d90d-4872-a746-f70875c49ab9',4,'vendor','["Entity"]','{}',21);
INSERT INTO "entities" VALUES('23997f75-b4bf-4652-ab7c-9879f19d8b92',4,'Globex','["Entity"]','{}',21);
INSERT INTO "entities" VALUES('7738c2fa-4063-495a-b8a5-ba03353c13b3',4,'Initech','["Entity"]','{}',21);
CREATE TABLE exclusions (
	account_id INTEGER NOT NULL, 
	space TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	CONSTRAINT pk_exclusions PRIMARY KEY (account_id, space, reason), 
	CONSTRAINT fk_exclusions_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "exclusions" VALUES(6,'test:acme','optout');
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
INSERT INTO "fact_sources" VALUES(4,5);
INSERT INTO "fact_sources" VALUES(3,5);
INSERT INTO "fact_sources" VALUES(5,7);
INSERT INTO "fact_sources" VALUES(4,8);
INSERT INTO "fact_sources" VALUES(7,12);
INSERT INTO "fact_sources" VALUES(8,14);
INSERT INTO "fact_sources" VALUES(9,16);
INSERT INTO "fact_sources" VALUES(10,18);
INSERT INTO "fact_sources" VALUES(11,22);
INSERT INTO "fact_sources" VALUES(12,23);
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
INSERT INTO "facts" VALUES(1,'15ac0c6d-555c-40e5-80cc-e3ec1a9f7f77',1,1,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','7da50101-62db-4ec1-ae27-fb7e4455b658','User lives in Seoul','{}','2024-01-10 12:00:00.000000',NULL,'2026-12-31 11:37:14.642987',6,'state',1);
INSERT INTO "facts" VALUES(2,'b4ddbd76-08b7-4423-a089-05d567e64fb5',1,3,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','b0231d38-cfde-492f-a45f-7b451bcb4699','User lives in Busan','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 11:37:15.227128',6,'state',1);
INSERT INTO "facts" VALUES(3,'978d0a01-0a26-4df2-b21c-be0db143ff43',1,5,'ba76501b-2267-5bfa-9064-fea62e3b5e72','WORKS_AT','0ef83b7d-f8da-4763-a0be-45489466f8bb','User works at Acne','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 11:37:15.635188',11,'state',1);
INSERT INTO "facts" VALUES(4,'0649fe57-08b3-4261-bc52-04ca911cc19c',1,8,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','792c2ed0-9416-40df-b055-1cc2cbba81e0','User likes tea','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 11:37:15.635435',14,'state',0);
INSERT INTO "facts" VALUES(5,'8dd96dd5-f2ed-476b-83ba-bc1297eb4a8c',1,7,'ba76501b-2267-5bfa-9064-fea62e3b5e72','WORKS_AT','de0d3851-6785-4c30-85f4-d386b3358bcb','User works at Acme','{}','2025-03-02 12:00:00.000000',NULL,'2026-12-31 11:37:16.212180',12,'state',1);
INSERT INTO "facts" VALUES(7,'2a99b4e7-7dc1-411e-bd3f-974f758674c5',1,12,'ba76501b-2267-5bfa-9064-fea62e3b5e72','IS_A','d4981c74-aaf3-4fdc-9931-d0e5c3c8db1d','User is a nurse','{}','2025-03-03 12:00:00.000000',NULL,'2026-12-31 11:37:18.832891',21,'state',1);
INSERT INTO "facts" VALUES(8,'7b495dbe-7dc0-4e3c-b0e5-7e5addf464ad',1,14,'ba76501b-2267-5bfa-9064-fea62e3b5e72','ATTENDS','263d23da-01b0-4a77-b76a-3dce7d3b5226','User flies to Rome on 2025-03-04','{}','2025-03-03 12:00:00.000000','2025-03-04 15:00:00.000000','2026-12-31 11:37:19.181997',24,'plan',0);
INSERT INTO "facts" VALUES(9,'376ead32-6a48-4274-a1bc-1bcbe5290643',1,16,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','de5a954c-37d7-44d2-8d55-6a19b02d5c33','User wants the assistant to always answer in metric','{}','2025-03-03 12:00:00.000000',NULL,'2026-12-31 11:37:19.533571',27,'instruction',0);
INSERT INTO "facts" VALUES(10,'e335b9d5-57f5-4bdb-815f-12fb9e6a6d4a',1,18,'ba76501b-2267-5bfa-9064-fea62e3b5e72','PREFERS','6d72789b-16f3-4241-aef0-c816aca92bd4','User wants the assistant to always use emoji','{}','2025-03-03 12:00:00.000000',NULL,'2026-12-31 11:37:19.873739',33,'instruction',0);
INSERT INTO "facts" VALUES(11,'f16ac4b5-d246-4231-8853-df9b778a78e9',4,22,'4aca22e4-d90d-4872-a746-f70875c49ab9','DECIDED','23997f75-b4bf-4652-ab7c-9879f19d8b92','The vendor is Globex','{}','2025-03-01 12:00:00.000000',NULL,'2026-12-31 11:37:21.367752',21,'state',0);
INSERT INTO "facts" VALUES(12,'863df5ed-0c9b-4db5-bb2f-84927e07737c',4,23,'4aca22e4-d90d-4872-a746-f70875c49ab9','DECIDED','7738c2fa-4063-495a-b8a5-ba03353c13b3','The vendor is Initech','{}','2025-03-02 12:00:00.000000',NULL,'2026-12-31 11:37:21.367972',21,'state',0);
CREATE TABLE imports (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	account_id INTEGER NOT NULL, 
	format TEXT NOT NULL, 
	imported_at DATETIME NOT NULL, 
	CONSTRAINT fk_imports_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
CREATE TABLE index_blocks (
	segment_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_index_blocks PRIMARY KEY (segment_id, number), 
	CONSTRAINT fk_index_blocks_segment_id FOREIGN KEY(segment_id) REFERENCES index_segments (id) ON DELETE CASCADE
);
CREATE TABLE index_segments (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	account_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	audience_id INTEGER NOT NULL, 
	after_id INTEGER NOT NULL, 
	last_id INTEGER NOT NULL, 
	entries INTEGER NOT NULL, 
	passages INTEGER NOT NULL, 
	term_blocks INTEGER NOT NULL, 
	version TEXT NOT NULL, 
	model TEXT NOT NULL, 
	is_embedded BOOLEAN NOT NULL, 
	CONSTRAINT fk_index_segments_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_index_segments_audience_id FOREIGN KEY(audience_id) REFERENCES audiences (id)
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
INSERT INTO "jobs" VALUES(36,'learn','1',1,43,'{"messages": [43]}',0,0,0,'2026-12-31 11:37:23.798860',NULL,'2026-12-31 11:37:29.798863',0,NULL);
INSERT INTO "jobs" VALUES(39,'remind','reminder 45',1,45,'{"schedule": {"at": "2031-05-01T00:00:00Z", "zone": "Asia/Seoul"}, "destinations": {"room": {"outlet": "test", "address": {}}, "private": {"outlet": "test", "address": {}}}, "changed_at": "2026-12-31T11:37:23.830357Z"}',0,0,0,'2031-05-01 00:00:00.004397',NULL,'2026-12-31 11:37:30.741845',0,NULL);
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
	corrected_by_id INTEGER, author_id INTEGER, 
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
INSERT INTO "messages" VALUES(1,1,1,NULL,'test:acme:general:9000001','said','test:9000001',NULL,NULL,'','I live in Seoul','2024-01-10 12:00:00.000000','UTC','https://chat.example/1',NULL,NULL,NULL,0,1,3,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(2,1,1,NULL,'test:acme:general:9000001','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:14.510836','UTC','',NULL,1,NULL,0,1,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(3,1,2,NULL,'test:dm:ann:','said','test:9000002',NULL,NULL,'','I moved to Busan','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,6,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(4,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:15.100219','UTC','',NULL,3,NULL,0,1,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(5,1,2,NULL,'test:dm:ann:','said','test:9000003',NULL,NULL,'','I like tea and I work at Acne','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,4,0,1,9,0,1,7,NULL);
INSERT INTO "messages" VALUES(6,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:15.522050','UTC','',NULL,5,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(7,1,2,NULL,'test:dm:ann:','note','test:9000004',NULL,NULL,'','I work at Acme','2025-03-02 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,12,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(8,1,3,2,'test:dm:ann:','note',NULL,NULL,NULL,'','Ann likes tea','2025-03-01 12:00:00.000000','UTC','',NULL,NULL,NULL,0,1,14,0,1,NULL,NULL);
INSERT INTO "messages" VALUES(9,2,1,NULL,'test:acme:general:9000007','room_note','test:9000007',NULL,NULL,'','점심은 정오에','2025-03-03 12:00:00.000000','UTC','',NULL,NULL,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(12,1,2,NULL,'test:dm:ann:','said','test:9000010',NULL,NULL,'','I''m a nurse','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,6,0,1,21,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(13,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:18.737973','Asia/Seoul','',NULL,12,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(14,1,2,NULL,'test:dm:ann:','said','test:9000011',NULL,NULL,'','I fly to Rome tomorrow','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,13,0,1,24,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(15,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:19.087209','Asia/Seoul','',NULL,14,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(16,1,2,NULL,'test:dm:ann:','said','test:9000012',NULL,NULL,'','Always answer in metric','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,15,0,1,27,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(17,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:19.439955','Asia/Seoul','',NULL,16,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(18,1,2,NULL,'test:dm:ann:','said','test:9000013',NULL,NULL,'','Always use emoji','2025-03-03 12:00:00.000000','Asia/Seoul','',NULL,NULL,17,0,1,30,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(19,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:19.777543','Asia/Seoul','',NULL,18,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(20,1,2,NULL,'test:dm:ann:','said','test:9000014',NULL,NULL,'','Stop using emoji','2025-03-04 12:00:00.000000','Asia/Seoul','',NULL,NULL,19,0,1,33,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(21,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:20.172098','Asia/Seoul','',NULL,20,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(22,4,4,NULL,'test:acme:staff','heard','test:p9000003',NULL,NULL,'Cy','We chose Globex as the vendor','2025-03-01 12:00:00.000000','UTC','https://chat.example/p9000003',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(23,4,4,NULL,'test:acme:staff','heard','test:p9000004',NULL,NULL,'Ann','We switch to Initech as the vendor','2025-03-02 12:00:00.000000','UTC','https://chat.example/p9000004',NULL,NULL,NULL,0,1,21,0,0,NULL,1);
INSERT INTO "messages" VALUES(24,4,4,NULL,'test:acme:staff','heard','test:p9000005',NULL,NULL,'Cy','Lunch 0','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000005',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(25,4,4,NULL,'test:acme:staff','heard','test:p9000006',NULL,NULL,'Cy','Lunch 1','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000006',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(26,4,4,NULL,'test:acme:staff','heard','test:p9000007',NULL,NULL,'Cy','Lunch 2','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000007',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(27,4,4,NULL,'test:acme:staff','heard','test:p9000008',NULL,NULL,'Cy','Lunch 3','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000008',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(28,4,4,NULL,'test:acme:staff','heard','test:p9000009',NULL,NULL,'Cy','Lunch 4','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000009',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(29,4,4,NULL,'test:acme:staff','heard','test:p9000010',NULL,NULL,'Cy','Lunch 5','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000010',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(30,4,4,NULL,'test:acme:staff','heard','test:p9000011',NULL,NULL,'Cy','Lunch 6','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000011',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(31,4,4,NULL,'test:acme:staff','heard','test:p9000012',NULL,NULL,'Cy','Lunch 7','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000012',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(32,4,4,NULL,'test:acme:staff','heard','test:p9000013',NULL,NULL,'Cy','Lunch 8','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000013',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(33,4,4,NULL,'test:acme:staff','heard','test:p9000014',NULL,NULL,'Cy','Lunch 9','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000014',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(34,4,4,NULL,'test:acme:staff','heard','test:p9000015',NULL,NULL,'Cy','Lunch 10','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000015',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(35,4,4,NULL,'test:acme:staff','heard','test:p9000016',NULL,NULL,'Cy','Lunch 11','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000016',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(36,4,4,NULL,'test:acme:staff','heard','test:p9000017',NULL,NULL,'Cy','Lunch 12','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000017',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(37,4,4,NULL,'test:acme:staff','heard','test:p9000018',NULL,NULL,'Cy','Lunch 13','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000018',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(38,4,4,NULL,'test:acme:staff','heard','test:p9000019',NULL,NULL,'Cy','Lunch 14','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000019',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(39,4,4,NULL,'test:acme:staff','heard','test:p9000020',NULL,NULL,'Cy','Lunch 15','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000020',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(40,4,4,NULL,'test:acme:staff','heard','test:p9000021',NULL,NULL,'Cy','Lunch 16','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000021',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(41,4,4,NULL,'test:acme:staff','heard','test:p9000022',NULL,NULL,'Cy','Lunch 17','2025-03-03 12:00:00.000000','UTC','https://chat.example/p9000022',NULL,NULL,NULL,0,1,21,0,0,NULL,5);
INSERT INTO "messages" VALUES(42,4,4,NULL,'instructions of test:acme:staff','note',NULL,NULL,NULL,'','Answer in Dutch','2026-12-31 11:37:21.667890','UTC','',NULL,NULL,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(43,1,2,NULL,'test:dm:ann:','said','test:9000018',NULL,NULL,'','I have a cat','2025-03-05 12:00:00.000000','Asia/Seoul','',NULL,NULL,21,0,1,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(44,1,2,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','Noted.','2026-12-31 11:37:23.728718','Asia/Seoul','',NULL,43,NULL,0,0,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(45,1,2,NULL,'test:dm:ann:','reminder','reminder 0 of test:9000019',NULL,NULL,'','renew the passport','2026-12-31 11:37:23.830357','Asia/Seoul','',NULL,NULL,NULL,0,0,NULL,0,0,NULL,NULL);
CREATE TABLE moderation_log (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	space TEXT NOT NULL, 
	room TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	action TEXT NOT NULL, 
	actor_id INTEGER NOT NULL, 
	target_id INTEGER, 
	CONSTRAINT fk_moderation_log_actor_id FOREIGN KEY(actor_id) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_moderation_log_target_id FOREIGN KEY(target_id) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "moderation_log" VALUES(1,'test:acme','test:acme:staff','2026-12-31 11:37:20.415982','on',3,NULL);
INSERT INTO "moderation_log" VALUES(2,'test:acme','test:acme:staff','2026-12-31 11:37:21.709588','instructions',3,NULL);
CREATE TABLE overheard (
	message_id INTEGER NOT NULL, 
	platform_id TEXT NOT NULL, 
	read_at DATETIME, 
	CONSTRAINT pk_overheard PRIMARY KEY (message_id, platform_id), 
	CONSTRAINT fk_overheard_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "overheard" VALUES(45,'test:9000019','2026-12-31 11:37:24.724673');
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
INSERT INTO "prompt_sources" VALUES(44,1);
INSERT INTO "prompt_sources" VALUES(44,3);
INSERT INTO "prompt_sources" VALUES(44,4);
INSERT INTO "prompt_sources" VALUES(44,5);
INSERT INTO "prompt_sources" VALUES(44,6);
INSERT INTO "prompt_sources" VALUES(44,7);
INSERT INTO "prompt_sources" VALUES(44,8);
INSERT INTO "prompt_sources" VALUES(44,12);
INSERT INTO "prompt_sources" VALUES(44,13);
INSERT INTO "prompt_sources" VALUES(44,14);
INSERT INTO "prompt_sources" VALUES(44,15);
INSERT INTO "prompt_sources" VALUES(44,16);
INSERT INTO "prompt_sources" VALUES(44,17);
INSERT INTO "prompt_sources" VALUES(44,18);
INSERT INTO "prompt_sources" VALUES(44,19);
INSERT INTO "prompt_sources" VALUES(44,20);
INSERT INTO "prompt_sources" VALUES(44,21);
INSERT INTO "prompt_sources" VALUES(44,43);
CREATE TABLE rates (
	account_id INTEGER NOT NULL, 
	full_at DOUBLE NOT NULL, 
	CONSTRAINT pk_rates PRIMARY KEY (account_id)
);
INSERT INTO "rates" VALUES(0,1.79871704388178086275e+09);
INSERT INTO "rates" VALUES(1,1.7987170483108870983e+09);
INSERT INTO "rates" VALUES(2,1.79871703784787106516e+09);
INSERT INTO "rates" VALUES(3,1.79871704267773389819e+09);
CREATE TABLE receipts (
	platform_id TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	edited_at DATETIME, 
	CONSTRAINT pk_receipts PRIMARY KEY (platform_id)
);
INSERT INTO "receipts" VALUES('test:9000001','2026-12-31 11:37:14.267405',NULL);
INSERT INTO "receipts" VALUES('test:9000002','2026-12-31 11:37:15.020844',NULL);
INSERT INTO "receipts" VALUES('test:9000003','2026-12-31 11:37:15.439886',NULL);
INSERT INTO "receipts" VALUES('test:9000004','2026-12-31 11:37:15.836879',NULL);
INSERT INTO "receipts" VALUES('test:9000005','2026-12-31 11:37:16.542757',NULL);
INSERT INTO "receipts" VALUES('test:9000006','2026-12-31 11:37:16.707861',NULL);
INSERT INTO "receipts" VALUES('test:9000007','2026-12-31 11:37:16.847001',NULL);
INSERT INTO "receipts" VALUES('test:erased','2026-12-31 11:37:17.024483',NULL);
INSERT INTO "receipts" VALUES('test:9000009','2026-12-31 11:37:17.400211',NULL);
INSERT INTO "receipts" VALUES('test:9000010','2026-12-31 11:37:18.609882',NULL);
INSERT INTO "receipts" VALUES('test:9000011','2026-12-31 11:37:18.988301',NULL);
INSERT INTO "receipts" VALUES('test:9000012','2026-12-31 11:37:19.346808',NULL);
INSERT INTO "receipts" VALUES('test:9000013','2026-12-31 11:37:19.673830',NULL);
INSERT INTO "receipts" VALUES('test:9000014','2026-12-31 11:37:20.039606',NULL);
INSERT INTO "receipts" VALUES('test:9000015','2026-12-31 11:37:20.380994',NULL);
INSERT INTO "receipts" VALUES('test:p9000003 overheard','2026-12-31 11:37:20.948583',NULL);
INSERT INTO "receipts" VALUES('test:p9000004 overheard','2026-12-31 11:37:20.972606',NULL);
INSERT INTO "receipts" VALUES('test:p9000005 overheard','2026-12-31 11:37:20.981999',NULL);
INSERT INTO "receipts" VALUES('test:p9000006 overheard','2026-12-31 11:37:20.995680',NULL);
INSERT INTO "receipts" VALUES('test:p9000007 overheard','2026-12-31 11:37:21.004845',NULL);
INSERT INTO "receipts" VALUES('test:p9000008 overheard','2026-12-31 11:37:21.015188',NULL);
INSERT INTO "receipts" VALUES('test:p9000009 overheard','2026-12-31 11:37:21.022861',NULL);
INSERT INTO "receipts" VALUES('test:p9000010 overheard','2026-12-31 11:37:21.032138',NULL);
INSERT INTO "receipts" VALUES('test:p9000011 overheard','2026-12-31 11:37:21.047671',NULL);
INSERT INTO "receipts" VALUES('test:p9000012 overheard','2026-12-31 11:37:21.055636',NULL);
INSERT INTO "receipts" VALUES('test:p9000013 overheard','2026-12-31 11:37:21.062861',NULL);
INSERT INTO "receipts" VALUES('test:p9000014 overheard','2026-12-31 11:37:21.070475',NULL);
INSERT INTO "receipts" VALUES('test:p9000015 overheard','2026-12-31 11:37:21.081299',NULL);
INSERT INTO "receipts" VALUES('test:p9000016 overheard','2026-12-31 11:37:21.092441',NULL);
INSERT INTO "receipts" VALUES('test:p9000017 overheard','2026-12-31 11:37:21.103470',NULL);
INSERT INTO "receipts" VALUES('test:p9000018 overheard','2026-12-31 11:37:21.115538',NULL);
INSERT INTO "receipts" VALUES('test:p9000019 overheard','2026-12-31 11:37:21.123534',NULL);
INSERT INTO "receipts" VALUES('test:p9000020 overheard','2026-12-31 11:37:21.131509',NULL);
INSERT INTO "receipts" VALUES('test:p9000021 overheard','2026-12-31 11:37:21.137685',NULL);
INSERT INTO "receipts" VALUES('test:p9000022 overheard','2026-12-31 11:37:21.149327',NULL);
INSERT INTO "receipts" VALUES('test:9000016','2026-12-31 11:37:21.677189',NULL);
INSERT INTO "receipts" VALUES('test:9000017','2026-12-31 11:37:21.772748',NULL);
INSERT INTO "receipts" VALUES('test:9000018','2026-12-31 11:37:23.419413',NULL);
INSERT INTO "receipts" VALUES('test:9000019','2026-12-31 11:37:23.831274',NULL);
CREATE TABLE removals (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	account_id INTEGER NOT NULL, 
	old_generation TEXT NOT NULL, 
	new_generation TEXT NOT NULL, 
	removed JSON NOT NULL, 
	CONSTRAINT fk_removals_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "removals" VALUES(1,1,'70f988b02a4c453286943085fb868323','5a01f820b9894bfeb9b85b5916a916a7','{"messages": [10, 11], "unlearned": [], "facts": ["8e0b6ba2-dee6-49e1-8c94-fde6b1c372e5"], "entities": ["3273b7d2-426d-4bd2-afe1-1defd631e3a1"]}');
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
INSERT INTO "sent_parts" VALUES('test:9000018:reply',44);
CREATE TABLE spending (
	day DATE NOT NULL, 
	account_id INTEGER NOT NULL, 
	answers BIGINT NOT NULL, 
	learning BIGINT NOT NULL, answers_output BIGINT DEFAULT '0' NOT NULL, learning_output BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_spending PRIMARY KEY (day, account_id)
);
INSERT INTO "spending" VALUES('2026-12-31',1,8146,9499,60,1320);
INSERT INTO "spending" VALUES('2026-12-31',0,8146,10809,60,1593);
INSERT INTO "spending" VALUES('2026-12-31',4,0,1310,0,273);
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
CREATE INDEX ix_messages_author_id ON messages (author_id) WHERE author_id IS NOT NULL;
CREATE INDEX ix_messages_in_channel ON messages (account_id, said_at) WHERE author_id IS NOT NULL;
CREATE INDEX ix_messages_in_thread ON messages (conversation, said_at) WHERE author_id IS NOT NULL;
CREATE INDEX ix_messages_to_learn ON messages (account_id, said_at) WHERE author_id IS NOT NULL AND learned IS NULL;
CREATE INDEX ix_channels_space ON channels (space);
CREATE INDEX ix_channels_instructions_id ON channels (instructions_id);
CREATE INDEX ix_moderation_log_space ON moderation_log (space);
CREATE INDEX ix_index_segments_account_id_kind_last_id ON index_segments (account_id, kind, last_id);
CREATE INDEX ix_facts_account_id_id ON facts (account_id, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('accounts',6);
INSERT INTO "sqlite_sequence" VALUES('audiences',5);
INSERT INTO "sqlite_sequence" VALUES('messages',45);
INSERT INTO "sqlite_sequence" VALUES('jobs',39);
INSERT INTO "sqlite_sequence" VALUES('facts',12);
INSERT INTO "sqlite_sequence" VALUES('removals',1);
INSERT INTO "sqlite_sequence" VALUES('moderation_log',2);
COMMIT;
