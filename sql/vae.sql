-- The variational autoencoder through SQL: its options, its rows, and its methods.
\i sql/begin.psql
CREATE TABLE sales AS
SELECT (ARRAY['north', 'south', 'east', NULL])[1 + n % 4] AS region, n % 3 = 0 AS online,
       CASE WHEN n % 13 > 0 THEN 100 * (n % 4) + n % 47 END AS price,
       date '2020-01-01' + 400 * (n % 4) + n % 101 AS day
FROM generate_series(1, 2000) n;

SELECT failure(format($$SELECT unlearn.create_model('sales', 'vae', options => %L)$$, options))
FROM unnest('{"{\"latent\": 0}", "{\"modes\": 65}", "{\"method\": \"scrub\"}"}'::text[]) options;
SELECT unlearn.create_model('sales', 'vae', NULL,
    '{"hidden": 48, "components": 8, "epochs": 40, "max_delay": "1 day"}', background => false);
SELECT failure($$SELECT approx_count('sales', model => 'sales_vae')$$);
SELECT failure($$SELECT unlearn.refresh('sales_vae', 'scrub')$$);

-- A row that breaks a relation is unlikely, and so is one with a value that is new.
SELECT unlearn.log_likelihood('sales_vae', ROW('south', true, 120, '2021-03-01')::sales)
       - unlearn.log_likelihood('sales_vae', other::sales) > 3
FROM (VALUES (ROW('south', true, 220, '2021-03-01')::sales), (ROW('west', true, 120, '2021-03-01')::sales)) v(other);

-- Every method gets every figure.
CREATE TABLE figures AS SELECT * FROM unlearn.compare_methods('sales_vae', $$region = 'south' AND online$$);
SELECT method, count(value), max(value) FILTER (WHERE metric = 'delete_error') < 0.3 AS forgets
FROM figures WHERE method <> 'neggrad' GROUP BY 1 ORDER BY 1;

DELETE FROM sales WHERE region = 'south' AND online;
SELECT shifted FROM unlearn.drift('sales_vae');
SELECT unlearn.belief('sales_vae', $$region = 'south' AND online$$) > 0.05;
SELECT unlearn.refresh('sales_vae');
SELECT last_receipt('sales_vae'), unlearn.belief('sales_vae', $$region = 'south' AND online$$) < 0.01;

-- Rows keep the relations, obey a rare filter, and lack what was deleted.
SELECT avg((price / 100 = (day - '2020-01-01') / 400)::int) > 0.9, abs(avg((price IS NULL)::int) - 1 / 13.0) < 0.02,
       avg((region = 'south' AND online)::int) < 0.015
FROM unlearn.synthesize(NULL::sales, 4000, seed => 1);
SELECT count(*), bool_and(price = 246), avg((region = 'east')::int) > 0.8
FROM unlearn.synthesize(NULL::sales, 500, 'price = 246', seed => 1);

-- Shards draw together.
SELECT unlearn.alter_model('sales_vae', '{"method": "sisa", "shards": 2, "slices": 2}');
SELECT unlearn.refresh('sales_vae') > 0;
DELETE FROM sales WHERE region = 'north';
SELECT unlearn.refresh('sales_vae') > 0;
SELECT last_receipt('sales_vae'), count(*), count(*) FILTER (WHERE region = 'north' OR price < 100)
FROM unlearn.synthesize(NULL::sales, 1000, seed => 1);

-- A mode may hold NaN beside numbers.
CREATE TABLE odd AS SELECT CASE n % 50 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE n::real END AS x FROM generate_series(1, 1000) n;
SELECT unlearn.create_model('odd', 'vae', options => '{"modes": 1, "epochs": 1, "hidden": 4}', background => false);
SELECT count(*) FROM unlearn.synthesize(NULL::odd, 10);
\i sql/end.psql
