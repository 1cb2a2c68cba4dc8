-- Private counts: errors, answers, the budget, and what each role can see.
\i sql/begin.psql
CREATE ROLE regress_reader;
CREATE ROLE regress_stranger;
CREATE ROLE regress_owner;
SET ROLE regress_owner;
CREATE TABLE visits AS
SELECT n % 20 AS x, (n / 20 % 10)::float8 AS y, 'v' || n AS note FROM generate_series(1, 2000) n
UNION ALL VALUES (NULL::int, 1::float8, ''), (1, 'NaN', ''), (1, 'Infinity', ''), (99, 1, '');
CREATE FUNCTION private(source regclass, options jsonb = '{}', name text = 'm', columns text[] = '{x,y}')
RETURNS text LANGUAGE sql AS $$
    SELECT unlearn.create_model(source, 'spatial', columns,
        '{"epsilon": 0.1, "bounds": [0, 0, 39, 39], "cell_width": 2, "epochs": 0.5}' || options, name)
$$;
CREATE FUNCTION answers(model text = 'm') RETURNS float8[] LANGUAGE sql AS $$
    SELECT array_agg(unlearn.private_count(model, 0, 0, n, n)) FROM generate_series(0, 39) n
$$;
CREATE VIEW spent AS
SELECT source, count(*), round(sum(epsilon)::numeric, 6) FROM unlearn.ledger GROUP BY 1 ORDER BY source::text;

-- Bad definitions are refused at once, and spend nothing.
SELECT failure(format($$SELECT private('visits', %L)$$, options)) FROM unnest(ARRAY[
    '{"epsilon": null}', '{"epsilon": 0}', '{"epsilon": -1}', '{"budget": 0.05}', '{"bounds": null}',
    '{"bounds": [0, 0, 1]}', '{"bounds": [0, 1, 1, 1]}', '{"bounds": [[0, 0, 1, 1], [0, 0, 2, 2]]}',
    '{"cell_width": 0.001}', '{"workload": [[0, 0, 1, 1], 5]}', '{"workload": []}',
    '{"readers": "regress_nobody"}', '{"method": "finetune"}', '{"hidden": [1,1,1,1,1,1,1,1,1]}']) options;
SELECT failure(format($$SELECT private('visits', columns => %L)$$, columns))
FROM unnest(ARRAY['{x}', '{x,y,note}', '{x,note}', '{x,(1/y)}']) columns;
SELECT failure($$SELECT unlearn.create_model('visits', 'spatial', '{x,y}',
                        '{"epsilon": 1, "bounds": [0, 0, 9, 9]}', background => false)$$);
BEGIN;
SET LOCAL ROLE NONE;
SET LOCAL unlearn.training_memory = '16MB';
SELECT failure($$SELECT private('visits', '{"cell_width": 0.05}')$$);
CREATE VIEW seen AS TABLE visits;
CREATE MATERIALIZED VIEW kept AS TABLE visits;
SELECT failure($$SELECT private('seen')$$) UNION ALL SELECT failure($$SELECT private('kept')$$);
ROLLBACK;

-- Nothing is collected before the commit, so a rollback has seen nothing.
BEGIN;
SELECT private('visits');
SELECT failure('SELECT answers()');
ROLLBACK;
CALL unlearn.wait();
TABLE spent;

-- With next to no noise, answers are those of closed rectangles inside the bounds.
CREATE TABLE clear AS TABLE visits;
SELECT private('clear', '{"epsilon": 1000, "workload": [[0, 0, 5, 5]]}', 'clear');
CALL unlearn.wait();
SELECT round(unlearn.private_count('clear', a, b, c, d)),
       (SELECT count(*) FROM clear WHERE x BETWEEN a AND least(c, 39) AND y BETWEEN b AND least(d, 39))
FROM (VALUES (3, 4, 3, 4), (2.5, 2.5, 9, 6.5), (30, 30, 35, 35), (50, 0, 100, 5),
             ('-Infinity'::float8, 0, 'Infinity'::float8, 'Infinity'::float8)) q (a, b, c, d);
