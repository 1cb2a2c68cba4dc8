-- SISA through SQL: choosing it, leaving it, and giving it or another method to one refresh.
\i sql/begin.psql
CREATE TABLE t AS TABLE digits;
CREATE FUNCTION is_near(filter text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    exact bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM t WHERE ' || filter INTO exact;
    RETURN abs(approx_count('t', filter) - exact) <= 0.15 * exact;
END
$$;
CREATE FUNCTION refreshed(method text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT unlearn.refresh('m', method);
    SELECT last_receipt('m');
$$;
SELECT failure($$SELECT unlearn.create_model('t', options => '{"method": "sisa"}')$$);
SELECT failure($$SELECT unlearn.create_model('t', 'autoregressive', options => '{"shards": 0}')$$);

SELECT unlearn.create_model('t', 'autoregressive', '{a,b}',
    '{"method": "sisa", "shards": 3, "slices": 2, "hidden": 16, "epochs": 100, "max_delay": "1 day"}',
    'm', background => false);
DELETE FROM t WHERE a = 3 OR id = 1;
INSERT INTO t VALUES (1, 9, 0);
SELECT refreshed();
SELECT is_exact('t'), is_near('a < 6 AND b > 2');

-- Another method would leave checkpoints that saw the rows.
DELETE FROM t WHERE id = 2;
SELECT refreshed('finetune');
DELETE FROM t WHERE id = 4;
SELECT refreshed('sisa');

-- Leaving SISA and coming back both retrain, and so does SISA for one refresh.
BEGIN;
SELECT unlearn.alter_model('m', '{"method": "finetune"}');
SELECT refreshed();
DELETE FROM t WHERE id = 5;
SELECT refreshed('sisa');
SELECT unlearn.alter_model('m', '{"method": "sisa"}');
SELECT refreshed();
COMMIT;

-- The worker takes in changes too, down to no rows and up from there.
DELETE FROM t WHERE id = 6;
CALL unlearn.wait('m');
SELECT last_receipt('m') LIKE 'sisa %';
DELETE FROM t;
SELECT refreshed();
SELECT approx_count('t', 'a < 6 AND b > 2');
INSERT INTO t TABLE digits;
SELECT refreshed();
SELECT is_exact('t'), is_near('a < 6 AND b > 2');

-- A first slice may have fewer rows than the network has values to a token.
CREATE TABLE wide AS SELECT i AS a, i % 3 AS b FROM generate_series(1, 3000) i;
SELECT unlearn.create_model('wide', 'autoregressive', '{a,b}',
    '{"method": "sisa", "hidden": 8, "epochs": 1, "max_delay": "1 day"}', 'w', background => false);
DELETE FROM wide WHERE a > 30;
SELECT unlearn.refresh('w', 'sisa');
SELECT approx_count('wide', 'b = 1');

-- Networks shrink to the memory, or else the error names enough of it.
CREATE FUNCTION sharded(hidden int) RETURNS text LANGUAGE sql AS $$
    SELECT message FROM failure(format($f$SELECT unlearn.create_model('large', 'autoregressive', NULL,
        '{"method": "sisa", "slices": 10, "hidden": %s, "epochs": 0.01}',
        'l%1$s', background => false)$f$, hidden))
$$;
CREATE TABLE large AS SELECT i AS a, i % 3 AS b FROM generate_series(1, 3000) i;
SET unlearn.training_memory = '16MB';
SELECT sharded(256);
SELECT sharded(2048) AS refusal \gset
SELECT :'refusal', set_config('unlearn.training_memory', substring(:'refusal' FROM '\d+MB'), false);
SELECT sharded(2048);
\i sql/end.psql
