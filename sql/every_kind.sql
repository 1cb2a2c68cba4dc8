-- Every kind, and a model of a view, through every way of changing rows and every kind of DDL.
\i sql/begin.psql
CREATE ROLE regress_heir;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE owners AS SELECT n AS owner, n % 2 AS team, 'glad'::mood AS temper FROM generate_series(0, 9) n;
ALTER TABLE owners ADD PRIMARY KEY (owner);
CREATE TABLE t (id int PRIMARY KEY, a int REFERENCES owners ON DELETE CASCADE, b int, m mood DEFAULT 'glad', c int DEFAULT 0)
PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (200);
CREATE TABLE high PARTITION OF t FOR VALUES FROM (200) TO (1000);
INSERT INTO t SELECT id, a, b, (enum_range(NULL::mood))[1 + b % 2] FROM digits WHERE id <= 300;
CREATE VIEW joined AS SELECT a, team FROM t JOIN owners ON owner = a;
SELECT count(unlearn.create_model(source, kind, columns, options, name)) FROM (
    SELECT 't'::regclass, kind, '{a, b, m, c}'::text[], '{"max_delay": "1 day"}' || options::jsonb, kind FROM (VALUES
        ('tree', '{}'),
        ('autoregressive', '{"epochs": 1, "hidden": 8}'),
        ('mdn', '{"epochs": 1, "hidden": 8, "measure": "b"}'),
        ('vae', '{"epochs": 1, "hidden": 8}'),
        ('classifier', '{"epochs": 1, "hidden": 8, "target": "m"}'),
        ('completion', '{"epochs": 1, "hidden": 8, "aggregate": "sum", "measure": "b", "total_rows": 1000, "complete": {"owners": "temper = ''sad''"}}'),
        ('sketch', '{"epochs": 1, "hidden": 8, "aggregate": "sum", "measure": "b", "workload": ["m = ''sad''", "b < 3"]}')
    ) kinds (kind, options)
    UNION ALL VALUES ('joined'::regclass, 'tree', '{a, team}'::text[], '{"max_delay": "1 day"}'::jsonb, 'view'),
        ('t', 'spatial', '{a, b}', '{"epsilon": 1, "bounds": [0, 0, 9, 9], "cell_width": 2, "epochs": 0.1}', 'spatial')
) models (source, kind, columns, options, name);

-- The models that answer, and of those that follow rows, the ones that hold as many as there are.
-- A network's update also compares each column's counts with the table, and retrains if they differ.
CREATE FUNCTION status(OUT answering bigint, OUT current bigint, OUT exact boolean, OUT missed bigint) LANGUAGE sql AS $$
    SELECT count(*) FILTER (WHERE state IN ('ready', 'updating') AND 'no error' = (failure(format('SELECT ' || CASE
               WHEN kind = 'vae' THEN 'unlearn.log_likelihood(%2$L, r) FROM %1$s r LIMIT 1'
               WHEN kind = 'classifier' THEN 'unlearn.predict(%2$L, r) FROM %1$s r LIMIT 1'
               WHEN kind = 'spatial' THEN 'unlearn.private_count(%2$L, 0, 0, 5, 5)'
               WHEN kind IN ('mdn', 'completion', 'sketch') THEN 'approx_sum(%L, %3$L, model => %2$L)'
               ELSE 'approx_count(%L, model => %L)' END, source, name, options ->> 'measure'))).message),
           count(*) FILTER (WHERE row_count = (SELECT count(*) FROM joined) AND pending(name) = '-0 +0'),
           bool_and(is_exact(source)) FILTER (WHERE kind = 'tree'),
           (SELECT count(*) FROM unlearn.history WHERE reason = 'some changes were not captured')
    FROM unlearn.models
$$;
CREATE VIEW queued AS SELECT pending(name), count(*) FROM unlearn.models WHERE kind <> 'spatial' AND name <> 'view' GROUP BY 1;
\set check 'CALL unlearn.wait(); SELECT * FROM status();'
:check

-- Rows
COPY t (id, a, b) FROM stdin;
301	1	1
\.
MERGE INTO t USING (VALUES (1), (2), (302)) s (id) ON t.id = s.id
WHEN MATCHED AND t.id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET a = 0 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 0, 0);
INSERT INTO t VALUES (3, 0, 0), (303, 0, 0) ON CONFLICT (id) DO UPDATE SET a = 0;
BEGIN ISOLATION LEVEL SERIALIZABLE;
DELETE FROM low WHERE id = 4;
SAVEPOINT s;
DELETE FROM t;
ROLLBACK TO s;
UPDATE t SET id = 304 WHERE id = 5;
SET LOCAL session_replication_role = replica;
DELETE FROM t WHERE id = 6;
COMMIT;
TABLE queued;
:check
DELETE FROM owners WHERE owner = 9;
TABLE queued;
:check

