-- Generated queries give the same types, groups and NULLs with unlearn.approximate on and off.
SET client_min_messages = warning;
SET jit = off;
SET timezone = 'UTC';
SELECT setseed(0.75);
CREATE TYPE tier AS ENUM ('gold', 'bronze', 'silver');
CREATE DOMAIN quantity AS int CHECK (VALUE >= 0);

-- The numbers are NULL in all of one kind's rows, and in a few others.
CREATE TABLE facts AS
SELECT (ARRAY['a', 'B', 'b', NULL])[1 + i % 4]::varchar(5) AS kind,
       (ARRAY['gold', 'bronze', 'silver', NULL]::tier[])[1 + floor(random() * 4)] AS tier,
       nullif(floor(random() * 3), 2) = 1 AS flag,
       date '2024-01-01' + floor(random() * 90)::int AS day,
       timestamptz '2024-01-01' + random() * interval '90 days' AS at,
       (x / 10)::smallint AS small, (x / 2)::quantity AS quantity, (x * 1e12)::bigint AS big,
       x::real AS single, x AS double, x::numeric(6, 1) AS price
FROM (SELECT i, CASE WHEN i % 4 > 0 AND random() > 0.05 THEN 100 + 100 * random() END AS x
      FROM generate_series(1, 16000) i) numbers;
SELECT unlearn.create_model('facts', background => false);
SELECT binned_columns FROM unlearn.models WHERE source = 'facts'::regclass;

CREATE FUNCTION pg_temp.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';
CREATE FUNCTION pg_temp.key() RETURNS text LANGUAGE sql AS $$
SELECT pg_temp.pick('kind', 'upper(kind)', 'tier', 'flag', 'flag IS NULL', 'extract(month FROM day)', 'small / 5',
                    'date_trunc(''month'', at)', 'nullif(tier, ''gold'')', 'kind COLLATE "C"') $$;
CREATE FUNCTION pg_temp.condition() RETURNS text LANGUAGE sql AS $$
SELECT pg_temp.pick('true', 'kind = ''a''', 'kind <> ''a''', 'kind IS NULL', 'kind = ''none''', 'tier > ''gold'' OR flag',
                    'NOT flag', 'day < ''2024-02-15''', 'at >= ''2024-02-01''', 'tier NOT IN (''gold'', NULL)') $$;
CREATE FUNCTION pg_temp.aggregate() RETURNS text LANGUAGE sql AS $$
SELECT format(pg_temp.pick('count(%s)', 'count(DISTINCT %s)', 'sum(%s)', 'sum(%s)', 'avg(%s)', 'avg(%s)', 'stddev(%s)',
                           'var_pop(%s)', 'percentile_cont(0.4) WITHIN GROUP (ORDER BY %s)',
                           'percentile_disc(0.3) WITHIN GROUP (ORDER BY %s DESC)'),
              pg_temp.pick('small', 'quantity', 'big', 'single', 'double', 'price', 'coalesce(small, 15)'))
       || pg_temp.pick('', '', format(' FILTER (WHERE %s)', pg_temp.condition())) $$;

CREATE TABLE generated AS
SELECT format('SELECT %s AS k1, %s AS k2, count(*) AS n, %s AS v FROM facts WHERE %s %s',
              CASE WHEN i % 3 > 0 THEN pg_temp.key() ELSE '0' END, CASE WHEN i % 3 > 1 THEN pg_temp.key() ELSE '0' END,
              pg_temp.aggregate(), pg_temp.condition(), CASE WHEN i % 3 > 0 THEN 'GROUP BY 1, 2' END) AS query
FROM generate_series(1, 300) i;

CREATE FUNCTION pg_temp.groups(query text, approximate boolean)
RETURNS TABLE (key text, n bigint, value numeric, types text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('unlearn.approximate', approximate::text, true);
    RETURN QUERY EXECUTE format(
        'SELECT (k1, k2)::text, n, v::text::numeric, (pg_typeof(k1), pg_typeof(k2), pg_typeof(v))::text FROM (%s) q', query);
END
$$;

-- A statement that stores rows would run exactly, so the comparison only reads.
WITH pairs AS (
    SELECT query, pair.* FROM generated, LATERAL (
        SELECT x.n, x.value, x.types, a.n AS n_a, a.value AS value_a, a.types AS types_a
        FROM pg_temp.groups(query, false) x FULL JOIN pg_temp.groups(query, true) a USING (key)) pair)
SELECT count(*) > 800 AS many_groups, count(*) FILTER (WHERE value IS NULL) > 100 AS many_nulls,
       count(*) FILTER (WHERE value <> value_a) > 200 AS many_estimates,
       count(*) FILTER (WHERE types <> types_a) AS other_types,
       count(*) FILTER (WHERE n_a IS NULL AND n >= 10) AS lost_groups,
       count(*) FILTER (WHERE n IS NULL AND n_a >= 10) AS invented_groups,
       count(*) FILTER (WHERE (n = 0 OR n >= 50) AND (value IS NULL) <> (value_a IS NULL)) AS other_nulls,
       count(*) FILTER (WHERE n >= 500 AND abs(value_a - value) > 0.3 * value + 3) AS far_off,
       count(*) FILTER (WHERE query ~ 'sum\((small|quantity|big|price)' AND scale(value) <> scale(value_a)) AS other_scales
FROM pairs;

SET unlearn.approximate = on;
SELECT reason, count(*) > 200 AS most FROM generated, unlearn.explain(query) WHERE reason ~ 'approximated' GROUP BY 1 ORDER BY 1;

-- Without intervals a tree takes a short cut, to the same figures.
SELECT count(*) AS groups, bool_and(abs(n - c.estimate) <= 1 AND abs(mean / a.estimate - 1) < 1e-5) AS same
FROM pg_temp.groups($$SELECT at::date AS k1, 0 AS k2, count(*) AS n, avg(double) AS v FROM facts
                      WHERE flag AND at >= '2024-01-10 07:10' AND double < 180 GROUP BY 1$$, true) g (day, n, mean, types)
JOIN unlearn.estimate('facts', 'count', NULL, $$flag AND at >= '2024-01-10 07:10' AND double < 180$$, group_by => '{at::date}') c
  ON day = ((c.key ->> 'at::date')::date, 0)::text
JOIN unlearn.estimate('facts', 'avg', 'double', $$flag AND at >= '2024-01-10 07:10' AND double < 180$$, group_by => '{at::date}') a
  USING (key);

DROP TABLE facts, generated;
DROP TYPE tier, quantity;
