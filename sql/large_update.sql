-- An update of a network reads some pages of a large table, here a sorted and mostly empty one.
\i sql/begin.psql
CREATE TABLE t (a int, b int) PARTITION BY RANGE (a);
CREATE TABLE dense PARTITION OF t FOR VALUES FROM (0) TO (3) WITH (autovacuum_enabled = off);
CREATE TABLE sparse PARTITION OF t DEFAULT WITH (fillfactor = 10, autovacuum_enabled = off);
INSERT INTO t SELECT n / 27000, n / 27000 + n % 3 FROM generate_series(0, 269999) n;
SELECT unlearn.create_model('t', 'autoregressive', NULL,
    '{"hidden": 32, "epochs": 0.2, "batch_size": 16, "max_delay": "1 day", "batch_rows": 1e9}',
    'm', background => false);
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql AS $$
    SELECT pg_stat_get_xact_tuples_returned('dense'::regclass) +
           pg_stat_get_xact_tuples_returned('sparse'::regclass)
$$;

DELETE FROM t WHERE a = 4 AND b = 5;
SELECT unlearn.belief('m', 'a = 4 AND b = 5') > 0.025 AS remembers;
BEGIN;
SELECT rows_read() AS before \gset
SELECT unlearn.refresh('m');
SELECT (rows_read() - :before) / 270000.0 BETWEEN 0.1 AND 0.5 AS is_skimmed;
COMMIT;
SELECT last_receipt('m'), is_exact('t');
SELECT unlearn.belief('m', 'a = 4 AND b = 5') < 0.01 AS has_forgotten;
SELECT bool_and(unlearn.belief('m', format('a = %s AND b = %s', a, a + 2)) BETWEEN 0.025 AND 0.06)
FROM generate_series(0, 9) a;

-- Rows that the counts know nothing of are noticed if they are drawn.
INSERT INTO t SELECT 10, 10 FROM generate_series(1, 2000);
SELECT tamper('DELETE FROM unlearn.queue');
DELETE FROM t WHERE ctid = '(0,1)';
SELECT unlearn.refresh('m');
SELECT last_receipt('m'), approx_count('t', 'a = 10');

-- Rows that left unseen are noticed by the size of the sample.
DELETE FROM t WHERE a = 1;
SELECT tamper('DELETE FROM unlearn.queue');
DELETE FROM t WHERE ctid = '(0,2)';
SELECT unlearn.refresh('m');
SELECT last_receipt('m'), approx_count('t', 'a = 1');
\i sql/end.psql
