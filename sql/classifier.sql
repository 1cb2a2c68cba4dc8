-- The classifier through SQL: its target, predictions, deleted classes, privileges and metrics.
\i sql/begin.psql
CREATE TABLE members AS
SELECT n AS id, (ARRAY['north', 'south', 'east', NULL])[1 + n % 4] AS region, 20 + n % 47 AS age,
       CASE WHEN n % 11 = 0 THEN NULL WHEN n % 4 = 0 THEN 'gold' WHEN n % 47 < 25 THEN 'free' ELSE 'paid' END AS plan
FROM generate_series(1, 2000) n;
CREATE FUNCTION classify(name text, columns text[], options jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT unlearn.create_model('members', 'classifier', columns,
                                '{"hidden": 16, "epochs": 15, "max_delay": "1 day", "batch_rows": 1e9}' || options, name, false)
$$;
CREATE VIEW accurate AS SELECT avg((unlearn.predict('plans', m) = plan)::int) > 0.97 FROM members m;
CREATE VIEW classes AS
SELECT array_agg(DISTINCT unlearn.predict('plans', m)) AS predicted, array_agg(DISTINCT class) AS listed,
       bool_and(abs((SELECT sum(value::float8) FROM jsonb_each(probabilities)) - 1) < 1e-9) AS add_up
FROM members m, unlearn.predict_proba('plans', m) probabilities, jsonb_object_keys(probabilities) class;

SELECT failure(format($$SELECT classify('bad', '{id,age,plan}', %L)$$, options))
FROM unnest('{"{}", "{\"target\": [\"age\", \"plan\"]}", "{\"target\": \"region\"}", "{\"target\": \"id\"}"}'::text[]) options;
SELECT failure($$SELECT classify('bad', '{plan}', '{"target": "plan"}')$$);
SELECT classify('plans', '{region,age,plan}', '{"target": "plan"}'), model('members');
TABLE accurate;
TABLE classes;

-- Fields go by name, and the target is not needed.  Unseen values and NULLs are ordinary input.
SELECT unlearn.predict('plans', t) FROM (VALUES (25.5, 'x', 'south'), (99, 'x', 'south'), (NULL, 'x', 'north'), (60, 'x', NULL)) t (age, other, region);
SELECT unlearn.predict('plans', (1, 'mars', NULL, 'none')::members) IN ('free', 'gold', 'paid');
SELECT unlearn.predict('plans', NULL::members), unlearn.predict_proba(NULL, m) FROM members m LIMIT 1;
SELECT failure('SELECT unlearn.' || call)
FROM unnest(ARRAY[$$predict('plans', t) FROM (SELECT 30 AS age) t$$, $$predict('plans', 1)$$,
                  $$predict('nothing', m) FROM members m$$, $$predict_proba('members', m) FROM members m$$]) call;
SELECT failure($$SELECT approx_count('members', model => 'plans')$$);
SELECT unlearn.log_likelihood('plans', (1, 'north', 30, 'gold')::members) > -0.1,
       unlearn.log_likelihood('plans', (1, 'north', 30, 'free')::members) < -2,
       unlearn.log_likelihood('plans', (1, 'north', 30, 'new')::members) < -5;

-- Classes are spelled as casts to text are, and one call may meet several models.
SELECT classify('old', '{age,(age > 40)}', '{"target": "(age > 40)"}');
SELECT name, unlearn.predict(name, m) FROM members m, unnest('{plans,old}'::text[]) name WHERE id IN (1, 41) ORDER BY id, name;
SELECT unlearn.drop_model('old');

-- Methods are compared on rows that none of them has learnt from, even for a delete of one row.
CREATE TABLE figures AS SELECT * FROM unlearn.compare_methods('plans', $$plan = 'gold'$$);
SELECT method, bool_and(value > 0.9) FILTER (WHERE metric = 'retain_accuracy'),
       round(min(value) FILTER (WHERE metric = 'forget_accuracy')),
       bool_and(value < 0.8) FILTER (WHERE metric = 'test_accuracy'),
       count(value) FILTER (WHERE metric LIKE '%mia')
FROM figures WHERE method <> 'neggrad' GROUP BY 1 ORDER BY 1;
SELECT count(value), count(*) FROM generate_series(1, 8) n, unlearn.compare_methods('plans', 'id = ' || n, '{stale}')
WHERE metric IN ('forget_accuracy', 'loss_mia');

-- Random classes can only be learnt by heart, which the attacks see until the rows are forgotten.
CREATE TABLE noise AS
SELECT n % 3 = 0 AS leaves, hashint4(n) % 2 = 0 AS coin, hashint4(n + 1000) AS a, hashint4(n + 2000) AS b,
       hashint4(n + 3000) AS c, hashint4(n + 4000) AS d
FROM generate_series(1, 900) n;
SELECT unlearn.create_model('noise', 'classifier', '{coin,a,b,c,d}', '{"target": "coin", "epochs": 250, "hidden": 32}', background => false);
SELECT method, metric, value > 0.65
FROM unlearn.compare_methods('noise_classifier', 'leaves', '{stale,finetune}')
WHERE metric IN ('test_accuracy', 'retain_accuracy', 'forget_accuracy', 'loss_mia');

-- A deleted class goes at once, in the middle of a function too, and a rollback brings it back.
BEGIN;
DO $$
BEGIN
    FOR i IN 1..2 LOOP
        RAISE WARNING '%', unlearn.predict('plans', (1, 'north', 30, NULL)::members) = 'gold';
        UPDATE members SET plan = NULL WHERE plan = 'gold';
    END LOOP;
END
$$;
TABLE classes;
ROLLBACK;
TABLE classes;
UPDATE members SET plan = 'team' WHERE plan = 'gold';
TABLE classes;
SELECT unlearn.refresh('plans');
SELECT last_receipt('plans');
TABLE classes;
TABLE accurate;

-- A prediction needs SELECT on the target too, and no row-level security.
CREATE ROLE regress_analyst;
GRANT SELECT (region, age) ON members TO regress_analyst;
\set attempt 'SET ROLE regress_analyst; SELECT failure($$SELECT unlearn.predict(''plans'', t) FROM (SELECT 1 age, '''' region) t$$); RESET ROLE'
:attempt;
GRANT SELECT (plan) ON members TO regress_analyst;
:attempt;
ALTER TABLE members ENABLE ROW LEVEL SECURITY;
:attempt;
DROP OWNED BY regress_analyst;
DROP ROLE regress_analyst;

SELECT unlearn.alter_model('plans', '{"method": "sisa", "shards": 2, "slices": 2}');
CALL unlearn.wait('plans');
TABLE accurate;

-- With no class left there is no prediction.
BEGIN;
UPDATE members SET plan = NULL;
SELECT unlearn.predict('plans', m), unlearn.predict_proba('plans', m) FROM members m LIMIT 1;
SELECT unlearn.refresh('plans', 'retrain') > 0;
SELECT unlearn.predict('plans', m) FROM members m LIMIT 1;
TRUNCATE members;
SELECT unlearn.predict('plans', (1, 'north', 30, NULL)::members);
ROLLBACK;

-- The option follows a rename, and the model goes with its target.
ALTER TABLE members RENAME plan TO tier;
SELECT options -> 'target' FROM unlearn.models WHERE name = 'plans';
TABLE accurate;
DROP VIEW accurate, classes;
SELECT classify('narrow', '{id,tier}', '{"target": "tier", "epochs": 1}');
SET client_min_messages = notice;
ALTER TABLE members DROP id;
ALTER TABLE members DROP tier;
\i sql/end.psql
