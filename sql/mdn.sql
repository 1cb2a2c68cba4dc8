-- The mixture density network through SQL: its measure, its columns, answers and updates.
\i sql/begin.psql
CREATE TABLE sales AS
SELECT n AS id, (ARRAY['north', 'south', 'east', NULL])[1 + n % 4] AS region, n % 3 = 0 AS online,
       CASE WHEN n % 13 > 0 THEN 10 * (n % 4) + n % 23 END AS price, md5(n::text) AS customer
FROM generate_series(1, 3000) n;
ANALYZE sales;
CREATE FUNCTION is_near(filter text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    exact record;
BEGIN
    EXECUTE 'SELECT count(*), sum(price), avg(price) FROM sales WHERE ' || filter INTO exact;
    RETURN abs(approx_count('sales', filter) - exact.count) <= 0.1 * exact.count
       AND abs(approx_sum('sales', 'price', filter) - exact.sum) <= 0.1 * exact.sum
       AND abs(approx_avg('sales', 'price', filter) - exact.avg) <= 0.03 * exact.avg;
END
$$;

-- The measure is checked at once, and not by the worker.
SELECT failure(format($$SELECT unlearn.create_model('sales', 'mdn', '{region,online,price}', %L)$$, options))
FROM unnest('{"{}", "{\"measure\": []}", "{\"measure\": [\"price\", \"region\"]}",
              "{\"measure\": \"region\"}", "{\"measure\": \"online\"}", "{\"measure\": \"id\"}"}'::text[]) options;

-- By default it takes the measure and the categories.
SET client_min_messages = notice;
BEGIN;
SET LOCAL session_preload_libraries = 'unlearn';
SELECT unlearn.create_model('sales', 'mdn', options => '{"measure": "price"}');
SELECT columns FROM unlearn.models WHERE name = 'sales_mdn';
ROLLBACK;
SET client_min_messages = warning;
SELECT unlearn.create_model('sales', 'mdn', NULL, '{"measure": "price", "max_delay": "1 day"}',
                            background => false);
SELECT failure($$SELECT unlearn.alter_model('sales_mdn', '{"measure": null}')$$);
SELECT failure($$SELECT unlearn.alter_model('sales_mdn', '{"measure": "region"}')$$);

SELECT is_near($$region = 'south' AND price BETWEEN 15 AND 25$$),
       is_near($$online AND (price < 12 OR region IS NULL)$$);
SELECT approx_count('sales', $$region = 'east' AND online AND price IS NULL$$) = count(*)
FROM sales WHERE region = 'east' AND online AND price IS NULL;
SELECT count(*), bool_and(abs(estimate / exact - 1) < 0.02)
FROM unlearn.estimate('sales', 'avg', 'price', 'online', group_by => '{region}')
JOIN (SELECT jsonb_build_object('region', region) AS key, avg(price) AS exact
      FROM sales WHERE online GROUP BY 1) truth USING (key);

-- The frequency table follows every change, and the network forgets.
SELECT unlearn.belief('sales_mdn', $$region = 'south' AND price > 24$$) AS before \gset
DELETE FROM sales WHERE region = 'south' AND price > 24;
INSERT INTO sales SELECT n, 'west', true, 20 + n % 5 FROM generate_series(1, 100) n;
SELECT unlearn.refresh('sales_mdn');
SELECT last_receipt('sales_mdn');
SELECT unlearn.belief('sales_mdn', $$region = 'south' AND price > 24$$) < :before / 10;
SELECT approx_count('sales', $$region IN ('south', 'west') AND online$$) = count(*)
FROM sales WHERE region IN ('south', 'west') AND online;
SELECT is_near($$region = 'west' AND price < 23$$);
SELECT unlearn.log_likelihood('sales_mdn', (1, 'south', true, 20, '')::sales)
     > unlearn.log_likelihood('sales_mdn', (1, 'south', true, 29, '')::sales) + 2;

-- The option follows a rename, and the model goes with its measure.
ALTER TABLE sales RENAME price TO amount;
SELECT options -> 'measure', approx_avg('sales', 'amount', $$region = 'west'$$) BETWEEN 21 AND 23
FROM unlearn.models WHERE name = 'sales_mdn';
SET client_min_messages = notice;
BEGIN;
ALTER TABLE sales ALTER amount TYPE text;
ROLLBACK;
ALTER TABLE sales DROP amount;
SELECT count(*), trigger_count('sales') FROM unlearn.models WHERE name = 'sales_mdn';
\i sql/end.psql
