-- Models follow their columns, and no DDL fails for their sake.
\i sql/begin.psql
CREATE DOMAIN grade AS int;
CREATE TABLE t AS SELECT a, b, id, b::grade AS c, b AS d FROM digits;
SELECT model('t', '{a, b, c, d, "(b + 1)"}');
SELECT unlearn.alter_model('t', '{"exact_columns": ["b", "d"]}'), unlearn.refresh('t');
CREATE VIEW status AS SELECT columns, options -> 'exact_columns', version, pending(name) FROM unlearn.models WHERE name = 't';
DELETE FROM t WHERE id = 1;

-- These keep the model and its queue.
ALTER TABLE t RENAME b TO "B b";
ALTER TABLE t ADD extra int DEFAULT 1, ALTER id TYPE bigint;
ALTER TABLE t DROP extra;
DELETE FROM t WHERE id = 2;
SELECT *, is_exact('t', '"B b"'), is_exact('t', '"B b" + 1') FROM status;
ALTER TABLE t RENAME "B b" TO b;

-- These retrain it, even when the type stays the same.
BEGIN;
DELETE FROM t WHERE id = 3;
ALTER TABLE t ALTER a TYPE numeric;
DELETE FROM t WHERE id = 4;
SELECT * FROM failure($$SELECT approx_count('t')$$);
COMMIT;
CALL unlearn.wait('t');
SELECT *, is_exact('t'), last_receipt('t') FROM status;
ALTER TABLE t ALTER a TYPE numeric USING a % 2;
CALL unlearn.wait('t');
SELECT is_exact('t');
ALTER TABLE t DROP a, ADD a numeric DEFAULT 5;
CALL unlearn.wait('t');
SELECT is_exact('t');

-- What is gone, or no longer works, leaves the model.
SET client_min_messages = notice;
ALTER TABLE t DROP d;
DROP DOMAIN grade CASCADE;
ALTER TABLE t ALTER b TYPE text;
ALTER TABLE t ALTER a DROP DEFAULT, ALTER a TYPE jsonb USING to_jsonb(a);
SET client_min_messages = warning;
CALL unlearn.wait('t');
SELECT columns, options -> 'exact_columns', approx_count('t', $$b = '1'$$) = (SELECT count(*) FROM t WHERE b = '1') FROM unlearn.models WHERE name = 't';
SET client_min_messages = notice;
ALTER TABLE t DROP b;
SET client_min_messages = warning;
SELECT count(*), trigger_count('t') FROM status;

-- A command on a parent or a type changes the table too.
CREATE TABLE parent (a int);
CREATE TABLE child () INHERITS (parent);
CREATE TYPE measurement AS (a numeric);
CREATE TABLE typed OF measurement;
INSERT INTO child SELECT a FROM digits;
INSERT INTO typed SELECT a + 0.25 FROM digits;
SELECT model('child'), model('typed');
ALTER TABLE parent ALTER a TYPE int USING a % 2;
ALTER TYPE measurement ALTER ATTRIBUTE a TYPE numeric(3) CASCADE;
CALL unlearn.wait();
SELECT is_exact('child'), is_exact('typed');

-- A generated column can be computed anew from PostgreSQL 17 on.  No trigger sees that.
CREATE TABLE derived (n int, a int GENERATED ALWAYS AS (n % 10) STORED);
INSERT INTO derived SELECT id FROM digits;
SELECT model('derived', '{a}');
SELECT code IS NULL OR current_setting('server_version_num')::int < 170000 FROM failure('ALTER TABLE derived ALTER a SET EXPRESSION AS (n % 3)');
CALL unlearn.wait('derived');
SELECT is_exact('derived');

-- An enum's labels may change.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE moods AS SELECT (CASE WHEN a < 3 THEN 'sad' ELSE 'glad' END)::mood AS m FROM digits;
SELECT model('moods');
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
INSERT INTO moods VALUES ('calm');
SELECT approx_count('moods', $$m = 'blue'$$), approx_count('moods', $$m < 'glad'$$);

-- An expression that names a label, a type, a schema or a collation follows it, with its model and queue.
CREATE SCHEMA kinds;
CREATE COLLATION plain FROM "C";
ALTER TABLE moods ADD note text DEFAULT 'x';
SELECT unlearn.create_model('moods', 'tree', ARRAY[$$(m = 'glad')$$, $$(m = ANY ('{glad, calm}'))$$, $$(note < 'y' COLLATE plain)$$],
                            '{"max_delay": "1 day", "exact_columns": ["(m = ''glad'')"]}', 'spelled', false);
DELETE FROM moods WHERE m = 'calm';
ALTER TYPE mood RENAME VALUE 'glad' TO 'it''s "fine"';
ALTER TYPE mood RENAME VALUE 'it''s "fine"' TO 'merry';
ALTER TYPE mood RENAME TO temper;
ALTER TYPE temper SET SCHEMA kinds;
ALTER SCHEMA kinds RENAME TO sorts;
ALTER COLLATION plain RENAME TO bytewise;
SELECT code FROM failure($$ALTER TYPE sorts.temper RENAME VALUE 'merry' TO 'calm'$$);
SELECT columns, options -> 'exact_columns', version, pending(name) FROM unlearn.models WHERE name = 'spelled';
CALL unlearn.wait('spelled');
SELECT approx_count('moods', $$m = 'merry'$$, 'spelled'), last_receipt('spelled');
DROP SCHEMA sorts CASCADE;
SELECT columns FROM unlearn.models WHERE name = 'spelled';
\i sql/end.psql
