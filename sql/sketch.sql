-- Sketches through SQL: options, what they cover, pending changes, updates and workloads.
\i sql/begin.psql
CREATE TABLE air AS
SELECT n % 60 AS heat, n % 60 / 2 + n % 17 AS damp, (ARRAY['N', 'S', 'E', NULL])[1 + n % 7 % 4] AS wind,
       CASE WHEN n % 13 > 0 THEN 100 + 2 * (n % 60) + 5 * (n % 17) + n % 11 END AS dust,
       timestamp '2020-01-01' + n * interval '7 minutes' AS at
FROM generate_series(1, 6000) n;
CREATE FUNCTION sketch(name text, options jsonb, columns text[] = '{heat,damp,wind,dust,at}') RETURNS text
LANGUAGE sql AS $$
    SELECT unlearn.create_model('air', 'sketch', columns, '{"max_delay": "1 day", "batch_rows": 1e9, "queries": 30000,
        "epochs": 24, "hidden": [32, 16], "leaves": 2, "filtered_columns": 2}' || options, name, background => false)
$$;
CREATE VIEW aggregates (name, call) AS VALUES
    ('count', 'count(dust)'), ('sum', 'sum(dust)'), ('avg', 'avg(dust)'), ('stddev', 'stddev(dust)'),
    ('median', 'percentile_cont(0.5) WITHIN GROUP (ORDER BY dust)');
-- The aggregates whose answers are further from the truth than that share of it.
CREATE FUNCTION astray(filter text, share float8) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    aggregate record;
    exact float8;
    answer float8;
    names text[] := '{}';
BEGIN
    FOR aggregate IN TABLE aggregates LOOP
        EXECUTE format('SELECT %s FROM air WHERE %s', aggregate.call, filter) INTO exact;
        SELECT estimate INTO answer FROM unlearn.estimate('air', aggregate.name, 'dust', filter);
        IF (abs(answer - exact) <= share * exact OR answer IS NOT DISTINCT FROM exact) IS NOT TRUE THEN
            names := names || aggregate.name;
        END IF;
    END LOOP;
    RETURN names;
END
$$;

-- Options are checked at once, and not by the worker.
SELECT failure(format($$SELECT unlearn.create_model('air', 'sketch', '{heat,damp,wind}', %L)$$, options))
FROM (VALUES ('{}'), ('{"aggregate": "max"}'), ('{"aggregate": "avg"}'), ('{"aggregate": "sum", "measure": "wind"}'),
             ('{"aggregate": "count", "method": "scrub"}'), ('{"aggregate": "count", "workload": []}'),
             ('{"aggregate": "count", "workload": ["dust > 1"]}'), ('{"aggregate": "count", "workload": ["heat < damp"]}'),
             ('{"aggregate": "count", "workload": ["heat > random()"]}'),
             ('{"aggregate": "count", "workload": ["true; DROP TABLE air"]}')) bad (options);
SELECT failure(format($$SELECT unlearn.create_model('air', 'sketch', %L, '{"aggregate": "count"}')$$, array_agg('heat + ' || n)))
FROM generate_series(1, 25) n;

SELECT sketch(name, jsonb_build_object('aggregate', name, 'measure', 'dust')) FROM aggregates;
SELECT astray('true', 1e-6), astray('dust BETWEEN 150 AND 200 OR dust = 222', 1e-6), astray('heat > 100', 0), astray('false', 0);
SELECT astray('heat BETWEEN 10 AND 30', 0.03), astray('wind IS NULL', 0.03), astray($$at < '2020-01-11 10:17'$$, 0.03);
SELECT astray('heat < 40 AND damp > 12', 0.15), astray($$wind = 'S' AND heat >= 20$$, 0.1);
SELECT low < estimate, estimate < high, high - low < estimate / 4, answered_by
FROM unlearn.estimate('air', 'avg', 'dust', 'heat < 40 AND damp > 12');
SELECT approx_avg('air', 'dust', 'heat = 7')::int = avg(dust)::int, approx_sum('air', 'dust', 'heat = 7')::int = sum(dust)
FROM air WHERE heat = 7;
SELECT approx_percentile('air', 'dust', 0.5) = percentile_cont(0.5) WITHIN GROUP (ORDER BY dust) FROM air;

-- It declines all else.
SELECT failure(format($$SELECT approx_avg('air', 'dust', %L, 'avg')$$, filter))
FROM (VALUES ('heat > 1 AND damp > 1 AND dust > 150'), ('heat > 1 OR damp > 1'), ('heat <> 7 AND damp > 1'),
             ($$wind IN ('N', 'S') AND damp > 1$$)) bad (filter);
