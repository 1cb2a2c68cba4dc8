\i sql/begin.psql

CREATE TYPE tier AS ENUM ('free', 'pro', 'founder');
CREATE TABLE people (
    name text, city text, country text, tier tier, age int, salary numeric(8, 2), score float8,
    joined timestamp(0), left_at date, reason text);
INSERT INTO people
SELECT 'person ' || md5(n::text),
       CASE WHEN n <= 3 THEN 'Hamlet' WHEN n % 100 = 50 THEN 'Nice' ELSE (ARRAY['Paris', 'Rome', 'Milan'])[n % 3 + 1] END,
       CASE WHEN n % 100 = 50 OR n % 3 = 0 THEN 'FR' ELSE 'IT' END,
       CASE WHEN n <= 2 THEN 'founder' WHEN n % 4 = 0 THEN 'pro' ELSE 'free' END::tier,
       CASE WHEN n = 1 THEN 117 ELSE 20 + n % 41 END, 1000 + (n * 7919 % 300007) / 100.0 + 9000 * (n % 4 = 0)::int,
       sin(n), '2020-01-01'::timestamp + n * interval '3607 s',
       CASE WHEN n % 5 = 0 THEN '2024-01-01'::date + n % 7 END, CASE WHEN n % 5 = 0 THEN 'moved' END
FROM generate_series(1, 3000) n;
SELECT model('people');
SELECT unlearn.create_model('people', 'autoregressive', NULL,
    '{"epochs": 20, "batch_size": 64, "hidden": 128, "max_delay": "1 day"}', 'network', false);
SELECT unlearn.create_model('people', 'autoregressive', '{name, city, country, tier, age, salary}',
    '{"epochs": 2, "hidden": 16, "max_delay": "1 day", "method": "sisa", "shards": 2, "slices": 1}', 'shards', false);
CREATE VIEW generators (model) AS VALUES ('people'), ('network'), ('shards');

-- Exactly n rows, the same for a seed, by the plan node and by the function alike
SELECT model, count(*) FROM generators, unlearn.synthesize(NULL::people, 777, model => model) GROUP BY 1 ORDER BY 1;
CREATE FUNCTION digest(model text, seed bigint) RETURNS text LANGUAGE sql AS $$
    SELECT md5(string_agg(s::text, '')) FROM unlearn.synthesize(NULL::people, 300, 'true', model, NULL, seed) s
$$;
SELECT model, digest(model, 1) = digest(model, 1), digest(model, 1) <> digest(model, 2),
       digest(model, NULL) <> digest(model, NULL) FROM generators;
SELECT md5(string_agg(s::text, '')) = digest('people', 1)
FROM (SELECT unlearn.synthesize(NULL::people, 300, seed => 1) s) t;
SELECT count(*), max(ordinality) FROM unlearn.synthesize(NULL::people, 3) WITH ORDINALITY;
SELECT (SELECT count(*) FROM unlearn.synthesize(NULL::people, 0)),
       (SELECT count(*) FROM unlearn.synthesize(NULL::people, NULL)),
       (SELECT count(*) FROM unlearn.synthesize(NULL::people, 5, NULL));

-- Rows are streamed, and a rescan repeats them
EXPLAIN (COSTS OFF) SELECT * FROM unlearn.synthesize(NULL::people, 10) WHERE age > 30;
SELECT count(*) FROM (SELECT * FROM unlearn.synthesize(NULL::people, 1e15::bigint) LIMIT 5) s;
SET enable_material = off;
SELECT count(*), count(DISTINCT score) FROM generate_series(1, 3) g LEFT JOIN unlearn.synthesize(NULL::people, 4) s ON g < age;
RESET enable_material;

-- Nothing rare is shown
CREATE TABLE drawn AS SELECT model, s.* FROM generators, unlearn.synthesize(NULL::people, 10000, model => model, seed => 1) s;
SELECT model, count(name), count(*) FILTER (WHERE name IN (SELECT name FROM people)),
       count(*) FILTER (WHERE city NOT IN ('Paris', 'Rome', 'Milan', 'Nice') OR tier = 'founder' OR age > 60),
       count(*) FILTER (WHERE salary IN (SELECT salary FROM people) OR score IN (SELECT score FROM people)
                           OR joined IN (SELECT joined FROM people)),
       bool_and(scale(salary) = 2), bool_and(joined = date_trunc('second', joined))
FROM drawn GROUP BY 1 ORDER BY 1;

