-- A model's life, as the two views show it.
\i sql/begin.psql
CREATE TABLE t (a int, b int, id int PRIMARY KEY, doc jsonb);
INSERT INTO t SELECT * FROM digits;

-- The worker trains it after the commit.
BEGIN;
SELECT unlearn.create_model('t', options => '{"max_delay": "1 day"}');
SELECT name, source, kind, columns, options, state, version, row_count FROM unlearn.models WHERE source = 't'::regclass;
SELECT * FROM failure($$SELECT approx_count('t')$$);
COMMIT;
CALL unlearn.wait('t_tree');
SELECT state, version, row_count, size_bytes > 0, binned_columns, progress, last_error FROM unlearn.models WHERE name = 't_tree';
SELECT last_receipt('t_tree'), is_exact('t');

-- With nothing pending there is no new version, unless retraining is asked for.
CALL unlearn.wait('t_tree');
SELECT unlearn.refresh('t_tree');
SELECT unlearn.refresh('t_tree', 'retrain');
CALL unlearn.wait('t_tree', method => 'retrain');

-- A receipt's snapshot covers the transactions that it took in, and no later one.
BEGIN;
DELETE FROM t WHERE id <= 10;
SELECT pg_current_xact_id() AS erasure \gset
COMMIT;
SELECT pending('t_tree');
CALL unlearn.wait(source => 't');
SELECT pending('t_tree'), is_exact('t');
SELECT version, method, reason, deleted_rows, inserted_rows, pg_visible_in_snapshot(:'erasure', snapshot), started_at <= finished_at
FROM unlearn.history WHERE model = 't_tree' ORDER BY version;

-- Options merge, null resets one, and only some need a new training.
SELECT unlearn.alter_model('t_tree', '{"batch_rows": 500}');
CALL unlearn.wait('t_tree');
SELECT options, version FROM unlearn.models WHERE name = 't_tree';
SELECT unlearn.alter_model('t_tree', '{"batch_rows": null, "seed": 7, "exact_columns": "A"}');
CALL unlearn.wait('t_tree');
SELECT options, version, last_receipt(name) FROM unlearn.models WHERE name = 't_tree';
SELECT unlearn.alter_model('t_tree', '{"method": "retrain"}');
DELETE FROM t WHERE id = 11;
CALL unlearn.wait('t_tree');
SELECT last_receipt('t_tree');

-- A second model shares the triggers, and has its own queue.
SELECT unlearn.create_model('t', 'autoregressive', '{a, "(b + 1)"}', '{"epochs": 1, "hidden": 8, "max_delay": "1 day"}', 'net', false);
SELECT columns, state, trigger_count('t') FROM unlearn.models WHERE name = 'net';
DELETE FROM t WHERE id = 12;
SELECT unlearn.refresh('net', 'scrub');
SELECT last_receipt('net'), pending('net'), pending('t_tree');
DELETE FROM t WHERE id = 13;
CALL unlearn.wait();
SELECT last_receipt('net'), last_receipt('t_tree');

-- The same seed and rows give the same bytes.
SELECT unlearn.create_model('t', name => twin, options => '{"seed": 3}', background => false) FROM unnest('{one, two}'::text[]) twin;
SELECT count(*), count(DISTINCT checksum) FROM unlearn.state JOIN unlearn.definition ON id = model WHERE name IN ('one', 'two');

-- Rolling back undoes a drop and a creation alike.
BEGIN;
SELECT unlearn.drop_model('net');
SELECT unlearn.create_model('t', name => 'fleeting');
ROLLBACK;
SELECT string_agg(name, ' ' ORDER BY name) FROM unlearn.models WHERE source = 't'::regclass;

-- Dropping takes queued rows and, with the last model, the triggers; receipts stay.
SELECT array_agg(id) AS ids FROM unlearn.definition WHERE source = 't'::regclass \gset
DELETE FROM t WHERE id = 14;
SELECT unlearn.drop_model(name) FROM unnest('{net, one, two}'::text[]) name;
SELECT trigger_count('t');
BEGIN;
DELETE FROM t WHERE id = 15;
SELECT unlearn.drop_model('t_tree');
COMMIT;
SELECT unlearn.drop_model('t_tree', if_exists => true);
SELECT trigger_count('t'), count(*) FROM (SELECT model FROM unlearn.queue UNION SELECT model FROM unlearn.part UNION SELECT model FROM unlearn.state) stored
WHERE model = ANY (:'ids');
DROP TABLE t;
SELECT source, source_name, count(*) FROM unlearn.history WHERE model = 't_tree' AND source_name = 'scratch.t' GROUP BY 1, 2;
\i sql/end.psql
