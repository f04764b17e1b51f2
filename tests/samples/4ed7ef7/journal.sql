PRAGMA application_id = 0;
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
INSERT INTO "accounts" VALUES(1,'terminal:ann','gfa3f1e0e5a7b1720107b74fb23048d82','Ann','','',9,'59d7655de6d64c198176869352f80c77','b58f24af7a344f9c89491d60f6102319','6b94813ab401423a9329431d0f813348',0,0,1);
INSERT INTO "accounts" VALUES(2,'test:bob','g5ce7f9e2757c76dccfccfc54c4b7cb1b','Bob','','',3,'8223b658ad934945b4319f1d3d52d5d9','221be4d7a8c84e37bf5c9adf0d3d0c19','25533109a9374aed9dc2c9bdb1a55fbd',0,0,1);
INSERT INTO "accounts" VALUES(3,'test:cai','g265dcd815f57befbfcb120ca7d905c09','Cai','','',6,'6eb68f5b7ea741e190418f8026e4c336','67b121ccfbde4c1fac76b2cbd1b4ddc9','ae144546b2ef45699545238f62754184',0,0,1);
INSERT INTO "accounts" VALUES(4,'test:dee','g97b7b83db93914ff79f37762a94d5fe3','Dee','','',7,'11f510f5e69049c5b9f049a0c33ed99e','c5c274736a0448b8990ad8a4a5df53bf','f7b7ff0a44db4be88f53a6196fbfda8f',0,0,1);
INSERT INTO "accounts" VALUES(5,'test:gus','gcc8079a5ef77bc3265f5848315f7a21a','Gus','','',1,'a7eb41336dbe4bb1b9fb88ef35f007f8','b0dfd0146d574b63be975d8b61670a04','1e9f6bc5726a426d8a3b1f58f1c4dc08',0,0,1);
INSERT INTO "accounts" VALUES(6,'test:eve','g1f78d04b6da73f71e9a782ce72af8afc','Eve','','',2,'d09dc2f7c1f6453c80929555c1363765','d8756d2ca34643a783570aa68d5d8989','93f31869b2c2454892e7edd66aa32ea5',0,0,1);
INSERT INTO "accounts" VALUES(7,'test:fay','g6fbef93fa638bde9dfaa77901ab97f0d','Fay','','',1,'9010e5c9b79d49e391b53b1949b11695','548069c44f93475a802f2ebd0b3128a4','454d07b8beae4805bba405be6d8ecb65',0,0,1);
INSERT INTO "accounts" VALUES(8,'test:hal','gaa05c2dba8ff9b28baf754d2adb757bb','Hal','','',2,'46470720c8d343dd883a2124e847c55c','8e69cea36c944a138f4f692ab10f68f2','6abc7edb0b864fe6a45defa707615bb6',0,0,1);
INSERT INTO "accounts" VALUES(9,'test:ida','g85798bebfa8b74378ad082413b6ed28c','Ida','','ko',0,'32a61138a56e45f1bf75329864ec2a70','c9e3522db21044e4b2538d73fc7f1ecd','d9d9b1d5ee6b4186b3d6a1b703e65392',0,0,1);
INSERT INTO "accounts" VALUES(10,'test:jo','gf9ed518d47b1ace192d80708b297c0f1','Jo','','',0,'f46e43401b1241e189864f7cc94e1845','ee7b0b4964cb45e6be3015aff2fb88f6','9df522470fc74ff6abf58d9d7d227727',0,0,1);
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
INSERT INTO "audiences" VALUES(1,'test:dm:ann','test:acme','dm');
INSERT INTO "audiences" VALUES(2,'test:dm:bob','test:acme','dm');
INSERT INTO "audiences" VALUES(3,'test:dm:cai','test:acme','dm');
INSERT INTO "audiences" VALUES(4,'test:dm:dee','test:acme','dm');
INSERT INTO "audiences" VALUES(5,'test:dm:gus','test:acme','dm');
INSERT INTO "audiences" VALUES(6,'import:test:gus','import','dm');
INSERT INTO "audiences" VALUES(7,'test:dm:eve','test:acme','dm');
INSERT INTO "audiences" VALUES(8,'test:dm:fay','test:acme','dm');
INSERT INTO "audiences" VALUES(9,'test:dm:hal','test:acme','dm');
INSERT INTO "audiences" VALUES(10,'test:dm:ida','test:acme','dm');
INSERT INTO "audiences" VALUES(11,'test:acme:general','test:acme','open');
INSERT INTO "audiences" VALUES(12,'mcp:terminal:ann','','dm');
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
INSERT INTO "confirmations" VALUES(1,2,'forget','{"messages": [], "facts": [3], "imports": [], "accounts": [], "space": "", "up_to": null, "spared": []}',2,'2025-06-02 09:15:05.768290');
INSERT INTO "confirmations" VALUES(3,5,'memory import','{"import": 1}',5,'2025-06-02 09:15:05.875693');
CREATE TABLE conversations (
	"key" TEXT NOT NULL, 
	sole_asker_id INTEGER, 
	active_at DATETIME, 
	CONSTRAINT pk_conversations PRIMARY KEY ("key"), 
	CONSTRAINT fk_conversations_sole_asker_id FOREIGN KEY(sole_asker_id) REFERENCES accounts (id) ON DELETE SET NULL
);
INSERT INTO "conversations" VALUES('test:dm:ann:',1,'2025-06-02 09:00:04.763471');
INSERT INTO "conversations" VALUES('test:dm:bob:',2,'2025-06-02 09:00:04.969480');
INSERT INTO "conversations" VALUES('test:dm:cai:',3,'2025-06-02 09:00:05.426549');
INSERT INTO "conversations" VALUES('test:dm:dee:',4,'2025-06-02 09:00:05.684227');
INSERT INTO "conversations" VALUES('test:dm:gus:',5,NULL);
INSERT INTO "conversations" VALUES('test:dm:eve:',6,'2025-06-02 09:00:06.205115');
INSERT INTO "conversations" VALUES('test:dm:fay:',7,NULL);
INSERT INTO "conversations" VALUES('test:dm:hal:',8,NULL);
INSERT INTO "conversations" VALUES('test:dm:ida:',9,NULL);
INSERT INTO "conversations" VALUES('test:acme:general:18',10,NULL);
INSERT INTO "conversations" VALUES('mcp:terminal:ann',1,NULL);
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
INSERT INTO "endings" VALUES(1,2,3,'2025-06-02 09:00:04.461875',0);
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
INSERT INTO "entities" VALUES('ba76501b-2267-5bfa-9064-fea62e3b5e72',1,'User','["Entity", "Person"]','{}',6);
INSERT INTO "entities" VALUES('8e104d84-4a56-434c-843c-236a77090f68',1,'Seoul','["Entity", "Place"]','{}',3);
INSERT INTO "entities" VALUES('b6746439-84a3-4ae9-a258-d5aa280d1531',1,'Busan','["Entity", "Place"]','{}',6);
INSERT INTO "entities" VALUES('3d0da9fd-26f0-52c5-8252-03189fc8f75e',2,'User','["Entity", "Person"]','{}',3);
INSERT INTO "entities" VALUES('545690d6-600f-4b85-9827-626776201a26',2,'ferret','["Entity"]','{}',3);
INSERT INTO "entities" VALUES('ebf72ef1-b7bc-5b8b-8b9a-4287fb08f695',3,'User','["Entity", "Person"]','{}',6);
INSERT INTO "entities" VALUES('9a52ee5f-27ec-453b-b1d3-2790e0c890f6',3,'gecko','["Entity"]','{}',3);
INSERT INTO "entities" VALUES('f9b726b4-ec71-48e9-8b31-46c62352fb52',3,'tea','["Entity"]','{}',6);
INSERT INTO "entities" VALUES('8776c5f0-7537-5725-8dc9-a0c6b56028d6',4,'User','["Entity", "Person"]','{}',6);
INSERT INTO "entities" VALUES('829ff33b-a143-4ba8-b6e0-1b99858825a5',4,'jazz','["Entity"]','{}',6);
CREATE TABLE extraction_sources (
	message_id INTEGER NOT NULL, 
	source_id INTEGER NOT NULL, 
	CONSTRAINT pk_extraction_sources PRIMARY KEY (message_id, source_id), 
	CONSTRAINT fk_extraction_sources_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE, 
	CONSTRAINT fk_extraction_sources_source_id FOREIGN KEY(source_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "extraction_sources" VALUES(3,1);
INSERT INTO "extraction_sources" VALUES(5,3);
INSERT INTO "extraction_sources" VALUES(11,9);
CREATE TABLE fact_sources (
	fact_id INTEGER NOT NULL, 
	message_id INTEGER NOT NULL, 
	CONSTRAINT pk_fact_sources PRIMARY KEY (fact_id, message_id), 
	CONSTRAINT fk_fact_sources_fact_id FOREIGN KEY(fact_id) REFERENCES facts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_fact_sources_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "fact_sources" VALUES(1,1);
INSERT INTO "fact_sources" VALUES(2,3);
INSERT INTO "fact_sources" VALUES(3,7);
INSERT INTO "fact_sources" VALUES(4,9);
INSERT INTO "fact_sources" VALUES(5,11);
INSERT INTO "fact_sources" VALUES(7,15);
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
INSERT INTO "facts" VALUES(1,'dcafd8c6-8a8b-413e-bd2e-e9a9e1b0ee56',1,1,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','8e104d84-4a56-434c-843c-236a77090f68','User lives in Seoul','{}','2024-04-28 09:00:04.019665',NULL,'2025-06-02 09:00:04.337327',6);
INSERT INTO "facts" VALUES(2,'8a0903ac-aded-4f2e-a0ac-a0bdcf468da6',1,3,'ba76501b-2267-5bfa-9064-fea62e3b5e72','LIVES_IN','b6746439-84a3-4ae9-a258-d5aa280d1531','User lives in Busan','{}','2025-06-02 09:00:04.461875',NULL,'2025-06-02 09:00:04.553327',6);
INSERT INTO "facts" VALUES(3,'5ed10c41-864a-4807-ae7b-13a9156b21eb',2,7,'3d0da9fd-26f0-52c5-8252-03189fc8f75e','HAS','545690d6-600f-4b85-9827-626776201a26','User has a ferret','{}','2025-06-02 09:00:04.929550',NULL,'2025-06-02 09:00:05.052626',3);
INSERT INTO "facts" VALUES(4,'308bb2f0-3c81-4a34-bae8-6836a4d1fef0',3,9,'ebf72ef1-b7bc-5b8b-8b9a-4287fb08f695','HAS','9a52ee5f-27ec-453b-b1d3-2790e0c890f6','User has a gecko','{}','2025-06-02 09:00:05.162155',NULL,'2025-06-02 09:00:05.307676',3);
INSERT INTO "facts" VALUES(5,'c2625e76-772b-4443-8a28-5e121fa13672',3,11,'ebf72ef1-b7bc-5b8b-8b9a-4287fb08f695','PREFERS','f9b726b4-ec71-48e9-8b31-46c62352fb52','User likes tea','{}','2025-06-02 09:00:05.396314',NULL,'2025-06-02 09:00:05.465290',6);
INSERT INTO "facts" VALUES(7,'fe623bd3-7808-425a-8de9-3abfeca3cf82',4,15,'8776c5f0-7537-5725-8dc9-a0c6b56028d6','PREFERS','829ff33b-a143-4ba8-b6e0-1b99858825a5','User likes jazz','{}','2025-06-02 09:00:05.661628',NULL,'2025-06-02 09:00:05.717369',6);
CREATE TABLE imports (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	account_id INTEGER NOT NULL, 
	format TEXT NOT NULL, 
	imported_at DATETIME NOT NULL, 
	CONSTRAINT fk_imports_account_id FOREIGN KEY(account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "imports" VALUES(1,5,'transcript','2025-06-02 09:00:05.865542');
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
INSERT INTO "jobs" VALUES(20,'held','1',5,NULL,'{"messages": [17]}',0,0,0,'2025-06-02 09:00:05.873791',NULL,'2025-06-02 09:00:11.873795',0,NULL);
INSERT INTO "jobs" VALUES(21,'learn','6',6,18,'{"messages": [18]}',0,0,0,'2025-06-02 09:10:06.108205',NULL,'2025-06-02 09:00:12.108209',0,NULL);
INSERT INTO "jobs" VALUES(22,'test','test:dm:eve:',6,18,'{"id": "test:eve:1", "address": {}, "locale": "", "notices": ["introduction"]}',0,1,1,'2025-06-02 09:00:07.218541',NULL,'2025-06-02 09:00:12.218574',0,'ConnectionError at write.py:47');
INSERT INTO "jobs" VALUES(23,'test','test:dm:fay:',7,NULL,'{"id": "test:fay:1", "address": {}, "locale": "", "notices": ["introduction"], "result": "{\"key\":\"remembered_dm\",\"args\":{},\"items\":[],\"private\":false,\"notices\":[{\"key\":\"remembered_more\",\"args\":{\"id\":\"m19\"},\"items\":[],\"private\":false,\"notices\":[],\"actions\":[],\"file\":null,\"locale\":\"\",\"commands\":{}}],\"actions\":[],\"file\":null,\"locale\":\"\",\"commands\":{}}"}',0,1,1,'2025-06-02 09:00:07.147988',NULL,'2025-06-02 09:00:12.148004',0,'ConnectionError at write.py:47');
INSERT INTO "jobs" VALUES(24,'learn','7',7,19,'{"messages": [19]}',0,0,0,'2025-06-02 09:00:06.132374',NULL,'2025-06-02 09:00:12.132377',0,NULL);
INSERT INTO "jobs" VALUES(26,'purge','83ad6eb4f64b47f6a0eb6b568f8d1f5d',0,NULL,'{"graphs": [4]}',0,0,2,'2025-06-02 09:00:06.314593',NULL,'2025-06-02 09:00:17.193260',0,NULL);
INSERT INTO "jobs" VALUES(27,'test','test:dm:cai:',3,NULL,'{"id": "test:cai:4", "address": {}, "locale": "", "notices": [], "command": {"text": "/forget yes", "link": "", "can_whisper": true, "moderator": false, "audience": [3, "test:acme", "dm"], "time": "2025-06-02T09:00:06.711456+00:00", "zone": "UTC", "paused": false}, "attachments": [], "quoted": null, "erasure": "b800132bd196426baa6a16c71d952ad3"}',0,0,1,'2025-06-02 09:00:06.718119',NULL,'2025-06-02 09:00:17.230239',0,NULL);
INSERT INTO "jobs" VALUES(28,'erase','b800132bd196426baa6a16c71d952ad3',0,NULL,'{"targets": {"messages": [12], "facts": [4], "imports": [], "accounts": [], "space": "", "up_to": null, "spared": []}, "graphs": []}',0,0,1,'2025-06-02 09:00:06.724666',NULL,'2025-06-02 09:00:17.180185',0,NULL);
INSERT INTO "jobs" VALUES(29,'learn','8',8,21,'{"messages": [21]}',0,0,0,'2025-06-02 09:10:06.796680',NULL,'2025-06-02 09:00:12.796687',0,NULL);
INSERT INTO "jobs" VALUES(30,'test','test:dm:hal:',8,21,'{"id": "test:hal:1", "address": {}, "locale": "", "notices": ["introduction"]}',0,0,1,'2025-06-02 09:00:06.799600',NULL,'2025-06-02 09:00:17.230239',0,NULL);
INSERT INTO "jobs" VALUES(31,'learn','8',8,22,'{"messages": [22]}',0,0,0,'2025-06-02 09:10:06.809902',NULL,'2025-06-02 09:00:12.809906',0,NULL);
INSERT INTO "jobs" VALUES(32,'test','test:dm:hal:',8,22,'{"id": "test:hal:2", "address": {}, "locale": "", "notices": [], "past_rate": "person_rate"}',0,0,1,'2025-06-02 09:00:06.810427',NULL,'2025-06-02 09:00:17.230239',0,NULL);
INSERT INTO "jobs" VALUES(33,'test','test:dm:ida:',9,NULL,'{"id": "test:ida:1", "address": {}, "locale": "ko", "notices": ["introduction"], "command": {"text": "/remember I have a kayak", "link": "", "can_whisper": true, "moderator": false, "audience": [10, "test:acme", "dm"], "time": "2025-06-02T09:00:06.752305+00:00", "zone": "UTC", "paused": false}, "attachments": [], "quoted": null}',0,0,1,'2025-06-02 09:00:06.815552',NULL,'2025-06-02 09:00:17.230239',0,NULL);
INSERT INTO "jobs" VALUES(34,'test','test:acme:general:18',10,NULL,'{"id": "test:jo:1", "address": {}, "locale": "", "notices": ["introduction"], "command": {"text": "/remember", "link": "", "can_whisper": true, "moderator": false, "audience": [11, "test:acme", "open"], "time": "2025-06-02T09:00:06.752327+00:00", "zone": "UTC", "paused": false}, "attachments": [], "quoted": {"id": "test:quoted", "account": {"platform": "test", "id": "kim"}, "name": "Kim", "text": "Lunch is at noon", "time": "2025-06-02T09:00:06.752014+00:00", "link": "", "from_bot": false}}',0,0,1,'2025-06-02 09:00:06.824698',NULL,'2025-06-02 09:00:17.230239',0,NULL);
INSERT INTO "jobs" VALUES(35,'mcp:terminal:ann','mcp:terminal:ann',1,NULL,'{"id": "test:ann:4", "address": {}, "locale": "", "notices": [], "command": {"text": "/remember I love maps", "link": "", "can_whisper": true, "moderator": false, "audience": [12, "", "dm"], "time": "2025-06-02T09:00:06.752349+00:00", "zone": "UTC", "paused": false}, "attachments": [], "quoted": null}',0,0,0,'2025-06-02 09:00:06.834497',NULL,'2025-06-02 09:00:12.834502',0,NULL);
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
INSERT INTO "messages" VALUES(1,1,1,NULL,'test:dm:ann:','said','test:ann:1',NULL,NULL,'','I live in Seoul','2024-04-28 09:00:04.019665','UTC','',NULL,NULL,NULL,0,1,3,0,0,NULL);
INSERT INTO "messages" VALUES(2,1,1,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','I know nothing about that.','2025-06-02 09:00:04.099829','UTC','',NULL,1,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(3,1,1,NULL,'test:dm:ann:','said','test:ann:2',NULL,NULL,'','I moved to Busan','2025-06-02 09:00:04.461875','UTC','',NULL,NULL,2,0,1,6,0,0,NULL);
INSERT INTO "messages" VALUES(4,1,1,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','I remember: Ann lives in Seoul; I live in Seoul','2025-06-02 09:00:04.497671','UTC','',NULL,3,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(5,1,1,NULL,'test:dm:ann:','said','test:ann:3',NULL,NULL,'','The code word is walrus','2025-06-02 09:00:04.713817','UTC','',NULL,NULL,4,0,1,9,0,0,NULL);
INSERT INTO "messages" VALUES(6,1,1,NULL,'test:dm:ann:','reply',NULL,NULL,NULL,'','I remember: Ann lives in Busan; I moved to Busan; I live in Seoul','2025-06-02 09:00:04.763005','UTC','',NULL,5,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(7,2,2,NULL,'test:dm:bob:','said','test:bob:1',NULL,NULL,'','I have a ferret','2025-06-02 09:00:04.929550','UTC','',NULL,NULL,NULL,0,1,3,0,0,NULL);
INSERT INTO "messages" VALUES(8,2,2,NULL,'test:dm:bob:','reply',NULL,NULL,NULL,'','I know nothing about that.','2025-06-02 09:00:04.968920','UTC','',NULL,7,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(9,3,3,NULL,'test:dm:cai:','said','test:cai:1',NULL,NULL,'','I have a gecko','2025-06-02 09:00:05.162155','UTC','',NULL,NULL,NULL,0,1,3,0,0,NULL);
INSERT INTO "messages" VALUES(10,3,3,NULL,'test:dm:cai:','reply',NULL,NULL,NULL,'','I know nothing about that.','2025-06-02 09:00:05.216464','UTC','',NULL,9,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(11,3,3,NULL,'test:dm:cai:','said','test:cai:2',NULL,NULL,'','I like tea','2025-06-02 09:00:05.396314','UTC','',NULL,NULL,10,0,1,6,0,0,NULL);
INSERT INTO "messages" VALUES(12,3,3,NULL,'test:dm:cai:','reply',NULL,NULL,NULL,'','I remember: Cai has a gecko; I have a gecko','2025-06-02 09:00:05.425423','UTC','',NULL,11,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(15,4,4,NULL,'test:dm:dee:','said','test:dee:2',NULL,NULL,'','I like jazz','2025-06-02 09:00:05.661628','UTC','',NULL,NULL,NULL,0,1,6,0,0,NULL);
INSERT INTO "messages" VALUES(17,5,6,NULL,'import:e6909e98cd209dea1cf6b37be84683d5.1','said','import:e6909e98cd209dea1cf6b37be84683d5.1',1,NULL,'Gus','I have a boat','2025-01-05 10:00:00.000000','UTC','',NULL,NULL,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(18,6,7,NULL,'test:dm:eve:','said','test:eve:1',NULL,NULL,'','Are you there?','2025-06-02 09:00:06.098948','UTC','',NULL,NULL,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(19,7,8,NULL,'test:dm:fay:','note','test:fay:1',NULL,NULL,'','I like plums','2025-06-02 09:00:06.112786','UTC','',NULL,NULL,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(20,6,7,NULL,'test:dm:eve:','notice',NULL,NULL,NULL,'','{"key":"model_failed","args":{},"items":[],"private":false,"notices":[],"actions":[],"file":null,"locale":"","commands":{}}','2025-06-02 09:00:06.202472','UTC','',NULL,18,NULL,0,0,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(21,8,9,NULL,'test:dm:hal:','said','test:hal:1',NULL,NULL,'','I work at Acme','2025-06-02 09:00:06.752220','UTC','',NULL,NULL,NULL,0,1,NULL,0,0,NULL);
INSERT INTO "messages" VALUES(22,8,9,NULL,'test:dm:hal:','said','test:hal:2',NULL,NULL,'','I like chess','2025-06-02 09:00:06.752283','UTC','',NULL,NULL,NULL,0,1,NULL,0,0,NULL);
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
INSERT INTO "prompt_sources" VALUES(8,7);
INSERT INTO "prompt_sources" VALUES(10,9);
INSERT INTO "prompt_sources" VALUES(12,9);
INSERT INTO "prompt_sources" VALUES(12,10);
INSERT INTO "prompt_sources" VALUES(12,11);
INSERT INTO "prompt_sources" VALUES(20,18);
CREATE TABLE rates (
	account_id INTEGER NOT NULL, 
	full_at DOUBLE NOT NULL, 
	CONSTRAINT pk_rates PRIMARY KEY (account_id)
);
INSERT INTO "rates" VALUES(0,1.74885480684947204588e+09);
INSERT INTO "rates" VALUES(1,1748854807.03373);
INSERT INTO "rates" VALUES(2,1.74885480593206191061e+09);
INSERT INTO "rates" VALUES(3,1.74885480716515302659e+09);
INSERT INTO "rates" VALUES(4,1.74885480753409290315e+09);
INSERT INTO "rates" VALUES(6,1.74885486610952496523e+09);
INSERT INTO "rates" VALUES(8,1.74885486679827404019e+09);
CREATE TABLE receipts (
	platform_id TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	edited_at DATETIME, 
	CONSTRAINT pk_receipts PRIMARY KEY (platform_id)
);
INSERT INTO "receipts" VALUES('test:ann:1','2025-06-02 09:00:04.022868',NULL);
INSERT INTO "receipts" VALUES('test:ann:2','2025-06-02 09:00:04.463396',NULL);
INSERT INTO "receipts" VALUES('test:ann:3','2025-06-02 09:00:04.714263',NULL);
INSERT INTO "receipts" VALUES('test:bob:1','2025-06-02 09:00:04.930177',NULL);
INSERT INTO "receipts" VALUES('test:cai:1','2025-06-02 09:00:05.162710',NULL);
INSERT INTO "receipts" VALUES('test:cai:2','2025-06-02 09:00:05.397195',NULL);
INSERT INTO "receipts" VALUES('test:dee:1','2025-06-02 09:00:05.530631',NULL);
INSERT INTO "receipts" VALUES('test:dee:2','2025-06-02 09:00:05.662067',NULL);
INSERT INTO "receipts" VALUES('test:bob:2','2025-06-02 09:00:05.761050',NULL);
INSERT INTO "receipts" VALUES('test:cai:3','2025-06-02 09:00:05.796470',NULL);
INSERT INTO "receipts" VALUES('test:gus:1','2025-06-02 09:00:05.834239',NULL);
INSERT INTO "receipts" VALUES('import:e6909e98cd209dea1cf6b37be84683d5.1','2025-06-02 09:00:05.865542',NULL);
INSERT INTO "receipts" VALUES('test:eve:1','2025-06-02 09:00:06.099342',NULL);
INSERT INTO "receipts" VALUES('test:fay:1','2025-06-02 09:00:06.115868',NULL);
INSERT INTO "receipts" VALUES('test:cai:4','2025-06-02 09:00:06.711904',NULL);
INSERT INTO "receipts" VALUES('test:hal:1','2025-06-02 09:00:06.757327',NULL);
INSERT INTO "receipts" VALUES('test:hal:2','2025-06-02 09:00:06.805239',NULL);
INSERT INTO "receipts" VALUES('test:ida:1','2025-06-02 09:00:06.813612',NULL);
INSERT INTO "receipts" VALUES('test:jo:1','2025-06-02 09:00:06.823012',NULL);
INSERT INTO "receipts" VALUES('test:ann:4','2025-06-02 09:00:06.833557',NULL);
CREATE TABLE sent_parts (
	platform_id TEXT NOT NULL, 
	message_id INTEGER NOT NULL, 
	CONSTRAINT pk_sent_parts PRIMARY KEY (platform_id), 
	CONSTRAINT fk_sent_parts_message_id FOREIGN KEY(message_id) REFERENCES messages (id) ON DELETE CASCADE
);
INSERT INTO "sent_parts" VALUES('test:ann:1:reply',2);
INSERT INTO "sent_parts" VALUES('test:ann:2:reply',4);
INSERT INTO "sent_parts" VALUES('test:ann:3:reply',6);
INSERT INTO "sent_parts" VALUES('test:bob:1:reply',8);
INSERT INTO "sent_parts" VALUES('test:cai:1:reply',10);
INSERT INTO "sent_parts" VALUES('test:cai:2:reply',12);
CREATE TABLE spending (
	day DATE NOT NULL, 
	account_id INTEGER NOT NULL, 
	answers BIGINT NOT NULL, 
	learning BIGINT NOT NULL, 
	CONSTRAINT pk_spending PRIMARY KEY (day, account_id)
);
INSERT INTO "spending" VALUES('2025-06-02',1,2198,9749);
INSERT INTO "spending" VALUES('2025-06-02',0,5607,26501);
INSERT INTO "spending" VALUES('2025-06-02',2,646,2806);
INSERT INTO "spending" VALUES('2025-06-02',3,1381,6972);
INSERT INTO "spending" VALUES('2025-06-02',4,1382,6974);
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
INSERT INTO "sqlite_sequence" VALUES('accounts',10);
INSERT INTO "sqlite_sequence" VALUES('audiences',12);
INSERT INTO "sqlite_sequence" VALUES('messages',22);
INSERT INTO "sqlite_sequence" VALUES('jobs',35);
INSERT INTO "sqlite_sequence" VALUES('facts',7);
INSERT INTO "sqlite_sequence" VALUES('confirmations',3);
INSERT INTO "sqlite_sequence" VALUES('imports',1);
COMMIT;