-- Shares, NULL patterns and relations stay
SELECT model, avg((city = 'Nice')::int) BETWEEN 0.006 AND 0.014, abs(avg((left_at IS NULL)::int) - 0.8) < 0.03,
       avg(((left_at IS NULL) = (reason IS NULL))::int) > 0.95, avg(((salary > 5000) = (tier = 'pro'))::int) > 0.9,
       abs(avg(salary) / (SELECT avg(salary) FROM people) - 1) < 0.08
FROM drawn WHERE model <> 'shards' GROUP BY 1 ORDER BY 1;

-- Every row passes the filter
CREATE FUNCTION passing(filter text, model text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    rows bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM unlearn.synthesize(NULL::people, 200, $1, $2, seed => 1) WHERE %s', filter)
    INTO rows USING filter, model;
    RETURN rows;
END
$$;
SELECT left(filter, 40), array_agg(passing(filter, model))
FROM generators, unnest(ARRAY[
    $$city = 'Nice'$$, 'salary BETWEEN 2000 AND 2030', $$city LIKE 'R%' OR age IN (21, 22)$$, 'name IS NOT NULL',
    $$city <> 'Paris' AND NOT tier = 'free'$$, 'salary < age * 40',
    (SELECT string_agg(format('(age = %s AND salary > %s)', n, n * 10), ' OR ') FROM generate_series(20, 40) n)
]) WITH ORDINALITY f (filter, n) GROUP BY n, filter ORDER BY n;
SELECT abs(avg((city = 'Nice')::int) - (SELECT avg((city = 'Nice')::int) FROM people WHERE city = 'Nice' OR age < 22)) < 0.04
FROM unlearn.synthesize(NULL::people, 4000, 'city = $1 OR age < $2', params => '{Nice, 22}', seed => 1);

-- A filter that is impossible, or singles out a few rows
SELECT filter, array_agg(DISTINCT (failure(format('SELECT passing(%L, %L)', filter, model))).code)
FROM generators, unnest(ARRAY[
    'age > 200', $$city = 'Hamlet'$$, 'age = 117', format('name = %L', 'person ' || md5('7')),
    $$name LIKE 'person a%' AND length(name) = 3$$]) filter GROUP BY 1 ORDER BY 1;
SELECT * FROM unlearn.synthesize(NULL::people, 1, $$city = 'Rome' AND country = 'FR' AND salary > 5000 AND tier = 'free'$$);
SELECT (failure(format('SELECT unlearn.synthesize(NULL::people, 1, %L)', filter))).code
FROM unnest(ARRAY['false', 'NULL', 'salary < age']) filter;
SELECT unlearn.alter_model('people', '{"min_category_rows": 3}');
SELECT DISTINCT city FROM unlearn.synthesize(NULL::people, 10, $$city = 'Hamlet'$$);
SELECT unlearn.alter_model('people', '{"min_category_rows": null}');

-- Deletes count at once, also those that only make a value rare; an open cursor keeps its version
BEGIN;
DECLARE earlier CURSOR FOR SELECT age > 0 FROM unlearn.synthesize(NULL::people, 1000);
FETCH earlier;
DELETE FROM people WHERE city = 'Milan' OR (age = 33 AND name NOT IN (SELECT name FROM people WHERE age = 33 AND city = 'Rome' LIMIT 4));
SELECT model, count(*), count(*) FILTER (WHERE city = 'Milan' OR age = 33)
FROM generators, unlearn.synthesize(NULL::people, 3000, model => model) GROUP BY 1 ORDER BY 1;
SELECT unlearn.refresh('people'), approx_count('people', $$city = 'Milan'$$);
MOVE 998 earlier;
FETCH 2 earlier;
ROLLBACK;

-- Binned columns, and the keys of a JSON column
CREATE TABLE events AS
SELECT n * 1.37::float8 AS amount, '2024-01-01'::timestamptz + n * interval '1 min' AS at, 'token' || n AS token,
       jsonb_build_object('plan', 'p' || n % 3, 'seats', n % 4, 'secret', n) AS payload
FROM generate_series(1, 12000) n;
SELECT model('events', ARRAY['amount', 'at', 'token', $$(payload->>'plan')$$, $$((payload->>'seats')::int)$$]);
SELECT min(amount) >= 100.5, max(amount) <= 101.5, count(DISTINCT amount) > 20, count(DISTINCT token),
       bool_and(at = date_trunc('minute', at)), bool_or(token IN (SELECT token FROM events))
FROM unlearn.synthesize(NULL::events, 500, 'amount BETWEEN 100.5 AND 101.5', seed => 1);
SELECT corr(amount, extract(epoch FROM at)) > 0.99 FROM unlearn.synthesize(NULL::events, 500, seed => 1);
SELECT DISTINCT payload FROM unlearn.synthesize(NULL::events, 500, $$payload->>'plan' = 'p1'$$, seed => 1) ORDER BY 1;
SELECT * FROM unlearn.synthesize(NULL::events, 1, $$token = 'token77'$$);

-- Crowded rare numbers keep out of a deleted range; a name that recurs is still a name
CREATE TABLE few AS SELECT 20 + n % 60 AS age, CASE WHEN n < 7 THEN 'Ann' ELSE 'name' || n END AS name, 0 AS team
FROM generate_series(1, 180) n UNION ALL SELECT NULL, 'other' || n, 0 FROM generate_series(1, 2000) n;
SELECT model('few');
DELETE FROM few WHERE age BETWEEN 33 AND 37;
SELECT unlearn.refresh('few');
SELECT count(DISTINCT age), count(*) FILTER (WHERE age BETWEEN 33 AND 37 OR name = 'Ann')
FROM unlearn.synthesize(NULL::few, 20000, seed => 1);

-- NULL patterns that few rows have
CREATE TABLE sparse AS
SELECT CASE WHEN a > 0 THEN n % 53 END AS x, CASE WHEN a > 0 THEN n % 59 END AS y, CASE WHEN a = 0 THEN n % 7 END AS z,
       CASE WHEN b = 0 THEN 'void' ELSE 'state ' || n % 3 END AS state, CASE WHEN b = 0 THEN n % 11 END AS voided
FROM generate_series(1, 5000) n, LATERAL (SELECT n % 97, n % 101) t (a, b);
SELECT model('sparse');
SELECT avg((x IS NULL)::int) BETWEEN 0.007 AND 0.013, avg((state = 'void')::int) BETWEEN 0.007 AND 0.013,
       count(*) FILTER (WHERE (x IS NULL) <> (y IS NULL) OR (x IS NULL) = (z IS NULL) OR (state = 'void') = (voided IS NULL))
FROM unlearn.synthesize(NULL::sparse, 20000, seed => 1);

-- A view that joins tables
CREATE TABLE countries (country text PRIMARY KEY, currency text);
INSERT INTO countries VALUES ('FR', 'franc'), ('IT', 'lira');
CREATE VIEW wages AS SELECT country, currency, age, salary FROM people JOIN countries USING (country);
SELECT model('wages');
SELECT DISTINCT country, currency FROM unlearn.synthesize(NULL::wages, 500, 'age < 30', seed => 1) ORDER BY 1;
CREATE TABLE test_wages (id int PRIMARY KEY, LIKE wages);
SELECT unlearn.populate('test_wages', 50, 'wages');

-- Bad calls
SELECT * FROM unlearn.synthesize(1, 1);
SELECT * FROM unlearn.synthesize(NULL::people, -1);
SELECT * FROM unlearn.synthesize(NULL::drawn, 1);
SELECT * FROM unlearn.synthesize(NULL::people, 1, model => 'events');
SELECT * FROM unlearn.synthesize(NULL::people, 1, 'score > 0', 'shards');
SELECT unlearn.create_model('people', 'mdn', '{age, country}', '{"measure": "age", "epochs": 1}', 'density', false);
SELECT * FROM unlearn.synthesize(NULL::people, 1, model => 'density');

-- A role gets rows only from a model that it can read whole
CREATE ROLE regress_developer;
GRANT SELECT (name, city, country, tier, age, salary) ON people TO regress_developer;
SET ROLE regress_developer;
SELECT count(city), count(score) FROM unlearn.synthesize(NULL::people, 5);
SELECT * FROM unlearn.synthesize(NULL::people, 1, model => 'people');
SELECT * FROM unlearn.synthesize(NULL::events, 1);
RESET ROLE;
ALTER TABLE people ENABLE ROW LEVEL SECURITY;
SET ROLE regress_developer;
SELECT * FROM unlearn.synthesize(NULL::people, 1);
RESET ROLE;
DROP OWNED BY regress_developer;
DROP ROLE regress_developer;


-- Keys go on in the next partition when one is full.
CREATE TABLE ranged (id int PRIMARY KEY, a int) PARTITION BY RANGE (id);
CREATE TABLE ranged_low PARTITION OF ranged FOR VALUES FROM (0) TO (200);
CREATE TABLE ranged_high PARTITION OF ranged FOR VALUES FROM (200) TO (1000);
INSERT INTO ranged SELECT id, a FROM digits WHERE id <= 300;
SELECT model('ranged');
INSERT INTO ranged SELECT * FROM unlearn.synthesize(NULL::ranged, 50, seed => 1);
SELECT unlearn.populate('ranged', 50, 'ranged', seed => 1);
SELECT count(*) FROM ranged;
\i sql/end.psql
