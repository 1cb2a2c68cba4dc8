-- log_likelihood, drift, compare_methods, and the check after an update.
\i sql/begin.psql
CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
SET ROLE regress_owner;

-- The second partition has its columns in another order.
CREATE TABLE t (id int, plan text, age int, note text) PARTITION BY RANGE (id);
CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (1000);
CREATE TABLE t2 (note text, age int, plan text, id int);
ALTER TABLE t ATTACH PARTITION t2 DEFAULT;
INSERT INTO t SELECT n, chr(97 + n % 4), 20 + 5 * (n % 4) + n / 4 % 10, 'secret' FROM generate_series(0, 2999) n;
GRANT SELECT (plan, age) ON t TO regress_reader;
SELECT model('t', '{plan, age}');
SELECT unlearn.create_model('t', 'autoregressive', '{plan, age}', name => 'net', background => false,
    options => '{"hidden": 32, "epochs": 10, "batch_size": 128, "max_delay": "1 day"}');

-- Each of the 40 kinds of row is as likely as the others.  Fields are matched by name.
SELECT model, abs(avg(unlearn.log_likelihood(model, t)) + ln(40)) < 0.1
FROM t, unnest('{t, net}'::text[]) model WHERE id < 40 GROUP BY 1 ORDER BY 1;
SELECT age, unlearn.log_likelihood('net', input) > -5
FROM (VALUES (22::bigint, 'a'::varchar), (42, 'a'), (1000, 'a'), (NULL, 'a')) input (age, plan);
SELECT unlearn.log_likelihood('net', NULL::t);
SELECT code, message FROM unnest(ARRAY['1', 'ROW(1, 2)', 'r) FROM (SELECT 1 AS plan, point(1, 2) AS age) r WHERE (true']) input,
                          failure('SELECT unlearn.log_likelihood(''net'', ' || input || ')');

-- Drift
SELECT * FROM unlearn.drift('net');
BEGIN;
DELETE FROM t WHERE id < 400;
SELECT (unlearn.drift('net')).shifted, (unlearn.drift('t')).shifted;
DELETE FROM t WHERE age = 30;
SELECT (unlearn.drift('net')).shifted, (unlearn.drift('t')).shifted;
TRUNCATE t;
INSERT INTO t VALUES (1, 'a', 20);
SELECT * FROM unlearn.drift('net');
SELECT unlearn.log_likelihood('net', t) FROM t;
ROLLBACK;

-- A comparison counts pending changes, may filter on any column, and changes nothing.
DELETE FROM t WHERE id < 40;
BEGIN READ ONLY;
SELECT method, count(value),
       bool_and(value < 0.15) FILTER (WHERE metric = 'retain_error') AS accurate,
       bool_and(value < 0.2) FILTER (WHERE metric = 'delete_error') AS forgets,
       bool_and(value < -6) FILTER (WHERE metric = 'delete_log_likelihood') AS finds_unlikely,
       bool_and(value < 0.01) FILTER (WHERE metric = 'js_divergence') AS fits
FROM unlearn.compare_methods('net', 'age BETWEEN 25 AND 28 AND note IS NOT NULL',
                             '{finetune, scrub, neggrad_plus, retrain, stale, stale}')
GROUP BY 1 ORDER BY 1;
SELECT value < 0.3 FROM unlearn.compare_methods('net', 'age BETWEEN 25 AND 28', '{sisa}') WHERE metric = 'delete_error';
SELECT method, string_agg(metric, ' ' ORDER BY metric), bool_and(value < 0.05) FILTER (WHERE metric ~ 'error|js')
FROM unlearn.compare_methods('t', 'id % 10 = 0') GROUP BY 1 ORDER BY 1;
COMMIT;
SELECT name, version, pending(name), (SELECT count(*) FROM t) FROM unlearn.models WHERE source = 't'::regclass ORDER BY 1;

SELECT code, message
FROM unnest(ARRAY[$$'none', 'true'$$, $$'t', NULL$$, $$'t', 'true'$$, $$'t', 'age < 0'$$, $$'t', 'random() < 0.5'$$,
                  $$'t', 'true; DROP TABLE t'$$, $$'t', 'note::int = 1'$$, $$'t', 'age = 20', '{scrub}'$$,
                  $$'t', 'age = 20', '{NULL}'$$]) arguments,
     failure('SELECT unlearn.compare_methods(' || arguments || ')');

-- Comparing takes ownership, and all three are refused under row-level security.
CREATE VIEW refusals AS
SELECT array_agg(code)
FROM unnest(ARRAY[$$log_likelihood('t', r) FROM (SELECT 'a' AS plan, 20 AS age) r$$, $$drift('t')$$,
                  $$compare_methods('t', 'age = 20', '{}')$$]) call, failure('SELECT unlearn.' || call);
GRANT SELECT ON refusals TO PUBLIC;
SET ROLE regress_reader;
TABLE refusals;
SET ROLE regress_owner;
REVOKE SELECT (age) ON t FROM regress_reader;
SET ROLE regress_reader;
TABLE refusals;
SET ROLE regress_owner;
ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
TABLE refusals;
ALTER TABLE t DISABLE ROW LEVEL SECURITY;

-- A run that diverges is never published.
DELETE FROM t WHERE id % 3 = 0;
SELECT unlearn.alter_model('net', '{"method": "neggrad_plus", "beta": 0}');
SELECT method, count(value) FROM unlearn.compare_methods('net', 'age = 20', '{neggrad_plus}') GROUP BY 1;
SELECT * FROM failure($$SELECT unlearn.refresh('net')$$);
CALL unlearn.wait('net');
SELECT state, version, pending(name), last_error FROM unlearn.models WHERE name = 'net';
CALL unlearn.wait('net');
SELECT last_receipt('net');

-- An update that does not forget gives way to a retraining, unless its method was asked for.
SELECT unlearn.alter_model('net', '{"method": "scrub", "alpha": 1}');
DELETE FROM t WHERE plan = 'c' AND id % 5 > 0;
BEGIN;
SELECT unlearn.refresh('net', 'scrub');
SELECT last_receipt('net');
ROLLBACK;
CALL unlearn.wait('net');
SELECT last_receipt('net');
SELECT code, message FROM failure($$SELECT unlearn.alter_model('net', '{"method": "neggrad"}')$$);

RESET ROLE;
DROP OWNED BY regress_owner, regress_reader;
DROP ROLE regress_owner, regress_reader;
\i sql/end.psql
