-- Every column type, first as a dictionary, where answers are exact, and then in bins.
SET client_min_messages = warning;
SET timezone = 'Asia/Kolkata';
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE DOMAIN price AS numeric(12, 2) CHECK (VALUE >= 0);
CREATE FUNCTION pg_temp.rows_of(n int) RETURNS TABLE (
    i2 int2, i4 int4, i8 int8, num numeric, cost price, f4 float4, f8 float8, flag bool, day date,
    tod time, ttz timetz, ts timestamp, tstz timestamptz, span interval, txt text, vc varchar(20),
    ch char(12), nm name, id uuid, feeling mood) LANGUAGE sql AS $$
    SELECT i - 15000, 3 * i, i * 1000000007::int8, (i - 99) / 7.0, exp(i * 9.0 / n), i / 8.0, i * 1e-9, i % 3 = 0,
           date '1990-01-01' + i, time '00:00' + i * interval '2.5 s', timetz '00:00+02' + i * interval '2 s',
           timestamp '2020-01-01' + i * interval '7 min', timestamptz '2020-01-01' + i * interval '601 s',
           justify_hours(i * interval '11 min'), md5(i::text), 'v' || i, 'c' || i, 'n' || i, md5(i::text)::uuid,
           (enum_range(NULL::mood))[1 + i % 3]
    FROM generate_series(1, n) i $$;

CREATE TABLE few AS SELECT * FROM pg_temp.rows_of(200), generate_series(1, 2) AS copy;
INSERT INTO few (num, f4, f8, day, ts, tstz, txt, span) VALUES
    ('NaN', 'NaN', 'NaN', 'infinity', 'infinity', 'infinity', '', '1 day'),
    ('Infinity', 'Infinity', 'Infinity', '-infinity', '-infinity', '-infinity', 'é', '24 hours'),
    ('-Infinity', '-Infinity', '-Infinity', NULL, NULL, NULL, NULL, '-1 mon'),
    (1.0, '-0', '-0', NULL, NULL, NULL, NULL, NULL), (1.00, 0, 0, NULL, NULL, NULL, NULL, NULL),
    (1e400, 1e38, 1e308, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE many AS SELECT *, 1 AS copy FROM pg_temp.rows_of(30000) UNION ALL SELECT * FROM few WHERE copy IS NULL;
ALTER TABLE few ALTER ch TYPE char(12);
ALTER TABLE many ALTER ch TYPE char(12);
SELECT unlearn.create_model('few', background => false), unlearn.create_model('many', background => false);
SELECT name, binned_columns FROM unlearn.models WHERE name IN ('few_tree', 'many_tree') ORDER BY name;

CREATE FUNCTION pg_temp.exact(source regclass, filter text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE count bigint;
BEGIN EXECUTE format('SELECT count(*) FROM %s WHERE %s', source, filter) INTO count; RETURN count; END $$;

-- Each column against its own values, odd ones included.
CREATE FUNCTION pg_temp.comparisons(source regclass, picked text) RETURNS TABLE (name text, operator text, filter text) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT key, operator, format('%%I %%s %%L', key, operator, value)
        FROM %s r, jsonb_each_text(to_jsonb(r)), unnest(ARRAY['=', '<>', '<', '>=', '<=']) operator
        WHERE (copy IS NULL OR copy = 1 AND i4 IN (%s)) AND value IS NOT NULL $q$, source, picked);
END $$;

SELECT filter FROM pg_temp.comparisons('few', '3, 297, 600') WHERE approx_count('few', filter) <> pg_temp.exact('few', filter);

-- Hashed columns know the order of a sample of their values only.
SELECT filter, approx_count('many', filter), pg_temp.exact('many', filter) FROM pg_temp.comparisons('many', '3003, 70002')
WHERE abs(approx_count('many', filter) - pg_temp.exact('many', filter)) >
      CASE WHEN operator IN ('=', '<>') THEN 2 WHEN name IN ('txt', 'vc', 'ch', 'nm', 'id') THEN 1500 ELSE 10 END;

-- Other types' constants, and monotone expressions of binned columns.
SELECT filter, approx_count('many', filter), pg_temp.exact('many', filter) FROM unnest(ARRAY[
    'i4 > 4000.5', 'i4 = 3.5', 'i2 < 100000::int8', 'i8 < 5e12::float8', 'f4 < 100', 'cost < 100', 'cost::float8 > 1000',
    'round(cost) = 20', $$ts::date = '2020-02-03'$$, $$tstz::date = '2020-02-03'$$, $$ts >= date '2020-03-01'$$,
    $$date_trunc('month', tstz) = '2020-02-01'$$, $$date_trunc('hour', ts) IN ('2020-01-05 03:00', '2020-01-09 17:00')$$,
    $$date_trunc('week', day) <= '2000-01-01'$$, $$day > timestamp '2000-01-01 12:00'$$, $$extract(year FROM day) = 2001$$,
    $$(tstz AT TIME ZONE 'UTC')::date <> '2020-02-03'$$, $$date_trunc('hour', tod) = '3 hours'$$,
    $$date_trunc('hour', span) = '3 days 2 hours'$$, $$ts::date > '2300-01-01'$$, $$ts < '1999-01-01'$$,
    $$ch = 'c77  '$$, $$txt IN ('é', md5('5'), md5('6'))$$, 'txt IS NULL', 'cost IS DISTINCT FROM 1']) filter
WHERE abs(approx_count('many', filter) - pg_temp.exact('many', filter)) > 10;

-- Sums are exact to the bin, and an infinity or NaN decides them as in SQL.
SELECT abs(approx_sum('many', 'cost') / sum(cost) - 1) < 1e-9 AS money, abs(approx_avg('many', 'i8') / avg(i8) - 1) < 1e-9 AS big FROM many;
SELECT approx_sum('few', 'f8') AS all_rows, approx_sum('few', 'f8', $$f8 > 0 AND f8 <> 'NaN'$$) AS positive,
       approx_avg('many', 'num', 'num < 0') AS negative, approx_sum('few', 'i4', 'i4 IS NULL') AS of_nulls;

-- exact_columns and expression columns answer what bins cannot.
SELECT unlearn.create_model('many', name => 'many_exact', columns => ARRAY['vc', '(i4 % 7)', '(lower(left(txt, 1)))'],
                            options => '{"exact_columns": ["vc"]}', background => false);
SELECT filter, approx_count('many', filter) = pg_temp.exact('many', filter) AS exact
FROM unnest(ARRAY[$$vc LIKE 'v12%'$$, 'i4 % 7 = 2', $$lower(left(txt, 1)) > 'c'$$]) filter;

DROP TABLE few, many;
DROP TYPE mood, price CASCADE;
