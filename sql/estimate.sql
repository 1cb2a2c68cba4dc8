-- approx_count_distinct, approx_percentile and unlearn.estimate, against the exact answers.
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT setseed(0.25);
CREATE TABLE orders AS
SELECT (ARRAY['north', 'North', 'south', 'east', NULL])[1 + i % 5] AS region,
       CASE WHEN i % 5 < 2 THEN i / 5 % 20 ELSE 20 + i / 5 % 300 END AS product,
       (ARRAY[1.0, 1.00, 2, NULL])[1 + i % 4] AS grade,
       CASE WHEN i % 11 > 0 THEN exp(random() * 4 + i % 5 / 4.0) END AS price,
       timestamptz '2024-01-01' + random() * interval '1500 days' AS sold_at,
       md5((i % 15000)::text) AS customer
FROM generate_series(1, 30000) i;
SELECT unlearn.create_model('orders', background => false, options => '{"max_delay": 3600}');
SELECT binned_columns FROM unlearn.models WHERE source = 'orders'::regclass;

-- Each group's exact value beside its estimate.
CREATE FUNCTION beside(aggregate text, measure text, filter text, keys text[], confidence float8 DEFAULT 0.95)
RETURNS TABLE (exact float8, estimate float8, low float8, high float8) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT x.value::float8, e.estimate, e.low, e.high
         FROM (SELECT jsonb_build_object(%s) AS key, %s AS value FROM orders WHERE %s GROUP BY 1) x
         FULL JOIN unlearn.estimate(''orders'', $1, $2, $3, group_by => $4, confidence => $5) e USING (key)',
        (SELECT string_agg(format('%L, %s', k, k), ', ') FROM unnest(keys) k),
        CASE aggregate WHEN 'median' THEN format('percentile_cont(0.5) WITHIN GROUP (ORDER BY %s)', measure)
                       ELSE format('%s(%s)', aggregate, coalesce(measure, '*')) END,
        filter)
    USING aggregate, measure, filter, keys, confidence;
END
$$;

-- One dictionary column is exact.  NULL is a group, and equal values form one.
SELECT * FROM unlearn.estimate('orders', group_by => '{region}');
SELECT key, estimate FROM unlearn.estimate('orders', group_by => '{grade}');
SELECT key, estimate FROM unlearn.estimate('orders', group_by => '{lower(region), length(region)}');
SELECT key, estimate FROM unlearn.estimate('orders', filter => 'product IN (1, 2)', group_by => '{10 / product}');
SELECT approx_count_distinct('orders', 'region') AS regions, approx_count_distinct('orders', 'grade') AS grades,
       approx_count_distinct('orders', 'product', 'product >= $1', params => '{100}') AS products;
SELECT bool_and(approx_percentile('orders', 'product', f) =
                (SELECT percentile_cont(f) WITHIN GROUP (ORDER BY product) FROM orders)) AS exact
FROM unnest('{0, 0.1, 0.4, 0.5, 0.999, 1}'::float8[]) f;
SELECT a, abs(estimate / exact - 1) < 1e-9 AS exact
FROM unnest('{count, sum, avg, stddev, median}'::text[]) a, beside(a, 'product', 'product > 7', '{}');

-- Distinct values under a filter, and in bins
SELECT abs(approx_count_distinct('orders', 'product', $$region = 'north'$$) - 20) <= 2 AS correlated,
       abs(approx_count_distinct('orders', 'product', $$sold_at < '2024-01-06'$$)::float8 /
           (SELECT count(DISTINCT product) FROM orders WHERE sold_at < '2024-01-06') - 1) < 0.25 AS thin,
       abs(approx_count_distinct('orders', 'customer') / 15000.0 - 1) < 0.05 AS hashed,
       abs(approx_count_distinct('orders', 'sold_at') / 30000.0 - 1) < 0.05 AS binned;
SELECT approx_percentile('orders', 'price', 0.5, 'price BETWEEN 20.01 AND 20.09') BETWEEN 20.01 AND 20.09
       AS inside_the_filter;

-- Estimates are close, intervals mostly hold, and certain bounds always do, after changes too.
CREATE VIEW quality AS
SELECT a AS aggregate, avg(coalesce(abs(estimate / exact - 1), 1)) FILTER (WHERE c < 1) < 0.12 AS close,
       avg(coalesce(exact BETWEEN low AND high, false)::int) FILTER (WHERE c < 1) > 0.88 AS covered,
       bool_and(coalesce(exact BETWEEN low AND high, false)) FILTER (WHERE c = 1) AS certain
FROM unnest('{count, sum, avg, stddev, median}'::text[]) a, unnest('{0.95, 1}'::float8[]) c,
     (VALUES ('product < 100', '{region, grade}'::text[]),
             ($$grade = 1 OR region = 'east'$$, ARRAY[$$date_trunc('quarter', sold_at)$$]),
             ('price BETWEEN 3.3 AND 9.7', '{floor(price)}')) AS q (filter, keys),
     beside(a, 'price', filter, keys, c)
WHERE exact IS NOT NULL GROUP BY a ORDER BY a;
SELECT * FROM quality;
BEGIN;
DELETE FROM orders WHERE region = 'south';
INSERT INTO orders (region, product, price, sold_at) SELECT 'west', 1, i, '2025-05-05' FROM generate_series(1, 50) i;
SELECT key, estimate FROM unlearn.estimate('orders', group_by => '{region}', confidence => 1);
SELECT * FROM quality;
ROLLBACK;

