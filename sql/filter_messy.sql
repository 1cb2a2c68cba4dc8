-- Values and filters at the edges of what bins can stand for.
\i sql/begin.psql
SELECT setseed(0.5);
CREATE TABLE messy AS
SELECT i % 10 AS a, 'secret ' || i % 7 AS word, i AS serial, 10 ^ (-200 * random()) AS p,
       CASE WHEN i % 4 = 0 THEN 9007199254740992 + i % 3 WHEN i % 4 = 1 THEN 4e18::bigint ELSE i END AS big,
       CASE WHEN i % 100 > 0 THEN timestamp '2023-01-25' + i * interval '1 min' END AS at,
       i * interval '10 s' AS span, ('name ' || i)::bpchar AS padded
FROM generate_series(1, 20000) i;
SELECT model('messy');

CREATE FUNCTION verdict(filter text, tolerance int DEFAULT 0) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    exact bigint;
    estimate bigint;
BEGIN
    estimate := approx_count('messy', filter);
    EXECUTE 'SELECT count(*) FROM messy WHERE ' || filter INTO exact;
    RETURN CASE WHEN abs(estimate - exact) <= tolerance THEN 'ok' ELSE format('%s for %s', estimate, exact) END;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

-- Bins follow values over many orders of magnitude.
SELECT verdict(filter, 40) FROM unnest(ARRAY['p < 5e-8', 'p < 1e-50', 'p BETWEEN 1e-150 AND 1e-100']) filter;

-- Integers that one double stands for are told apart, or refused.
SELECT verdict(filter) FROM unnest(ARRAY[
    'big = 4000000000000000000', 'big = 4000000000000000001', 'big >= 4000000000000000001',
    'big > 3999999999999999999', 'big = 9007199254740993']) filter;

-- Only what keeps the order of a bin's values is answered.
SELECT verdict(filter, 20) FROM unnest(ARRAY[
    $$at + interval '3 days' > '2023-02-05'$$, $$at + interval '1 month' > '2023-02-28 12:00'$$,
    $$date_trunc('hour', span) = '30 hours'$$, $$date_trunc('day', span) = '1 day'$$,
    'at::date IS NULL', $$date_trunc('day', at) IS NOT NULL$$, 'at + NULL::interval IS NULL',
    $$padded = 'name 5'$$, $$padded < 'name 5' COLLATE "POSIX"$$]) filter;

-- An error never quotes a row's value.
SELECT verdict(filter) FROM unnest(ARRAY['word::int = 1', '10 / a = 1', $$word ~ '('$$]) filter;
SELECT message FROM failure($$SELECT unlearn.estimate('messy', group_by => ARRAY['word::date'])$$);

-- Many terms on one column are one case, and nested tests cannot take exponential time.
SELECT verdict(string_agg('serial = ' || 3 * i, ' OR ') || ' OR a = 77', 300) FROM generate_series(1, 2500) i;
SELECT verdict(repeat('(', depth) || 'a = 1 OR serial < 0' || repeat(') IS FALSE', depth))
FROM unnest(ARRAY[6, 7]) depth;

-- A value that was rolled back does not leave its column in bins.
BEGIN;
INSERT INTO messy (word) VALUES (repeat('x', 3000));
SELECT verdict('word IS NOT NULL');
ROLLBACK;
SELECT verdict($$word LIKE '%1'$$);

-- Intervals allow for the model's error on the large values that were just deleted.
CREATE TABLE payments AS
SELECT i % 10 AS a, i AS serial, round(exp(random() * 10)::numeric, 3) AS amount FROM generate_series(1, 45000) i;
SELECT model('payments');
DELETE FROM payments WHERE amount > 50 AND a < 9;
SELECT aggregate, count(*) FILTER (WHERE exact BETWEEN low AND high) >= 7 AS covered
FROM (SELECT a, sum(amount), avg(amount) FROM payments GROUP BY a) truth,
     LATERAL (VALUES ('sum', sum), ('avg', avg)) AS asked (aggregate, exact),
     unlearn.estimate('payments', aggregate, 'amount', 'a = ' || a)
GROUP BY 1 ORDER BY 1;

-- Rare values that vanish with the same rows from several columns are taken out once.
CREATE TABLE visits AS
SELECT i % 10 AS a, (random() * 9000)::int AS b, (random() * 9000)::int AS c FROM generate_series(1, 9000) i;
SELECT model('visits');
DELETE FROM visits WHERE a < 4;
SELECT abs(approx_count('visits', 'b <> 5 AND c <> 5') - count(*)) < 10 AS close FROM visits WHERE b <> 5 AND c <> 5;
SELECT abs(sum(estimate) - 5400) < 10 AS close FROM unlearn.estimate('visits', filter => 'c <> 5', group_by => '{b / 1000}');

-- A range of hashed text errs as the sample of its values does.
CREATE TABLE names AS
SELECT CASE WHEN i % 3 = 0 THEN 'a' || i % 200 ELSE 'n' || md5(i::text) END AS name FROM generate_series(1, 30000) i;
SELECT model('names');
SELECT count(*) FILTER (WHERE (SELECT count(*) FROM names WHERE name < edge) BETWEEN low AND high) >= 14 AS covered
FROM generate_series(0, 15) digit, concat('n', to_hex(digit)) edge,
     unlearn.estimate('names', filter => 'name < $1', params => ARRAY[edge]);
\i sql/end.psql
