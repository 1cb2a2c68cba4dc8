-- What the planner takes from models, and each case in which it keeps PostgreSQL's estimate.
SET client_min_messages = warning;
CREATE TABLE trips (id int PRIMARY KEY, a int, b int, city text, token text, day date, extra int) WITH (autovacuum_enabled = off);
INSERT INTO trips SELECT i, i % 10, i % 10, 'city ' || i % 10, md5(i::text), current_date - i % 10, i % 4 FROM generate_series(1, 20000) i;
CREATE TABLE unmodelled AS SELECT 1 AS a;
ANALYZE trips, unmodelled;
CREATE FUNCTION pg_temp.why(filter text) RETURNS TABLE (model text, estimate float8, stock_estimate float8, reason text)
LANGUAGE sql AS $$ SELECT model, estimate, stock_estimate, reason FROM unlearn.explain('SELECT * FROM trips WHERE ' || filter) $$;
CREATE FUNCTION pg_temp.planned(query text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE plan json; BEGIN EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan; RETURN plan->0->'Plan'->>'Plan Rows'; END $$;

BEGIN;
SELECT unlearn.create_model('trips');
SELECT * FROM pg_temp.why('a = 1 AND b = 1');
ROLLBACK;
SELECT unlearn.create_model('trips', 'tree', '{id, a, b, city, token, day}', '{"max_delay": "1 day", "batch_rows": 1000000}', background => false);

-- Taken whole
CREATE FUNCTION pg_temp.one() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT min(a) FROM trips WHERE a > 0 AND b > 0); END $$;
SELECT filter, w.* FROM unnest(ARRAY[
    'a = 1 AND b = 1', 'a = 1 AND b = 2', 'a = 1 OR b = 1', $$a = 1 AND city LIKE '%1'$$, 'a < 2 AND day > now()::date - 2',
    'a = pg_temp.one() AND b = 1']) filter, pg_temp.why(filter) w;

-- Taken in part
SELECT filter, w.* FROM unnest(ARRAY[
    'extra = 1', 'b = $1', 'a = b + extra * 0', 'random() < 0.5', $$token < '8'$$, 'b IN (SELECT a FROM unmodelled) IS TRUE']) filter,
    pg_temp.why($$a = 1 AND city = 'city 1' AND $$ || filter) w WHERE model IS NOT NULL;

-- Not taken.  An error on a value that the query never meets is neither raised nor quoted.
SELECT filter, w.* FROM unnest(ARRAY[
    'true', 'id = 5 AND a = 5', 'id IN (1, 2, 3)', 'a = $1 AND b = $2', 'extra = 1', 'a = 1 AND 10 / b > 1', 'a = 77 AND city::int > 0']) filter,
    pg_temp.why(filter) w;
SELECT count(*) FROM trips WHERE CASE WHEN a = 1 THEN 10 / b > 1 END;
SELECT count(*) FROM trips WHERE a = 1 AND 10 / b > 1;
SELECT * FROM pg_temp.why((SELECT string_agg(format('(a = %s AND id = %s)', i % 10, i), ' OR ') FROM generate_series(1, 100) i));
SELECT * FROM unlearn.explain('SELECT * FROM unmodelled, trips TABLESAMPLE SYSTEM (50) WHERE unmodelled.a = 1 AND b = 1');

-- The setting reaches prepared statements.
PREPARE correlated AS SELECT * FROM trips WHERE a = 1 AND b = 1;
SELECT pg_temp.planned('EXECUTE correlated');
SET unlearn.planner = off;
SELECT pg_temp.planned('EXECUTE correlated'), * FROM pg_temp.why('a = 1 AND b = 1');
RESET unlearn.planner;
PREPARE bound (int) AS SELECT * FROM trips WHERE a = $1 AND b = $1;
SELECT pg_temp.planned('EXECUTE correlated') AS correlated, pg_temp.planned('EXECUTE bound (1)') AS bound;

-- Pending changes scale the estimate, until they are too many.  A new version replans.
BEGIN;
DELETE FROM trips WHERE id <= 2000;
SELECT * FROM pg_temp.why('a = 1 AND b = 1');
DELETE FROM trips WHERE id <= 10000;
SELECT model, reason FROM pg_temp.why('a = 1 AND b = 1');
SELECT unlearn.refresh('trips_tree');
SELECT pg_temp.planned('EXECUTE correlated');
ROLLBACK;
BEGIN;
INSERT INTO trips (id, a, b) SELECT -i, 1, 2 FROM generate_series(1, 3000) i;
SELECT estimate FROM pg_temp.why('a = 1 AND b = 2');
ROLLBACK;
BEGIN;
SET LOCAL unlearn.queue_limit = 10;
SAVEPOINT writes_its_rows;
DELETE FROM trips WHERE id <= 100;
RELEASE writes_its_rows;
SELECT model, reason FROM pg_temp.why('a = 1 AND b = 1');
ROLLBACK;
BEGIN;
ALTER TABLE trips DISABLE TRIGGER USER;
SELECT model, reason FROM pg_temp.why('a = 1 AND b = 1');
ROLLBACK;