-- Days of another time zone straddle the bins, and a filter may cut the same bins.
SELECT count(*) FILTER (WHERE exact IS NULL OR estimate IS NULL) AS unmatched, max(abs(estimate - exact)) AS off
FROM beside('count', NULL, 'true', '{sold_at::date}');
SET timezone = 'Asia/Kolkata';
SELECT avg(abs(estimate - exact)) < 2.5 AS close, abs(sum(estimate) / sum(exact) - 1) < 0.01 AS adds_up,
       avg((exact BETWEEN low AND high)::int) > 0.93 AS covered
FROM beside('count', NULL, 'true', '{sold_at::date}');
SELECT bool_and(coalesce(coalesce(exact, 0) BETWEEN low AND high, false)) AS certain
FROM beside('count', NULL, 'product < 20', ARRAY['sold_at::date', $$date_trunc('month', sold_at)$$], 1);
SELECT key FROM unlearn.estimate('orders', filter => $$sold_at >= '2024-03-01 10:00' AND sold_at < '2024-03-01 12:30'$$,
                                 group_by => ARRAY[$$date_trunc('hour', sold_at)$$], confidence => 1);

-- Any expression of a monotone one will do, and so will the fields of a date.
SELECT key, count(*) AS groups, bool_and(coalesce(abs(estimate - exact) < 0.02 * exact + 20, false)) AS close
FROM unnest(ARRAY['floor(price / 25) * 25', 'extract(dow FROM sold_at)', $$date_part('month', sold_at)$$,
                  $$to_char(date_trunc('year', sold_at), 'YY')$$, 'extract(isodow FROM sold_at) > 5']) key,
     beside('count', NULL, 'true', ARRAY[key])
GROUP BY key ORDER BY key COLLATE "C";

-- A sum whose count rounds to no rows is NULL, yet keeps an interval while there may be some.
CREATE TABLE sparse AS SELECT hashint4(i) & 63 AS a, hashint4(-i) & 63 AS b, i % 5 AS x FROM generate_series(1, 1000) i;
SELECT unlearn.create_model('sparse', background => false);
SELECT count(*) > 0 AS some, bool_and((s.high IS NOT NULL) = (c.high > 0)) AS bounded
FROM generate_series(0, 63) i, format('a = %s AND b = 7', i) filter,
     unlearn.estimate('sparse', 'count', NULL, filter) c, unlearn.estimate('sparse', 'sum', 'x', filter) s
WHERE s.estimate IS NULL AND c.high > 0;
DROP TABLE sparse;

-- No rows, and NULL arguments
SELECT a, key, estimate, low, high
FROM unnest('{count, sum, avg, stddev, median}'::text[]) a, unlearn.estimate('orders', a, 'price', 'product < 0');
SELECT count(*) FROM unlearn.estimate('orders', filter => 'product < 0', group_by => '{region}');
SELECT count(*) FROM unlearn.estimate('orders', filter => NULL);
SELECT approx_count_distinct('orders', 'region', 'false') AS none, approx_count_distinct('orders', NULL) AS a,
       approx_percentile('orders', 'price', 0.5, 'false') AS b, approx_percentile('orders', 'price', NULL) AS c;

-- NaN and infinities
CREATE TABLE odd AS
SELECT g, x FROM (VALUES (1, 1::float8), (1, 3), (2, 1), (2, 2), (2, 'Infinity'), (3, 'NaN'), (4, NULL)) v (g, x),
                 generate_series(1, 200);
SELECT unlearn.create_model('odd', background => false);
SELECT a, array_agg(round(estimate::numeric, 1) ORDER BY key) AS estimates,
       bool_and(estimate BETWEEN low AND high) AS inside
FROM unnest('{count, sum, avg, stddev, median}'::text[]) a, unlearn.estimate('odd', a, 'x', group_by => '{g}')
GROUP BY a ORDER BY a;
SELECT approx_count_distinct('odd', 'x'), approx_percentile('odd', 'x', 1);

-- A network answers the same questions, but has no certain bounds.
SELECT unlearn.create_model('odd', 'autoregressive', options => '{"epochs": 2}', name => 'net', background => false);
SELECT a, count(*), bool_and(estimate BETWEEN low AND high) AS inside
FROM unnest('{count, sum, avg, stddev, median}'::text[]) a,
     unlearn.estimate('odd', a, 'x', 'x < 10 AND g < 3', 'net', group_by => '{g}')
GROUP BY a ORDER BY a;
SELECT * FROM unlearn.estimate('odd', model => 'net', confidence => 1);

-- Errors
\set VERBOSITY terse
SELECT * FROM unlearn.estimate('orders', group_by => '{price}');
SELECT * FROM unlearn.estimate('orders', group_by => '{"left(customer, 1)"}');
SELECT * FROM unlearn.estimate('orders', group_by => '{floor(price) + price}');
SELECT * FROM unlearn.estimate('orders', group_by => '{extract(hour FROM sold_at)}');
SELECT * FROM unlearn.estimate('orders', group_by => ARRAY[$$date_trunc('second', sold_at)$$]);
SELECT * FROM unlearn.estimate('orders', group_by => '{product, sold_at::date, region}');
SELECT * FROM unlearn.estimate('orders', group_by => '{region, grade, product, region}');
SELECT * FROM unlearn.estimate('orders', group_by => '{product + grade}');
SELECT * FROM unlearn.estimate('orders', group_by => '{"point(product, 0)"}');
SELECT * FROM unlearn.estimate('orders', group_by => '{NULL}');
SELECT * FROM unlearn.estimate('orders', 'max', 'price');
SELECT * FROM unlearn.estimate('orders', 'sum');
SELECT * FROM unlearn.estimate('orders', 'median', 'region');
SELECT * FROM unlearn.estimate('orders', confidence => 'NaN');
SELECT approx_percentile('orders', 'price', 50);

DROP VIEW quality;
DROP TABLE orders, odd;
DROP FUNCTION beside;