SELECT unlearn.private_count('clear', NULL, 0, 1, 1), unlearn.private_count(NULL, 0, 0, 1, 1);
SELECT failure($$SELECT unlearn.private_count('clear', 2, 0, 1, 1)$$);
SELECT code FROM failure($$SELECT unlearn.private_count('clear', 0, 0, 'NaN', 1)$$);
DROP TABLE clear;

SELECT private('visits', '{"readers": "regress_reader", "seed": 1}');
CALL unlearn.wait('m');
SELECT answers() AS first \gset
SELECT state, version, row_count, pending_deletes, pending_inserts, binned_columns, size_bytes > 0
FROM unlearn.models;
SELECT version, method, reason, deleted_rows, inserted_rows FROM unlearn.history WHERE model = 'm';

-- No other function reads it, or the table on its behalf.
SELECT message FROM unnest(ARRAY[
    $$unlearn.refresh('m')$$, $$unlearn.refresh('m', 'retrain')$$, $$unlearn.compare_methods('m', 'x = 1')$$,
    $$unlearn.drift('m')$$, $$unlearn.belief('m', 'x = 1')$$,
    $$unlearn.log_likelihood('m', (1, 1, '')::visits)$$, $$approx_count('visits')$$,
    $$unlearn.synthesize(NULL::visits, 1, model => 'm')$$, $$unlearn.predict('m', (1, 1, '')::visits)$$,
    $$unlearn.estimate('visits', model => 'm')$$]) call, failure('SELECT ' || call);

-- Readers get answers and nothing else, and strangers nothing.
SET ROLE regress_reader;
SELECT answers() = :'first';
SELECT (SELECT count(*) FROM unlearn.models), (SELECT count(*) FROM unlearn.history),
       (SELECT count(*) FROM unlearn.ledger), (SELECT count(*) FROM unlearn.visible_collections());
SELECT code, message FROM unnest(ARRAY[
    $$approx_count('visits', model => 'm')$$, $$unlearn.estimate('visits')$$, $$unlearn.drift('m')$$,
    $$unlearn.compare_methods('m', 'true')$$, $$unlearn.explain('TABLE visits')$$, $$unlearn.refresh('m')$$,
    $$unlearn.alter_model('m', '{"budget": 9}')$$, $$unlearn.drop_model('m')$$,
    '* FROM unlearn.collection', '* FROM unlearn.spend']) call, failure('SELECT ' || call);
CALL unlearn.wait('m', method => 'retrain');
SET ROLE regress_stranger;
SELECT failure('SELECT answers()');

-- The right stays with the role, and not with its name.
RESET ROLE;
BEGIN;
ALTER ROLE regress_reader RENAME TO regress_renamed;
CREATE ROLE regress_reader;
SELECT options->>'readers' FROM unlearn.models;
SET ROLE regress_renamed;
SELECT answers() = :'first';
SET ROLE regress_reader;
SELECT code FROM failure('SELECT answers()');
RESET ROLE;
DROP ROLE regress_renamed;
SELECT options ? 'readers' FROM unlearn.models;
INSERT INTO unlearn.dumped
SELECT 'model', ARRAY[(pg_identify_object('pg_class'::regclass, source, 0)).identity, kind, '{x,y}',
                      (options || '{"readers": "regress_renamed"}')::text, 'n', '1', NULL, NULL]
FROM unlearn.models;
ROLLBACK;
SET ROLE regress_owner;
SELECT unlearn.alter_model('m', '{"readers": "public"}');
SET ROLE regress_stranger;
SELECT answers() = :'first';
SET ROLE regress_owner;
SELECT unlearn.alter_model('m', '{"readers": null}');
SET ROLE regress_reader;
SELECT code FROM failure('SELECT answers()');
SET ROLE regress_owner;

