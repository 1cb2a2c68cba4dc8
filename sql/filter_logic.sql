-- Filters mean what SQL means.  Pending rows are counted one by one, so a model of an empty table
-- with all its rows pending must give exact answers to generated filters.
SET client_min_messages = warning;
BEGIN;
CREATE TABLE logic (a int, b int, t text, flag bool);
SELECT unlearn.create_model('logic', background => false);
SELECT setseed(0.25);
INSERT INTO logic
SELECT nullif(floor(random() * 7), 6), nullif(floor(random() * 5), 4),
       (ARRAY['ant', 'Bee', 'cat', '', NULL])[1 + floor(random() * 5)],
       (ARRAY[true, false, NULL])[1 + floor(random() * 3)]
FROM generate_series(1, 600);

CREATE FUNCTION pg_temp.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
AS $$ SELECT choices[1 + floor(random() * cardinality(choices))] $$;

CREATE FUNCTION pg_temp.random_filter(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    x text := pg_temp.pick('a', 'b');
    n text := pg_temp.pick('-1', '0', '1', '2', '2.5', '3', '5', '9', 'NULL::int');
    m text := pg_temp.pick('0', '2', '4', 'NULL::int');
    op text := pg_temp.pick('=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM');
BEGIN
    IF depth > 0 AND random() < 0.8 THEN
        RETURN format(pg_temp.pick('(%s AND %s)', '(%s OR %s)', 'NOT (%s AND %s)', 'NOT (%s OR %s)',
                                   '((%s OR %s) IS NOT TRUE)', '((%s AND %s) IS FALSE)',
                                   '((%s AND %s) IS NOT FALSE)', '((%s OR %s) IS UNKNOWN)'),
                      pg_temp.random_filter(depth - 1), pg_temp.random_filter(depth - 1));
    END IF;
    RETURN '(' || pg_temp.pick(
        concat_ws(' ', x, op, n), concat_ws(' ', n, op, x), concat_ws(' ', x, '% 2', op, m),
        concat_ws(' ', 't', op, pg_temp.pick($t$'ant'$t$, $t$'b'$t$, $t$''$t$)),
        format('%s %s BETWEEN %s AND %s', x, pg_temp.pick('', 'NOT'), m, n),
        format('%s %s IN (%s, %s, 3)', x, pg_temp.pick('', 'NOT'), m, n),
        format('%s %s (ARRAY[%s, 1])', x, pg_temp.pick('= ANY', '< ANY', '> ALL', '<> ALL'), m),
        format('%s %s (''{}''::int[])', x, pg_temp.pick('= ANY', '= ALL')),
        x || pg_temp.pick(' IS NULL', ' IS NOT NULL'), format('coalesce(%s, 2) = 2', x),
        pg_temp.pick('flag', 'NOT flag', 'flag IS UNKNOWN', 'flag = false', 'true', 'NULL::bool'),
        pg_temp.pick($t$t LIKE '%at'$t$, $t$lower(t) = 'bee'$t$, $t$t < 'a' COLLATE "C"$t$, $t$t !~ 'n'$t$),
        format('(a, b) %s IN ((1, 1), (%s, %s))', pg_temp.pick('', 'NOT'), m, m)) || ')';
END $$;

CREATE FUNCTION pg_temp.exact(filter text, OUT count bigint, OUT sum float8) LANGUAGE plpgsql AS $$
BEGIN EXECUTE 'SELECT count(*), sum(a) FROM logic WHERE ' || filter INTO count, sum; END $$;

CREATE TEMP TABLE filters AS SELECT pg_temp.random_filter(i % 4) AS filter FROM generate_series(1, 1200) i;
SELECT count(DISTINCT count) > 200 AS varied FROM filters, pg_temp.exact(filter);
SELECT filter FROM filters, pg_temp.exact(filter)
WHERE approx_count('logic', filter) <> count OR approx_sum('logic', 'a', filter) IS DISTINCT FROM sum;

-- A guard keeps an expression from the values on which it would fail.
SELECT approx_count('logic', filter) = count AS exact
FROM unnest(ARRAY['a <> 0 AND 10 / a > 3', 'a <> 0 AND b = 1 AND 10 / a > 3', 'a = 0 OR b = 1 OR 10 / a > 3']) filter,
     pg_temp.exact(filter);

-- Long lists and many cases are ordinary.
SELECT approx_count('logic', filter) = count AS exact
FROM (SELECT format('a IN (%s)', string_agg((2 * i)::text, ',')) FROM generate_series(1, 10000) i
      UNION ALL SELECT string_agg(format('b = %s', 2 * i), ' OR ') FROM generate_series(1, 2000) i
      UNION ALL SELECT format('(a, b) IN (%s)', string_agg(format('(%s, %s)', i, i % 3), ',')) FROM generate_series(1, 500) i
     ) AS long (filter), pg_temp.exact(filter);
ROLLBACK;
