-- Models follow their tables, and refuse to answer while changes could pass unseen.
\i sql/begin.psql
CREATE TABLE t AS TABLE digits;
SELECT model('t', '{a, b}');
DELETE FROM t WHERE id = 1;

-- These keep the model and its queue.
CREATE SCHEMA elsewhere;
ALTER TABLE t RENAME TO u;
ALTER TABLE u SET SCHEMA elsewhere;
CREATE INDEX CONCURRENTLY by_a ON elsewhere.u (a);
CLUSTER elsewhere.u USING by_a;
VACUUM FULL elsewhere.u;
DELETE FROM elsewhere.u WHERE id = 2;
SELECT source, version, pending(name), is_exact(source) FROM unlearn.models WHERE name = 't';
ALTER TABLE elsewhere.u SET SCHEMA scratch;
ALTER TABLE u RENAME TO t;

-- Disabled triggers
ALTER TABLE t DISABLE TRIGGER ALL;
UPDATE t SET a = 0 WHERE a = 1;
SELECT code, message, hint FROM failure($$SELECT approx_count('t')$$);
SELECT state, last_error FROM unlearn.models WHERE name = 't';
CALL unlearn.wait('t');
ALTER TABLE t ENABLE TRIGGER ALL;
CALL unlearn.wait('t');
SELECT is_exact('t'), last_receipt('t');
SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgrelid = 't'::regclass;

-- A dropped trigger
SELECT format('DROP TRIGGER %I ON t', tgname) AS drop_it FROM pg_trigger WHERE tgrelid = 't'::regclass AND tgname ~ 'rows' \gset
:drop_it;
UPDATE t SET a = 0 WHERE a = 2;
SELECT code FROM failure($$SELECT approx_count('t')$$);
SELECT unlearn.refresh('t');
SELECT is_exact('t'), last_receipt('t'), trigger_count('t');

-- Unlogged for a time
ALTER TABLE t SET UNLOGGED;
SELECT message FROM failure($$SELECT approx_count('t')$$);
ALTER TABLE t SET LOGGED;
CALL unlearn.wait('t');
SELECT is_exact('t'), last_receipt('t');

-- With an inheritance child for a time
CREATE TABLE child () INHERITS (t);
SELECT message FROM failure($$SELECT approx_count('t')$$);
DROP TABLE child;
SELECT is_exact('t');

-- A namesake in another schema gets a longer name.
CREATE TABLE elsewhere.t AS TABLE digits;
SELECT unlearn.create_model('t'), unlearn.create_model('elsewhere.t');

-- However a table goes, its models go with it, buffered rows and all.
SELECT array_agg(id) AS ids FROM unlearn.definition WHERE source IN ('t'::regclass, 'elsewhere.t') \gset
BEGIN;
DROP TABLE t;
ROLLBACK;
SELECT is_exact('t');
BEGIN;
DELETE FROM t WHERE id = 3;
DROP TABLE t;
COMMIT;
DROP SCHEMA elsewhere CASCADE;
SELECT count(*) FROM (SELECT id FROM unlearn.definition UNION SELECT model FROM unlearn.queue UNION SELECT model FROM unlearn.part) stored WHERE id = ANY (:'ids');

-- The extension can go while rows are buffered, and come back.  Each time, the model is its first.
CREATE TABLE v AS TABLE digits;
BEGIN;
DROP EXTENSION unlearn CASCADE;
CREATE EXTENSION unlearn SCHEMA public;
SELECT model('v');
SELECT is_exact('v');
DELETE FROM v WHERE id = 1;
DROP EXTENSION unlearn CASCADE;
DELETE FROM v WHERE id = 2;
CREATE EXTENSION unlearn SCHEMA public;
SELECT model('v');
SELECT pending('v'), is_exact('v');
ROLLBACK;
\i sql/end.psql
