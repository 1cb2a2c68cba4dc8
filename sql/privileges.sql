-- A model shows a role nothing that SELECT would not, and only its table's owner changes it.
\i sql/begin.psql
CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
CREATE ROLE regress_partial;
CREATE ROLE regress_writer;
SET ROLE regress_owner;
CREATE TABLE t AS TABLE digits;
GRANT SELECT ON t TO regress_reader;
GRANT SELECT (a) ON t TO regress_partial;
GRANT INSERT ON t TO regress_writer;
SELECT unlearn.create_model('t', columns => '{a, b}', options => '{"max_delay": "1 day"}', name => 't');
CALL unlearn.wait();
RESET ROLE;
CREATE VIEW sights AS
SELECT (SELECT array_agg(row_count) FROM unlearn.models WHERE name = 't') AS models,
       (SELECT array_agg(inserted_rows) FROM unlearn.history WHERE model = 't' AND version = 1) AS history,
       (SELECT array_agg(code) FROM unnest(ARRAY[$$approx_count('t', 'a = 1')$$, $$approx_count('t', 'b = 1')$$, $$approx_sum('t', 'b', 'a = 1')$$]) call,
                                    failure('SELECT ' || call)) AS refusals;
GRANT SELECT ON sights TO PUBLIC;

SET ROLE regress_reader;
TABLE sights;
SELECT DISTINCT code, message
FROM unnest(ARRAY[$$create_model('t')$$, $$alter_model('t', '{}')$$, $$refresh('t')$$, $$drop_model('t')$$]) call, failure('SELECT unlearn.' || call);
CALL unlearn.wait('t');
CALL unlearn.wait(source => 't');
SET ROLE regress_partial;
TABLE sights;

-- Writing needs no right on the extension, and gives none.
SET ROLE regress_writer;
INSERT INTO t VALUES (1, 1);
TABLE sights;
SELECT * FROM failure($$SELECT approx_count('t')$$);
CALL unlearn.wait();
SET ROLE regress_owner;
SELECT pending('t');

-- Not even the owner reaches the stored rows.
SELECT count(*)
FROM pg_class WHERE relnamespace = 'unlearn'::regnamespace AND relkind IN ('m', 'S')
    AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER');

-- Row-level security shuts out those to whom it applies, even in a session that had answers.
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON t USING (a = 1);
TABLE sights;
SET ROLE regress_reader;
TABLE sights;
SELECT * FROM failure($$SELECT approx_count('t')$$);
SET ROLE regress_owner;
ALTER TABLE t FORCE ROW LEVEL SECURITY;
TABLE sights;
CALL unlearn.wait('t', method => 'retrain');
ALTER TABLE t DISABLE ROW LEVEL SECURITY;
SELECT is_exact('t');

REVOKE SELECT ON t FROM regress_reader;
SET ROLE regress_reader;
TABLE sights;

-- A model goes with its table's ownership, and a dropped table's receipts stay with its owner.
RESET ROLE;
ALTER TABLE t OWNER TO regress_writer;
SET ROLE regress_owner;
SELECT code FROM failure($$SELECT unlearn.refresh('t')$$);
SET ROLE regress_writer;
SELECT unlearn.refresh('t', 'retrain');
DROP TABLE t;
SELECT max(version) FROM unlearn.history WHERE model = 't';
SET ROLE regress_partial;
SELECT count(*) FROM unlearn.history WHERE model = 't';
RESET ROLE;
DROP ROLE regress_owner, regress_reader, regress_partial, regress_writer;
\i sql/end.psql
