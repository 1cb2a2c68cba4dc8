-- Each column's pending values are decoded when it is first asked about, whatever came in between.
SET client_min_messages = warning;
CREATE TABLE visits AS
SELECT i AS id, i % 3 AS a, i % 5 AS b, repeat(md5((i % 7)::text), 1 + i % 7 * 3) AS long, nullif(i % 4, 0) AS c,
    (i % 6) * 1.5 AS price, i % 9 * 10000000000 AS big, (i % 2)::float4 AS d, md5((i % 8)::text)::uuid AS key,
    i % 11 AS e, 'v' || i % 13 AS short, i % 17 AS f, i % 19 AS g, i % 2 = 0 AS flag, i % 23 AS h, i % 29 AS j,
    i % 31 AS last
FROM generate_series(1, 2000) i;
SELECT unlearn.create_model('visits', columns => array_agg(attname::text ORDER BY attnum) || '{(a + last)}',
    options => '{"max_delay": "1 day", "batch_rows": 1000000}', background => false)
FROM pg_attribute WHERE attrelid = 'visits'::regclass AND attnum > 0;

CREATE FUNCTION pg_temp.is_exact(filter text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    exact bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM visits WHERE ' || filter INTO exact;
    RETURN exact > 0 AND approx_count('visits', filter) = exact;
END $$;

-- The rows from 3001 on are all pending, so answers about them are exact for any columns.
INSERT INTO visits SELECT id + 3000, a, b, long, c, price, big, d, key, e, short, f, g, flag, h, j, last FROM visits;
SELECT pg_temp.is_exact('true') AS no_column, pg_temp.is_exact('id > 3000') AS one;
UPDATE visits SET c = CASE WHEN c IS NULL THEN 9 END, last = last + 1 WHERE id % 3 = 0;
DELETE FROM visits WHERE id % 10 = 1;
SELECT pg_temp.is_exact('id > 3000 AND last < 9') AS after_commits;

BEGIN;
UPDATE visits SET long = long || 'x', price = price + 100 WHERE id % 7 < 3;
SELECT pg_temp.is_exact('id > 3000 AND c IS NULL AND price > 50') AS own_items;
UPDATE visits SET e = 50 WHERE id = 3002;
SELECT pg_temp.is_exact($$e = 50 AND short = 'v2'$$) AS own_buffer;
SAVEPOINT undone;
DELETE FROM visits WHERE id > 4000;
SELECT pg_temp.is_exact('id > 3000 AND f < 5') AS in_savepoint;
ROLLBACK TO undone;
SELECT pg_temp.is_exact('id > 3000 AND g < 5') AS after_rollback;
COMMIT;

-- A large change leaves behind the columns that the next question does not read, each at its own row.
SELECT pg_temp.is_exact('id > 3000 AND e > 3 AND f > 3 AND h > 3 AND j > 3') AS before_changes;
UPDATE visits SET e = e + 1, f = f + 1, h = h + 1, j = j + 1;
SELECT pg_temp.is_exact('e > 3') AS one_ahead;
UPDATE visits SET e = e - 1, f = f - 1, h = h - 1, j = j - 1;
SELECT pg_temp.is_exact('id > 3000 AND e > 3 AND f > 3 AND g > 3') AS caught_up;

CREATE TEMP TABLE filters AS SELECT unnest(ARRAY[
    $$long LIKE '%x'$$, 'big > 30000000000', 'd = 1', $$key < '80000000-0000-0000-0000-000000000000'$$, 'flag',
    'h IN (1, 3, 5, 7, 9, 11, 13, 15, 17)', 'j = 0', 'a + last > 20', 'b = 2', 'c = 9', 'price > 50']) AS filter;
SELECT filter, pg_temp.is_exact(filter) AS alone, pg_temp.is_exact('id > 3000 AND ' || filter) AS joined FROM filters;
SELECT unlearn.refresh('visits_tree');
SELECT bool_and(pg_temp.is_exact(filter)) AS taken_in FROM filters;
DROP TABLE visits;

-- A column that cannot be computed fails only the questions that read its inputs, whatever came before.
CREATE TABLE ratios AS SELECT i % 3 AS a, 1 + i % 5 AS b FROM generate_series(1, 300) i;
SELECT unlearn.create_model('ratios', columns => '{a,"(100 / b)"}', options => '{"max_delay": "1 day"}',
    background => false);
INSERT INTO ratios VALUES (7, 100);
SELECT approx_count('ratios', '100 / b = 1');
INSERT INTO ratios VALUES (7, 0);
SELECT approx_count('ratios', 'a = 7');
SELECT approx_count('ratios', '100 / b = 1');
DROP TABLE ratios;
