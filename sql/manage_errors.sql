-- Bad input gets a SQLSTATE and a hint, and loses nothing.
\i sql/begin.psql
CREATE TABLE t AS SELECT a, b, '{}'::jsonb AS doc, now() AS at FROM digits;
SELECT model('t', '{a, b}');
DELETE FROM t WHERE a = 0 AND b = 0;

-- Sources
CREATE TEMP TABLE passing (a int);
CREATE UNLOGGED TABLE unlogged (a int);
CREATE TABLE parent (a int);
CREATE TABLE child () INHERITS (parent);
CREATE TABLE documents (doc jsonb);
SELECT f.* FROM unnest(ARRAY[NULL, '-', 'digits', 'passing', 'unlogged', 'parent', 'documents', 'pg_class', 'unlearn.queue']) source,
    failure(format('SELECT unlearn.create_model(%L)', source)) f;

-- Columns
SELECT f.* FROM unnest(ARRAY['{}', '{NULL}', '{nope}', '{a, A}', '{doc}', '{(1)}', '{ctid}', '{"(a + random())"}', '{"(at::date)"}', '{"(SELECT 1)"}']) columns,
    failure(format($$SELECT unlearn.create_model('t', columns => %L)$$, columns)) f;

-- Names
SELECT f.* FROM unnest(ARRAY['t', '', repeat('x', 201)]) name, failure(format($$SELECT unlearn.create_model('t', name => %L)$$, name)) f;
SELECT f.* FROM unnest(ARRAY[$$refresh('nope')$$, $$drop_model('nope')$$, $$alter_model('nope', '{}')$$, 'refresh(NULL)', 'drop_model(NULL)', $$alter_model('t', NULL)$$]) call,
    failure('SELECT unlearn.' || call) f;

-- Unknown words get a list of the known ones.
SELECT code, message, hint ~ 'tree, .*autoregressive' FROM failure($$SELECT unlearn.create_model('t', 'forest')$$);
SELECT code, message, hint ~ 'batch_rows.*max_size' FROM failure($$SELECT unlearn.alter_model('t', '{"epochs": 1}')$$);
SELECT code, message, hint ~ 'subtract.*retrain' FROM failure($$SELECT unlearn.refresh('t', 'scrub')$$);
SELECT code, message, hint ~ 'finetune' AND hint !~ 'stale' FROM failure($$SELECT unlearn.create_model('t', 'autoregressive', options => '{"method": "stale"}')$$);

-- Option values
SELECT f.* FROM unnest(ARRAY['[]', '1', '{"batch_rows": 0}', '{"batch_rows": 1.5}', '{"batch_rows": true}', '{"batch_rows": "NaN"}', '{"max_delay": -1}',
    '{"max_delay": "soon"}', '{"max_size": "1 kB"}', '{"method": 1}', '{"exact_columns": ["at"]}', '{"exact_columns": [["a"]]}']) options,
    failure(format($$SELECT unlearn.alter_model('t', %L)$$, options)) f;

-- Places where the calls cannot work
BEGIN READ ONLY;
SELECT * FROM failure($$SELECT unlearn.refresh('t')$$);
SELECT * FROM failure($$SELECT unlearn.drop_model('t')$$);
COMMIT;
BEGIN;
CALL unlearn.wait('t');
\echo :SQLSTATE
ROLLBACK;
CALL unlearn.wait('nope');
\echo :SQLSTATE
CALL unlearn.wait('t', source => 'parent');
\echo :SQLSTATE
\set VERBOSITY sqlstate
CALL unlearn.wait('t', method => 'scrub');
SELECT unlearn.capture();

SELECT name, options, state, version, pending(name), is_exact('t') FROM unlearn.models WHERE source = 't'::regclass;
\i sql/end.psql
