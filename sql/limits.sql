\i sql/begin.psql
CREATE TABLE t AS SELECT n % 10 AS a, 'word ' || n % 500 AS w FROM generate_series(1, 1000) n;
SELECT model('t');
CREATE FUNCTION refusal(filter text, params text[] DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(': ', code, message) FROM failure(format('SELECT approx_count(''t'', %L, params => %L)', filter, params))
$$;

-- What users bring is well inside the limits.
SELECT approx_count('t', format('a IN (%s)', string_agg(n::text, ', '))) FROM generate_series(5, 10004) n;
SELECT approx_count('t', format('a IN (%s)', string_agg('$' || n, ', ')), params => array_agg((n + 4)::text)) FROM generate_series(1, 10000) n;
SELECT approx_count('t', string_agg('a = ' || n, ' OR ')) FROM generate_series(5, 10004) n;
SELECT approx_count('t', repeat('NOT (', 500) || 'a = 1' || repeat(')', 500));
SELECT approx_count('t', $$lpad(replace(w, 'word ', ''), 5, '0') || repeat('-', 3) = format('%s---', '00007')$$);
DO $$ BEGIN EXECUTE (SELECT format('CREATE TABLE wide AS SELECT %s FROM generate_series(1, 20) n', string_agg(format('n %% 2 AS c%s', i), ', '))
                     FROM generate_series(1, 401) i); END $$;
SELECT code, message FROM failure($$SELECT model('wide')$$);
SELECT model('wide', array_agg('c' || i)) FROM generate_series(1, 200) i;
SELECT approx_count('wide', string_agg(format('c%s = 1', i), ' AND ')) FROM generate_series(1, 200) i;

-- Size, depth, and text that analysis would multiply
SELECT refusal('a = 1' || repeat(' ', 4200000));
SELECT refusal(repeat('NOT (', 1001) || 'a = 1' || repeat(')', 1001));
SELECT refusal(repeat('(', 30) || 'a = 1' || repeat(') BETWEEN SYMMETRIC true AND false', 30));
SELECT refusal(repeat('w = $1 OR ', 1000) || 'true', ARRAY[repeat('x', 200000)]);
SELECT refusal(repeat($$(w LIKE '%1' OR a = 1) AND $$, 10000) || 'true');
SELECT code, message FROM failure($$SELECT approx_count('t', params => array_fill(NULL::text, '{1000001}'))$$);
SELECT code, message FROM failure($$SELECT unlearn.alter_model('t', jsonb_build_object('method', repeat('x', 17000000)))$$);

-- Functions that build large values are refused before they run.
SELECT DISTINCT refusal(filter) FROM unnest(ARRAY[
    $$w = repeat('x', 1000000000)$$, $$repeat(repeat(w, 10000), 10000) = ''$$, $$lpad(w, a * 100000000) = ''$$,
    $$w = format('%1000000000s', 1)$$, $$w = ANY (array_fill('x'::text, '{100000000}'))$$,
    $$replace(replace(repeat(w, 100), 'w', repeat('w', 1000)), 'w', repeat('w', 1000)) = ''$$,
    $$w = ANY ('{a, b, c, d, e, f, g, h}'::text[]::char(10485760)[])$$,
    repeat('quote_literal(', 30) || 'w' || repeat(')', 30) || $$ = ''$$]) filter;
SELECT code, message FROM failure($$SELECT unlearn.create_model('t', 'tree', '{"(repeat(w, 100000000))"}', name => 'bomb')$$);
SELECT reason FROM unlearn.explain($$SELECT * FROM t WHERE repeat(w, 100000000) = ''$$);
SELECT code, message FROM failure($$SELECT unlearn.estimate('t', group_by => '{"repeat(w, 10000)"}')$$);

-- These would end in PostgreSQL's internal errors.
SELECT refusal(filter) FROM unnest(ARRAY[$$w::unknown LIKE 'a'$$, $$domain_in('1', 0, -1) IS NULL$$]) filter;

-- A regular expression that takes very long stops training, and planning goes on without the model.
\set slow '(repeat(w, 300) || ''!'') ~ ''^(.*)(.*)(.*)(.*)\\1\\2\\3\\4$'''
SELECT code, message FROM failure(format('SELECT unlearn.create_model(''t'', ''tree'', %L, name => ''slow'', background => false)', ARRAY[:'slow']));
SELECT code, message FROM failure(format('SELECT unlearn.create_model(''t'', ''tree'', %L, name => ''slow'')',
    ARRAY['a = 1 OR ' || replace(:'slow', 'w,', '''word 1'',')]));
SELECT estimate IS NULL, reason FROM unlearn.explain('SELECT * FROM t WHERE ' || :'slow');
SELECT approx_count('t', 'a = 1');

-- Options that are each in range, but too much together
SELECT code, message FROM failure($$SELECT unlearn.create_model('t', 'autoregressive', NULL,
    '{"epochs": 100000, "batch_size": 1, "hidden": [1024, 1024]}', background => false)$$);
\i sql/end.psql