SELECT failure($$SELECT approx_sum('air', 'dust', model => 'avg')$$);
SELECT failure($$SELECT approx_avg('air', 'heat', model => 'avg')$$);
SELECT failure($$SELECT approx_percentile('air', 'dust', 0.9, model => 'median')$$);
SELECT failure($$SELECT unlearn.estimate('air', 'avg', 'dust', model => 'avg', group_by => '{wind}')$$);
SELECT failure($$SELECT unlearn.estimate('air', 'avg', 'dust', model => 'avg', confidence => 1)$$);
BEGIN;
INSERT INTO air (dust) VALUES (1);
ALTER TABLE air ALTER dust TYPE float8;
UPDATE air SET dust = 'NaN' WHERE dust = 1;
SELECT unlearn.refresh('avg');
SELECT failure($$SELECT approx_avg('air', 'dust', model => 'avg')$$), approx_avg('air', 'dust', 'dust < 1000', 'avg') > 100;
ROLLBACK;

-- A tree answers before it.
BEGIN;
SELECT model('air');
SELECT answered_by FROM unlearn.estimate('air', 'avg', 'dust', 'heat < 40 AND damp > 12');
ROLLBACK;

-- Pending changes count at once, and the same holds once they are taken in.
DELETE FROM air WHERE heat BETWEEN 20 AND 25;
INSERT INTO air SELECT 200, 3, 'W', 300 + n, '2020-01-02' FROM generate_series(1, 101) n;
CREATE VIEW checks AS
SELECT astray('true', 1e-6) a, astray('heat BETWEEN 20 AND 25 AND damp > 12', 0) b, astray('heat BETWEEN 15 AND 35', 0.05) c,
       astray('heat BETWEEN 20 AND 45 AND damp > 12', 0.15) d;
TABLE checks;
SELECT astray($$heat = 200 AND wind = 'W'$$, 1e-6);
SELECT unlearn.refresh(name), last_receipt(name) FROM aggregates;
TABLE checks;
SELECT DISTINCT method FROM unlearn.compare_methods('avg', 'heat = 3') ORDER BY 1;
SELECT count(unlearn.drop_model(name)) FROM aggregates;

-- A workload is spelled out once, says which columns go together, and follows them through DDL.
SET datestyle = 'SQL, DMY';
SELECT sketch('own', $${"aggregate": "count",
    "workload": ["heat < 40 AND damp > 12 AND at > '03/01/2020'", "wind = 'S' AND 600 / heat > 20"]}$$);
RESET datestyle;
SELECT options -> 'workload' FROM unlearn.models WHERE name = 'own';
SELECT abs(approx_count('air', $$heat < 40 AND damp > 12 AND at > '2020-01-03'$$) - count(*)) < 0.03 * count(*)
FROM air WHERE heat < 40 AND damp > 12 AND at > '2020-01-03';
SELECT approx_count('air', 'dust > 200') = count(*) FROM air WHERE dust > 200;
SELECT failure($$SELECT approx_count('air', 'dust > 200 AND heat > 3')$$);
ALTER TABLE air RENAME damp TO "Damp";
ALTER TABLE air DROP wind;
SELECT options -> 'workload' FROM unlearn.models WHERE name = 'own';
SELECT unlearn.alter_model('own', '{"workload": ["dust > 200 AND heat > 3"]}');
CALL unlearn.wait('own');
SELECT abs(approx_count('air', 'dust > 200 AND heat > 3') - count(*)) < 0.03 * count(*) FROM air WHERE dust > 200 AND heat > 3;

-- An empty table, and then its first rows.
BEGIN;
TRUNCATE air;
SELECT approx_count('air', 'dust > 200 AND heat > 3');
INSERT INTO air (heat, dust) VALUES (5, 250), (1, 250);
SELECT approx_count('air', 'dust > 200 AND heat > 3');
SELECT key, estimate, low <= estimate AND estimate <= high FROM unlearn.estimate('air', 'sum', 'dust', group_by => '{heat}');
ROLLBACK;
TRUNCATE air;
CALL unlearn.wait('own');
SELECT approx_count('air', 'dust > 200 AND heat > 3');
INSERT INTO air (heat, dust) VALUES (5, 250), (1, 250);
SELECT approx_count('air', 'dust > 200 AND heat > 3');
CALL unlearn.wait('own');
SELECT approx_count('air', 'dust > 200 AND heat > 3');
\i sql/end.psql
