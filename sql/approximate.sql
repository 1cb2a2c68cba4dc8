-- Which queries unlearn.approximate answers from a model, and which run exactly.
SET client_min_messages = warning;
SET unlearn.planner = off;
SELECT setseed(0.5);
CREATE TABLE visits AS
SELECT i AS id, 'site ' || i % 4 AS site, i % 10 AS pages, random() * 100 AS seconds,
       timestamp '2024-01-01' + i * interval '2 min' AS at, i % 3 AS unmodelled
FROM generate_series(1, 20000) i;
SELECT unlearn.create_model('visits', columns => '{site, pages, seconds, at}', background => false,
                            options => '{"max_delay": "1 day", "batch_rows": 1000000}');

-- What EXPLAIN says of the node, if the plan has one.
CREATE FUNCTION how(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) ' || query INTO plan;
    RETURN coalesce(jsonb_path_query_first(plan, '$.**.Model') #>> '{}',
                    'falls back: ' || (jsonb_path_query_first(plan, '$.**."Runs Exactly"') #>> '{}'), 'exact');
END
$$;

-- True of the exact answer alone: bins do not know their rows' squares.
SELECT var_pop(seconds) AS variance FROM visits \gset
CREATE FUNCTION is_exact() RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = public AS $$
BEGIN
    RETURN (SELECT abs(var_pop(seconds) - current_setting('test.variance')::float8) < 1e-9 FROM visits);
END
$$;
SET test.variance = :'variance';

SELECT is_exact();
SET unlearn.approximate = on;
SELECT is_exact();

EXPLAIN (COSTS OFF) SELECT site, count(*) FROM visits WHERE pages > 2 GROUP BY 1 HAVING avg(seconds) > 1 ORDER BY 2 DESC LIMIT 2;
SELECT pages / 5 AS half, count(*), 100 * count(*) FILTER (WHERE pages = 7) / count(*) AS percent, sum(pages),
       count(DISTINCT pages), sum(CASE WHEN pages > 7 THEN 1 ELSE 0 END) AS many,
       percentile_disc(0.1) WITHIN GROUP (ORDER BY pages DESC), percentile_cont('{0, 0.5}'::float8[]) WITHIN GROUP (ORDER BY pages),
       rank() OVER (ORDER BY sum(pages) DESC)
FROM visits GROUP BY 1 HAVING count(1) > 10 ORDER BY 1;

CREATE VIEW long_visits AS SELECT site AS place, seconds FROM visits WHERE pages > 5;
SELECT how(query), query FROM unnest(ARRAY[
    'SELECT count(*) FROM visits',
    'SELECT at::date, site, pages, avg(seconds) FROM visits GROUP BY 1, 2, 3',
    $$SELECT count(*) FROM visits WHERE at > now() - interval '7 days' GROUP BY 'a'::text$$,
    'SELECT * FROM (SELECT site, count(*) AS n FROM visits GROUP BY 1) s WHERE n > 0 AND site > ''a'' LIMIT 0',
    'SELECT s.place, avg(s.seconds) FROM (SELECT * FROM long_visits) s GROUP BY 1',
    'WITH w AS MATERIALIZED (SELECT site, count(*) FROM visits GROUP BY 1) SELECT max(count) FROM w',
    'CREATE TABLE copied AS SELECT count(*) FROM visits',
    'CREATE MATERIALIZED VIEW copied AS SELECT count(*) FROM visits']) query;

SELECT how(query), (SELECT string_agg(DISTINCT reason, '; ') FROM unlearn.explain(query) WHERE reason ~ 'approximated')
FROM unnest(ARRAY[
    'SELECT sum(pages) FROM visits',
    'SELECT max(pages), count(*) FROM visits',
    'SELECT sum(DISTINCT pages) FROM visits',
    'SELECT sum(pages * seconds) FROM visits',
    'SELECT count(*) FROM visits WHERE unmodelled = 1',
    'SELECT count(*) FILTER (WHERE pages < seconds) FROM visits',
    'SELECT count(*) FROM visits GROUP BY seconds',
    $$SELECT count(*) FROM visits GROUP BY date_trunc('second', at)$$,
    'SELECT count(*) FROM visits GROUP BY ROLLUP (site)',
    'SELECT count(*) FROM visits GROUP BY site, pages, pages / 2, at::date',
    'SELECT count(v) FROM visits v',
    'SELECT count(*) FROM visits TABLESAMPLE SYSTEM (10)',
    'SELECT count(*) FROM visits WHERE random() < 0.5',
    'SELECT count(*) FROM visits WHERE is_exact()',
    'SELECT count(*) FROM visits a JOIN visits b USING (id)',
    'SELECT (SELECT count(*) FROM visits WHERE pages = i) FROM generate_series(1, 2) i',
    'SELECT count(*) FROM (SELECT * FROM visits FOR SHARE) s',
    'INSERT INTO visits (id) SELECT count(*) FROM visits',
    'WITH gone AS (DELETE FROM visits) SELECT count(*) FROM visits',
    'SELECT count(*) FROM pg_class']) query;

-- Nothing that is stored or checked, or runs with other rights, sees an estimate.
CREATE TABLE stored AS SELECT is_exact();
ALTER TABLE stored ADD CHECK (is_exact());
INSERT INTO stored VALUES (is_exact());
DO $$ BEGIN INSERT INTO stored SELECT is_exact(); END $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'exact in a trigger: %', is_exact();
    RETURN NULL;
END
$$;
CREATE CONSTRAINT TRIGGER note AFTER INSERT ON stored INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
COPY stored FROM stdin;
t
\.
CREATE MATERIALIZED VIEW kept AS SELECT is_exact();
REFRESH MATERIALIZED VIEW kept;
PREPARE variance AS SELECT abs(var_pop(seconds) - :variance) < 1e-9 AS is_exact FROM visits;
EXECUTE variance;
CREATE TABLE executed AS EXECUTE variance;
CREATE FUNCTION as_owner() RETURNS boolean LANGUAGE sql SECURITY DEFINER AS 'SELECT is_exact()';
SELECT * FROM stored UNION ALL TABLE kept UNION ALL TABLE executed UNION ALL SELECT as_owner();
SELECT is_exact() FROM stored LIMIT 1 FOR UPDATE;
SET unlearn.approximate = off;
EXECUTE variance;
SET unlearn.approximate = on;

-- A generic plan falls back for parameters, roles and models that turn out not to do.
SET plan_cache_mode = force_generic_plan;
PREPARE sliced (text, int[], float8) AS
SELECT count(*), percentile_cont($3) WITHIN GROUP (ORDER BY pages) FROM visits
WHERE pages = ANY ($2) AND at < '2024-01-03' GROUP BY date_trunc($1, at) ORDER BY 1 DESC LIMIT 1;
SELECT how($$EXECUTE sliced('day', '{1, 2}', 0)$$), how($$EXECUTE sliced('second', '{1, 2}', 0)$$);
EXECUTE sliced('second', '{2}', 0);
EXECUTE sliced('day', NULL, 0);
EXECUTE sliced('day', '{1}', 7);
BEGIN;
SET LOCAL unlearn.queue_limit = 10;
PREPARE total AS SELECT count(*) FROM visits HAVING count(*) > 0;
DELETE FROM visits WHERE id <= 5;
SELECT how('EXECUTE total');
EXECUTE total;
DELETE FROM visits WHERE id <= 5000;
SELECT how('EXECUTE total') = 'visits_tree' AS approximated;
EXECUTE total;
ROLLBACK;

-- A domain's check is exact however it is reached, even if it was planned with the setting off.
CREATE FUNCTION passes(int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT is_exact()';
CREATE FUNCTION exceeds(int, int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT is_exact()';
CREATE OPERATOR >>> (LEFTARG = int, RIGHTARG = int, FUNCTION = exceeds);
CREATE DOMAIN checked AS int CHECK (passes(VALUE) AND VALUE >>> 0);
SET unlearn.approximate = off;
SELECT 1::checked;
SET unlearn.approximate = on;
SELECT is_exact() AS before;
SELECT 1::checked AS by_cast, '{1}'::checked[] AS by_literal, is_exact() AS outside;
DO $$ DECLARE variable checked := 1; BEGIN END $$;
DROP DOMAIN checked;
DROP FUNCTION passes, exceeds CASCADE;

CREATE ROLE regress_viewer;
GRANT SELECT ON long_visits, stored TO regress_viewer;
PREPARE through_view AS SELECT count(*) FROM long_visits;
SELECT how('EXECUTE through_view');
SET ROLE regress_viewer;
SELECT how('EXECUTE through_view');
EXECUTE through_view;
EXECUTE total;
RESET ROLE;
GRANT SELECT (seconds) ON visits TO regress_viewer;
ALTER TABLE stored ENABLE ROW LEVEL SECURITY;
CREATE POLICY exact ON stored USING (is_exact());
SET ROLE regress_viewer;
SELECT is_exact();
SELECT count(*) AS passing_the_policy FROM stored;
SELECT sum(pages) FROM visits;
RESET ROLE;
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY short ON visits USING (pages = 0);
SELECT how('EXECUTE total');
SET ROLE regress_viewer;
SELECT how('EXECUTE total');
EXECUTE total;
RESET ROLE;
RESET plan_cache_mode;

-- Cursors, rescans, and a parallel fallback
BEGIN;
DECLARE sites SCROLL CURSOR FOR SELECT site, count(*) FROM visits GROUP BY 1;
DELETE FROM visits WHERE site = 'site 3';
FETCH LAST FROM sites;
FETCH FIRST FROM sites;
SELECT site, count(*) FROM visits GROUP BY 1;
ROLLBACK;
SET enable_material = off;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT i, (SELECT count(*) FROM (SELECT count(*) AS n FROM visits GROUP BY site OFFSET 0) s WHERE n > i)
FROM unnest('{1, 5000, 2}'::int[]) i;
SELECT i, (SELECT count(*) FROM (SELECT count(*) AS n FROM visits GROUP BY date_trunc('second', at) OFFSET 0) s WHERE n > i)
FROM unnest('{0, 1, 0}'::int[]) i;

-- A partitioned table is one table, and a partition is not its parent.
CREATE TABLE parts (k int, v int) PARTITION BY LIST (k);
CREATE TABLE part_0 PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
INSERT INTO parts SELECT i % 2, i % 7 FROM generate_series(1, 1000) i;
SELECT unlearn.create_model('parts', background => false);
SET enable_partitionwise_aggregate = on;
SELECT how('SELECT k, count(*) FROM parts GROUP BY k'), how('SELECT count(*) FROM ONLY parts'),
       how('SELECT count(*) FROM part_0');
SELECT k, count(*) FROM parts GROUP BY k;

DROP MATERIALIZED VIEW kept;
DROP VIEW long_visits;
DROP TABLE visits, stored, executed, parts;
DROP FUNCTION how, is_exact, as_owner, note;
DROP ROLE regress_viewer;