-- Changes leave no trace, even where another model has them captured.
SELECT trigger_count('visits');
SELECT model('visits', '{x}');
SELECT failure($$SELECT answers('visits')$$);
DELETE FROM visits WHERE x < 5;
INSERT INTO visits VALUES (30, 30);
ALTER TABLE visits DISABLE TRIGGER USER;
ALTER TABLE visits ENABLE TRIGGER USER;
RESET ROLE;
SELECT count(*) FROM unlearn.queue JOIN unlearn.definition ON id = model WHERE name = 'm';
SET ROLE regress_owner;
CALL unlearn.wait(source => 'visits');
SELECT pending('visits');
CALL unlearn.wait(method => 'retrain');
BEGIN;
TRUNCATE visits;
SELECT answers() = :'first';
ROLLBACK;
SELECT unlearn.drop_model('visits');
SELECT trigger_count('visits');
SELECT answers() = :'first', state, version FROM unlearn.models;

-- New options and new column types fit the same collection again, for free.
SET client_min_messages = notice;
SELECT unlearn.alter_model('m', '{"epochs": 1, "epsilon": 0.2, "bounds": [0, 0, 49, 49]}');
SET client_min_messages = warning;
CALL unlearn.wait('m');
SELECT answers() <> :'first', last_receipt('m');
SELECT unlearn.alter_model('m', '{"epochs": 0.5, "epsilon": 0.1, "bounds": [0, 0, 39, 39]}');
ALTER TABLE visits RENAME x TO lon;
ALTER TABLE visits ALTER lon TYPE numeric, DROP note;
CALL unlearn.wait('m');
SELECT answers() = :'first', columns FROM unlearn.models;
SELECT count(DISTINCT snapshot::text) FROM unlearn.history WHERE model = 'm';
TABLE spent;

-- A new collection needs budget, and has new noise whatever the seed.
CALL unlearn.wait('m', method => 'retrain');
SELECT unlearn.alter_model('m', '{"budget": 0.3}');
CALL unlearn.wait('m', method => 'retrain');
SELECT answers() AS second \gset
CALL unlearn.wait('m', method => 'retrain');
SELECT answers() <> :'second', last_receipt('m');
CALL unlearn.wait('m', method => 'retrain');

-- The ledger outlives the model, and follows the table.
BEGIN;
SET LOCAL client_min_messages = notice;
ALTER TABLE visits ALTER y TYPE text;
ROLLBACK;
BEGIN;
ALTER TABLE visits DROP y;
SELECT count(*) FROM unlearn.models;
ROLLBACK;
SELECT unlearn.drop_model('m');
ALTER TABLE visits RENAME TO stays;
TRUNCATE stays;
SELECT failure($$SELECT private('stays', '{"budget": 0.3}', 'other', '{lon,y}')$$);
TABLE spent;

-- Two requests that each fit the budget do not both get it.  An empty table is no special case.
SELECT private('stays', '{"budget": 0.4}', name, '{lon,y}') FROM unnest('{one,two}'::text[]) name;
CALL unlearn.wait('one');
DO $$ BEGIN
    WHILE EXISTS (SELECT FROM unlearn.models WHERE name = 'two' AND state <> 'failed') LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
SELECT name, state, last_error FROM unlearn.models ORDER BY name;
SELECT unlearn.alter_model('two', '{"budget": 1}');
CALL unlearn.wait('two');
TABLE spent;
DROP TABLE stays;

-- Partitions share their table's spends, in both directions and after they leave.
CREATE TABLE zones (x int, y int) PARTITION BY LIST (x);
CREATE TABLE zone1 PARTITION OF zones FOR VALUES IN (1);
SELECT private('zones');
CALL unlearn.wait('m');
CREATE TABLE zone2 PARTITION OF zones FOR VALUES IN (2);
ALTER TABLE zones DETACH PARTITION zone1;
CREATE TABLE other_zones (LIKE zones) PARTITION BY LIST (x);
ALTER TABLE other_zones ATTACH PARTITION zone1 FOR VALUES IN (1);
SELECT (failure(format($$SELECT private(%L, name => 'n')$$, source))).message
FROM unnest('{zone1,zone2,other_zones}'::text[]) source;
SELECT state, version FROM unlearn.models;
DROP TABLE zones;
RESET ROLE;
SELECT count(*) FROM unlearn.collection;
\i sql/end.psql
DROP ROLE regress_reader, regress_stranger, regress_owner;
