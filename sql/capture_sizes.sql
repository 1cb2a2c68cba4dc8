-- The queue limit, and values that are stored out of line.
\i sql/begin.psql
CREATE TABLE t AS TABLE digits;
SELECT model('t', '{a, b}');
SET unlearn.queue_limit = 1500;

-- Past the limit only the need to rebuild is kept, and only if its subtransaction commits.
BEGIN;
DELETE FROM t WHERE id = 1;
SAVEPOINT s;
INSERT INTO t SELECT a, b FROM digits, generate_series(1, 20);
SELECT * FROM failure($$SELECT approx_count('t')$$);
ROLLBACK TO s;
DELETE FROM t WHERE id = 2;
COMMIT;
SELECT pending('t'), is_exact('t');
BEGIN;
INSERT INTO t SELECT a, b FROM digits, generate_series(1, 20);
SELECT state, pending_inserts <= 1500 FROM unlearn.models WHERE name = 't';
SELECT count(*) FROM t WHERE a = 3;
COMMIT;
CALL unlearn.wait('t');
SELECT method, reason, is_exact('t') FROM unlearn.history WHERE model = 't' AND version = 2;

-- Rows that follow a refresh in the same transaction are queued again.
BEGIN;
DELETE FROM t WHERE id IS NULL;
SELECT unlearn.refresh('t');
DELETE FROM t WHERE id = 3;
COMMIT;
SELECT pending('t'), is_exact('t');
RESET unlearn.queue_limit;

-- A deleted value is still readable after vacuum has removed it from the table.
CREATE FUNCTION noise(seed int, blocks int) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(md5(seed || '/' || n), '') FROM generate_series(1, blocks) n);
CREATE TABLE wide (a int, body text, note text);
INSERT INTO wide SELECT a, 'short' FROM digits;
INSERT INTO wide VALUES (1, noise(1, 1000)), (2, repeat('compressed', 1000)), (3, repeat(noise(3, 10), 5000));
SELECT model('wide', '{a, body}');
SELECT unlearn.alter_model('wide', '{"exact_columns": ["body"]}'), unlearn.refresh('wide');
CREATE VIEW bodies AS
SELECT array_agg(approx_count('wide', 'body = $1', params => ARRAY[body]))
FROM (VALUES (noise(1, 1000)), (repeat('compressed', 1000)), (repeat(noise(3, 10), 5000)), (noise(4, 1000))) v (body);
TABLE bodies;
UPDATE wide SET note = 'x', body = body || '';
SELECT pending('wide');
UPDATE wide SET body = noise(4, 1000) WHERE a = 1 AND body <> 'short';
DELETE FROM wide WHERE a > 1 AND body <> 'short';
VACUUM FULL wide;
TABLE bodies;
CALL unlearn.wait('wide');
SELECT *, last_receipt('wide') FROM bodies;

-- A row too large to queue is written all the same.
ALTER TABLE wide ALTER body SET STORAGE EXTERNAL;
BEGIN;
INSERT INTO wide VALUES (1, repeat('x', 17000000));
SELECT * FROM failure($$SELECT approx_count('wide')$$);
ROLLBACK;
\i sql/end.psql
