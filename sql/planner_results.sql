-- Generated queries give the same rows with and without models' estimates.
SET client_min_messages = warning;
SELECT setseed(0.4);
CREATE TABLE plain AS
SELECT i AS id, a, nullif(a + i % 3, 4) AS b, 'name ' || a / 2 AS name, round((a + random())::numeric, 3) AS amount, a > 6 AS flag, i % 150 AS link
FROM generate_series(1, 3000) i, LATERAL (SELECT floor(random() ^ 2 * 12 + i * 0)::int) AS drawn (a);
CREATE TABLE split (LIKE plain) PARTITION BY LIST (a);
CREATE TABLE split_low PARTITION OF split FOR VALUES IN (0, 1);
CREATE TABLE split_rest PARTITION OF split DEFAULT PARTITION BY HASH (link);
CREATE TABLE split_0 PARTITION OF split_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE split_1 PARTITION OF split_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO split SELECT * FROM plain WHERE id % 2 = 0;
CREATE VIEW united AS SELECT * FROM plain WHERE id < 500 UNION ALL SELECT * FROM split;
CREATE UNIQUE INDEX ON plain (id);
CREATE INDEX ON plain (a, b);
CREATE INDEX ON plain (link, name);
CREATE INDEX ON plain (amount) WHERE flag;
CREATE INDEX ON plain USING hash (name);
CREATE INDEX ON split (id);
CREATE INDEX ON split (b);
CREATE INDEX ON split (link);
ANALYZE plain, split;
SELECT unlearn.create_model(source, columns => '{a, b, name, amount, flag}', background => false) FROM unnest('{plain, split}'::regclass[]) source;

CREATE FUNCTION pg_temp.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
AS $$ SELECT choices[1 + floor(random() * cardinality(choices))] $$;
CREATE FUNCTION pg_temp.condition(alias text, depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF depth > 0 THEN
        RETURN format(pg_temp.pick('%s AND %s', '%s AND %s', '%s AND %s', '(%s OR %s)', 'NOT (%s) AND %s'),
                      pg_temp.condition(alias, depth - 1), pg_temp.condition(alias, floor(random() * depth)::int));
    END IF;
    RETURN format(pg_temp.pick(
        '%s.a = %s', '%s.a < %s', '%s.b >= %s', '%s.b IN (%s, 2, NULL)', '%s.b IS DISTINCT FROM %s', '%s.b IS NULL', '%s.flag',
        '%s.name = ''name %s''', '%s.name LIKE ''name %s%%''', '%s.amount > %s', '%s.link %% 7 < %s', '%1$s.a < %1$s.b',
        '(%1$s.a, %1$s.b) > (%2$s, 3)', '%s.a <= (SELECT %s)', 'CASE WHEN %1$s.a > 0 THEN 10 / %1$s.a > 2 END'),
        alias, floor(random() * 8));
END $$;
CREATE TABLE queries AS
SELECT format(pg_temp.pick(
    'SELECT x.id FROM %1$s x WHERE %3$s',
    'SELECT x.id FROM %1$s x WHERE %3$s ORDER BY x.b, x.id LIMIT 20',
    'SELECT min(x.b) FROM %1$s x WHERE %3$s',
    'SELECT x.link, count(*) FROM %1$s x JOIN %2$s y USING (link) WHERE %3$s AND %4$s GROUP BY 1',
    'SELECT x.id, y.a FROM %1$s x JOIN %2$s y ON y.id = x.link WHERE %3$s AND %4$s',
    'SELECT x.id, y.a FROM %1$s x LEFT JOIN %2$s y ON y.id = x.id + 1 AND %4$s WHERE %3$s',
    'SELECT x.id, y.id AS other FROM (SELECT * FROM %1$s x WHERE %3$s) x FULL JOIN (SELECT * FROM %2$s y WHERE %4$s) y USING (id)',
    'SELECT x.id FROM %1$s x WHERE %3$s AND EXISTS (SELECT FROM %2$s y WHERE y.link = x.id AND %4$s)',
    'SELECT x.id FROM %1$s x WHERE %3$s AND NOT EXISTS (SELECT FROM %2$s y WHERE y.id = x.link AND %4$s)',
    'SELECT x.id, z.* FROM %1$s x LEFT JOIN LATERAL (SELECT x.a + y.b FROM %2$s y WHERE y.id = x.link AND %4$s) z ON true WHERE %3$s',
    'SELECT x.id FROM %1$s x LEFT JOIN LATERAL (SELECT y.*, coalesce(x.a, y.b) AS known FROM %2$s y) y ON true WHERE x.id < 9 AND known = y.a AND %4$s',
    'SELECT x.id, (SELECT count(*) FROM %2$s y WHERE y.link = x.link AND %4$s) FROM %1$s x WHERE x.id < 20 AND %3$s'),
    pg_temp.pick('plain', 'split', 'united'), pg_temp.pick('plain', 'split', 'united'),
    pg_temp.condition('x', 2), pg_temp.condition('y', 1)) AS query
FROM generate_series(1, 400);

CREATE FUNCTION pg_temp.run(query text, planner text, OUT result text, OUT plan text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('unlearn.planner', planner, true);
    EXECUTE format('SELECT md5(string_agg(q::text, '' '' ORDER BY q::text)) FROM (%s) q', query) INTO result;
    EXECUTE 'EXPLAIN (COSTS OFF, FORMAT JSON) ' || query INTO plan;
END $$;
SET jit = off;
SELECT array_agg(query) FILTER (WHERE stock.result IS DISTINCT FROM modelled.result) AS differing,
       count(stock.result) > 250 AS most_have_rows,
       count(*) FILTER (WHERE stock.plan <> modelled.plan) > 30 AS many_plans_change
FROM queries, pg_temp.run(query, 'off') stock, pg_temp.run(query, 'on') modelled;
SELECT DISTINCT reason FROM queries, unlearn.explain(query) WHERE reason LIKE '%failed%';

DROP VIEW united;
DROP TABLE plain, split, queries;
