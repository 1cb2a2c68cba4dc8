-- Answers follow the caller's own changes before any update, and repeat.
SET client_min_messages = warning;
CREATE TABLE sales (shop int, item text, amount numeric, at timestamp);
INSERT INTO sales SELECT i % 20, 'item ' || i % 20 / 4, i * 0.37, timestamp '2024-01-01' + i * interval '5 min' FROM generate_series(1, 24000) i;
SELECT unlearn.create_model('sales', kind, options => options || '{"max_delay": "1 day", "batch_rows": 1000000}', background => false)
FROM (VALUES ('tree', '{}'::jsonb), ('autoregressive', '{"epochs": 1, "hidden": [32]}')) AS kinds (kind, options);

CREATE FUNCTION pg_temp.both(filter text, OUT tree bigint, OUT network bigint) LANGUAGE sql
AS $$ SELECT approx_count('sales', filter, 'sales_tree'), approx_count('sales', filter, 'sales_autoregressive') $$;

BEGIN;
DELETE FROM sales WHERE shop = 3 OR at < '2024-01-08';
SELECT filter, b.* FROM unnest(ARRAY[
    'shop = 3', $$shop = 3 AND item = 'item 0'$$, $$at < '2024-01-08' AND shop < 9$$, $$at::date = '2024-01-02'$$, 'shop = 4', 'true']) filter, pg_temp.both(filter) b;
SELECT count(*) FILTER (WHERE shop = 4), count(*) FROM sales;
SELECT abs(approx_sum('sales', 'amount') - sum(amount)) < 0.01 AS sum_follows FROM sales;

-- New values and new bins count at once, and go with their savepoint.
SAVEPOINT inserted;
INSERT INTO sales SELECT 77, 'a new item', 1e9 + i, timestamp '2031-05-05' + i * interval '1 min' FROM generate_series(1, 1000) i;
UPDATE sales SET shop = 78 WHERE shop = 77 AND amount <= 1e9 + 10;
SELECT filter, b.* FROM unnest(ARRAY[
    'shop = 77', $$shop = 78 AND item < 'b'$$, $$item LIKE 'a new%' AND at <= '2031-05-05 00:30'$$, 'amount > 1e9 + 990']) filter, pg_temp.both(filter) b;
SELECT approx_avg('sales', 'amount', 'shop = 78');
ROLLBACK TO inserted;
SELECT * FROM pg_temp.both('shop > 50');
ROLLBACK;
SELECT * FROM pg_temp.both('shop = 3');

-- Once taken in, the deleted stay at 0, also at the start of a binned column.
DELETE FROM sales WHERE shop = 3 OR at < '2024-01-08';
SELECT unlearn.refresh('sales_tree'), unlearn.refresh('sales_autoregressive');
SELECT filter, b.* FROM unnest(ARRAY[
    $$shop = 3 AND item = 'item 0'$$, $$date_trunc('century', at) < '2001-01-01'$$, $$at::date < '2024-01-08' AND shop < 9$$, $$at::date = '2024-01-09'$$]) filter, pg_temp.both(filter) b;
SELECT count(DISTINCT b) AS answers FROM generate_series(1, 5) i, pg_temp.both('shop < 9 AND amount > 1000' || repeat(' ', i)) b;

BEGIN READ ONLY;
SELECT set_config(name, 'on', true) FROM pg_settings
WHERE name IN ('force_parallel_mode', 'debug_parallel_query') \gset
SELECT approx_count('sales') = count(*) AS in_parallel_mode FROM sales;
COMMIT;
DROP TABLE sales;
