-- How filter text is read, and what is refused.
SET client_min_messages = warning;
CREATE TABLE people (age int, city text, "Joined" date, secret int, ticket bigint);
INSERT INTO people SELECT i % 50, (ARRAY['Oslo', 'L''Aquila'])[1 + i % 2], date '2020-01-01' + i % 100, i, i * 7919
FROM generate_series(1, 12000) i;
SELECT unlearn.create_model('people', columns => ARRAY['AGE', 'city', 'Joined', 'ticket'], background => false);

SELECT filter, approx_count('people', filter) FROM unnest(ARRAY[
    'age = 3', ' WHERE Age=3 ;', 'where(age=3)', 'people.age = 3', 'public.people.age = 3 -- three',
    $$age = '3'$$, 'age = 1 + 2', $$city = 'L''Aquila'$$, $$"Joined" < 'Jan 11, 2020'$$,
    $$"Joined" > now() - make_interval(years => 500)$$, $$"Joined" >= current_date$$, 'age > 1000', NULL]) filter;
SELECT approx_count('people'), approx_avg('people', 'age'), approx_sum('people', 'age', 'false') IS NULL AS no_rows;

-- Parameters are typed by their context, and stay text.
SELECT approx_count('people', 'age < $1 AND age <> ALL ($2)', params => ARRAY['10', '{1,2}']) AS typed,
       approx_count('people', 'city = $1', params => ARRAY[$$x' OR 'a' = 'a$$]) AS quoted,
       approx_count('people', 'city = $1', params => ARRAY[$$L'Aquila$$]) AS apostrophe,
       approx_count('people', '$1::int IS NULL OR age = $1', params => ARRAY[NULL]) AS optional;

CREATE SEQUENCE calls;
CREATE FUNCTION counted(int) RETURNS bool IMMUTABLE LANGUAGE sql AS $$ SELECT nextval('calls') > 0 $$;
CREATE DOMAIN watched AS int CHECK (counted(VALUE));
CREATE OPERATOR @@@ (RIGHTARG = int, FUNCTION = counted);

CREATE FUNCTION pg_temp.refusal(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE hint text;
BEGIN
    EXECUTE 'SELECT ' || call;
    RETURN 'answered';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(E'\n    ', SQLSTATE || ' ' || SQLERRM, nullif(hint, ''));
END $$;

\pset format unaligned
\pset tuples_only on
SELECT filter || E'\n    ' || pg_temp.refusal(format('approx_count(%L, %L)', 'people', filter)) FROM unnest(ARRAY[
    '', 'age =', 'age = 1; DROP TABLE people', 'age = 1 age', 'age = 1, age = 2', 'true FROM pg_class',
    'age = 1 ORDER BY 1', 'age', 'height > 2', 'city = "Oslo"', 'other.age = 1', 'secret = 1',
    'age = 1 OR secret = 1', 'age IN (SELECT 1)', 'age < random()', 'counted(age)', '@@@ age',
    'nothing(age)', $$age = ANY ('{1}'::watched[])$$, 'age = 1::watched', 'sum(age) > 1',
    $$table_to_xml('people', true, true, '') IS NULL$$, 'age < ticket', 'ticket % 2 = 0', 'age = $1',
    $$age = 'old'$$, $$"Joined" = 'soon'$$]) filter;
SELECT 'no user code ran: ' || NOT is_called FROM calls;

SELECT call || E'\n    ' || pg_temp.refusal(call) FROM unnest(ARRAY[
    $$approx_sum('people', 'city')$$, $$approx_sum('people', 'secret')$$, $$approx_avg('people', 'age + 1')$$,
    $$approx_count('people', model => 'nobody')$$, $$approx_count('pg_am')$$,
    $$approx_count('pg_am', model => 'people_tree')$$, $$unlearn.belief('people_tree', 'true')$$,
    $$approx_count('people', repeat(' ', 5000000) || 'true')$$,
    $$approx_count('people', repeat('(', 100000) || 'true' || repeat(')', 100000)) $$]) call;
SELECT pg_temp.refusal(format('approx_count(%L, %L)', 'people', string_agg(format('(age = %s AND ticket = %s)', i % 50, i), ' OR ')))
FROM generate_series(1, 3000) i;

DROP TABLE people;
DROP SEQUENCE calls;
DROP DOMAIN watched;
DROP FUNCTION counted CASCADE;