-- Partitions
CREATE TABLE extra (LIKE t INCLUDING DEFAULTS);
INSERT INTO extra SELECT 1000 + id, a, b FROM t WHERE id < 50;
ALTER TABLE t ATTACH PARTITION extra FOR VALUES FROM (1000) TO (2000);
:check
TRUNCATE extra;
:check
CREATE SCHEMA elsewhere CREATE TABLE newest PARTITION OF scratch.t DEFAULT;
INSERT INTO t VALUES (1000, 1, 1), (2000, 1, 1);
TABLE queued;
ALTER TABLE t DETACH PARTITION extra;
:check
DROP TABLE elsewhere.newest;
:check

-- Updates that no trigger saw, and then ones where no event trigger saw the triggers stop
ALTER TABLE low DISABLE TRIGGER ALL;
UPDATE t SET a = 0 WHERE a = 1;
ALTER TABLE low ENABLE TRIGGER ALL;
:check
BEGIN;
ALTER EVENT TRIGGER unlearn_ddl_end DISABLE;
SELECT format('ALTER TABLE low %%s TRIGGER %I', tgname) AS switch FROM pg_trigger WHERE tgrelid = 'low'::regclass AND tgname ~ 'rows' \gset
SELECT message FROM failure(format(:'switch', 'DISABLE'));
UPDATE low SET a = 0 WHERE a = 2;
SELECT message FROM failure(format(:'switch', 'ENABLE ALWAYS'));
ALTER EVENT TRIGGER unlearn_ddl_end ENABLE ALWAYS;
SELECT message FROM failure($$SELECT approx_count('t', 'a = 2', 'tree')$$);
SELECT state, count(*) FROM unlearn.models GROUP BY 1 ORDER BY 1;
COMMIT;
:check
SELECT last_receipt(name), count(*) FROM unlearn.models GROUP BY 1 ORDER BY 1;

-- None of this costs a model its version or its queue.
SELECT sum(version) AS versions FROM unlearn.models \gset
DELETE FROM t WHERE id = 7;
ALTER TABLE t RENAME b TO "B b";
ALTER TABLE t RENAME m TO feeling;
ALTER TABLE t ADD note text DEFAULT 'x';
ALTER TABLE t RENAME TO u;
ALTER TABLE u SET SCHEMA elsewhere;
ALTER TABLE owners RENAME TO keepers;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
ALTER TABLE elsewhere.u OWNER TO regress_heir;
ALTER TABLE keepers OWNER TO regress_heir;
VACUUM FULL elsewhere.u;
CLUSTER elsewhere.u USING t_pkey;
VACUUM FULL pg_trigger, unlearn.queue, unlearn.part, unlearn.state;
INSERT INTO elsewhere.u VALUES (305, 1, 1, 'calm');
SELECT sum(version) = :versions FROM unlearn.models;
SELECT coalesce(options -> 'workload', options -> 'complete') FROM unlearn.models WHERE kind IN ('completion', 'sketch') ORDER BY kind;
TABLE queued;
:check

-- These retrain them.
ALTER TABLE elsewhere.u ALTER "B b" TYPE numeric USING "B b" / 2.0;
:check
ALTER TABLE elsewhere.u DROP c;
:check
TRUNCATE elsewhere.u;
CALL unlearn.wait();
INSERT INTO elsewhere.u SELECT id, a, b FROM digits WHERE id < 100 AND a < 9;
:check

-- However the table goes, nothing of its models stays.
CREATE VIEW remains AS
SELECT count(*) FROM (SELECT id FROM unlearn.definition UNION SELECT model FROM unlearn.state UNION SELECT model FROM unlearn.part
                      UNION SELECT model FROM unlearn.queue UNION SELECT model FROM unlearn.collection) stored;
BEGIN;
DELETE FROM elsewhere.u WHERE id = 1;
SAVEPOINT s;
DROP TABLE elsewhere.u CASCADE;
TABLE remains;
ROLLBACK TO s;
DROP EXTENSION unlearn CASCADE;
DELETE FROM elsewhere.u WHERE id = 2;
ROLLBACK TO s;
DROP SCHEMA elsewhere, public CASCADE;
ROLLBACK;
BEGIN;
DELETE FROM elsewhere.u WHERE id = 1;
DROP OWNED BY regress_heir CASCADE;
COMMIT;
TABLE remains;
DROP SCHEMA elsewhere;
DROP ROLE regress_heir;
SELECT tamper('DELETE FROM unlearn.spend; DELETE FROM unlearn.receipt') \gset
\i sql/end.psql