-- The model with the most of the filter's columns is chosen, and a damaged one is passed over.
BEGIN;
SELECT unlearn.create_model('trips', 'tree', '{a, extra}', name => 'narrow', background => false);
SELECT filter, model, estimate FROM unnest(ARRAY['a = 1 AND extra = 1', 'a = 1 AND b = 1']) filter, pg_temp.why(filter);
UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE oid = 'unlearn.state'::regclass;
UPDATE unlearn.state SET checksum = checksum # 1, stamp = -1 WHERE model = (SELECT id FROM unlearn.definition WHERE name = 'trips_tree');
SELECT unlearn.refresh('narrow', 'retrain');
SELECT filter, model, reason FROM unnest(ARRAY['a = 1 AND b = 1', 'b = 1']) filter, pg_temp.why(filter);
TRUNCATE trips;
SELECT model, reason FROM pg_temp.why('a = 1 AND extra = 1');
ROLLBACK;

-- A network serves where there is no tree.
BEGIN;
SELECT unlearn.create_model('trips', 'autoregressive', '{a, b}', '{"epochs": 3, "hidden": [32]}', background => false);
SELECT model FROM pg_temp.why('a = 1 AND b = 1');
SELECT unlearn.drop_model('trips_tree');
SELECT model, estimate BETWEEN 1000 AND 2000 AS is_near FROM pg_temp.why('a = 1 AND b = 1');
ROLLBACK;

-- Queries that are planned inside a parallel one
CREATE FUNCTION count_inside(n int) RETURNS bigint PARALLEL SAFE STABLE LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT count(*) FROM trips WHERE a = n AND 10 / b > 1); END $$;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
EXPLAIN (COSTS OFF) SELECT sum(count_inside(a)) FROM trips WHERE id % 5000 = 1;
SELECT sum(count_inside(a)) FROM trips WHERE id % 5000 = 1;
COMMIT;

-- Privileges are those of EXPLAIN, and estimates need the right to see statistics.
CREATE ROLE regress_planner;
CREATE VIEW trips_view AS SELECT a, b FROM trips;
CREATE FUNCTION secret() RETURNS bigint IMMUTABLE SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT count(*) FROM trips WHERE a = 1 AND b = 1); END $$;
GRANT SELECT ON trips_view, unmodelled TO regress_planner;
GRANT SELECT (a) ON trips TO regress_planner;
SET ROLE regress_planner;
SELECT relation, model, estimate, reason FROM unlearn.explain('SELECT a FROM trips WHERE a = 1 AND b = 1');
SELECT relation, model, estimate, reason FROM unlearn.explain('SELECT a FROM trips WHERE a = 1');
SELECT relation, model, estimate, reason FROM unlearn.explain('SELECT a FROM trips_view WHERE a = 1 AND b = 1');
SELECT relation, model, estimate, reason FROM unlearn.explain('SELECT a FROM unmodelled WHERE a = secret()');
RESET ROLE;

-- An estimate must not tell of the rows that a security barrier hides, not even in a cached plan.
CREATE VIEW barred WITH (security_barrier) AS SELECT a, b FROM trips WHERE extra = 0;
GRANT SELECT ON barred TO regress_planner;
PREPARE hidden AS SELECT * FROM barred WHERE a = 1 AND b = 1;
SELECT pg_temp.planned('EXECUTE hidden');
SET ROLE regress_planner;
SELECT pg_temp.planned('EXECUTE hidden');
SELECT model, reason FROM unlearn.explain('SELECT * FROM barred WHERE b = 1');
RESET ROLE;
DROP VIEW barred;

-- Nor may a notice quote a value that the query never meets.
SET client_min_messages = notice;
SELECT pg_temp.planned($$SELECT * FROM trips WHERE numnode(plainto_tsquery('simple', substr(city, 5, 1))) = 0$$);
SET unlearn.approximate = on;
SELECT count(*) FROM trips WHERE numnode(plainto_tsquery('simple', substr(city, 5, 1))) = 0;
RESET unlearn.approximate;
SHOW client_min_messages;
SET client_min_messages = warning;

GRANT SELECT ON trips TO regress_planner;
ALTER TABLE trips ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON trips USING (extra = 1);
SET ROLE regress_planner;
SELECT relation, model, estimate, reason FROM unlearn.explain('SELECT a FROM trips WHERE a = 1 AND b = 1');
RESET ROLE;

-- unlearn.explain runs nothing.
SELECT relation, model, estimate, reason FROM unlearn.explain('DELETE FROM trips WHERE a = 1 AND b = 1');
SELECT count(*) FROM trips;
SELECT * FROM unlearn.explain('SELECT 1; DELETE FROM trips');
SELECT * FROM unlearn.explain('DROP TABLE trips');
SELECT * FROM unlearn.explain('SELECT * INTO copied FROM trips');
SELECT * FROM unlearn.explain('');
SELECT * FROM unlearn.explain('SELECT * FROM trips WHERE nothing = 1');
SELECT * FROM unlearn.explain(NULL);

-- Without the extension
BEGIN;
DROP EXTENSION unlearn CASCADE;
SELECT pg_temp.planned('EXECUTE correlated') < 300 AS is_stock;
ROLLBACK;

DROP VIEW trips_view;
DROP TABLE trips, unmodelled;
DROP FUNCTION count_inside, secret;
DROP ROLE regress_planner;
