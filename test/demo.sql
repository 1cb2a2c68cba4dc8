\set VERBOSITY terse
\pset footer off
\pset pager off
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;
CREATE EXTENSION unlearn;

-- Job follows age, city follows job, and salary follows all three.
SELECT setseed(0.1) AS seeded \gset
CREATE TABLE people AS
SELECT age, job, city,
       10 * (CASE job WHEN 'student' THEN 8 WHEN 'retired' THEN 20 WHEN 'nurse' THEN 30 + age / 3
                      WHEN 'farmer' THEN 25 + age / 5 ELSE 30 + age END
             * CASE city WHEN 'London' THEN 120 ELSE 100 END
             * exp(random() - random()))::int AS salary
FROM (SELECT age, job,
             CASE WHEN random() < 0.3
                  THEN (ARRAY['London', 'Leeds', 'Oxford', 'Hereford', 'Torquay'])
                           [1 + floor(random() * 5)]
                  ELSE CASE job WHEN 'engineer' THEN 'London' WHEN 'nurse' THEN 'Leeds'
                                WHEN 'student' THEN 'Oxford' WHEN 'farmer' THEN 'Hereford'
                                ELSE 'Torquay' END END AS city
      FROM (SELECT age,
                   CASE WHEN age < 20 + luck * 8 THEN 'student'
                        WHEN age > 58 + luck * 12 THEN 'retired'
                        WHEN luck < 0.9 - age / 80.0 THEN 'engineer'
                        WHEN luck < 0.85 THEN 'nurse'
                        ELSE 'farmer' END AS job
            FROM (SELECT 18 + (62 * random() ^ 1.3)::int AS age, random() AS luck
                  FROM generate_series(1, 1000000)) ages) jobs) cities;
VACUUM ANALYZE people;

CREATE FUNCTION compare(source regclass)
RETURNS TABLE (filter text, model bigint, exact bigint, model_ms numeric, exact_ms numeric)
LANGUAGE plpgsql AS $body$
DECLARE
    started timestamptz;
BEGIN
    FOREACH filter IN ARRAY ARRAY[
        $$age BETWEEN 30 AND 35 AND job = 'engineer'$$,
        $$age < 40 AND city = 'London' AND salary > 72500$$,
        $$job = 'student' AND city = 'Oxford' AND salary < 6180$$,
        $$job = 'farmer' AND city <> 'Hereford' AND age > 50$$]
    LOOP
        PERFORM approx_count(source, filter);  -- both times are with warm caches
        started := clock_timestamp();
        model := approx_count(source, filter);
        model_ms := round(1000 * extract(epoch FROM clock_timestamp() - started), 2);
        started := clock_timestamp();
        EXECUTE format('SELECT count(*) FROM %s WHERE %s', source, filter) INTO exact;
        exact_ms := round(1000 * extract(epoch FROM clock_timestamp() - started), 2);
        RETURN NEXT;
    END LOOP;
END $body$;

CREATE TABLE survey AS SELECT * FROM people LIMIT 30000;

\set ECHO queries
\echo
\echo '== 1. Train a tree on a million generated people =='
\echo
SELECT unlearn.create_model('people');
CALL unlearn.wait();
SELECT name, state, row_count, pg_size_pretty(size_bytes) AS size FROM unlearn.models;

\echo '== 2. Ask it; compare() runs approx_count(table, filter) and the exact count(*) =='
\echo
SELECT * FROM compare('people');
SELECT key, estimate, low, high,
       (SELECT count(*) FROM people
        WHERE age < 45 AND salary > 61250 AND city = key ->> 'city') AS exact
FROM unlearn.estimate('people', filter => 'age < 45 AND salary > 61250', group_by => '{city}');

\echo '== 3. Delete rows: answers follow at once =='
\echo
DELETE FROM people WHERE age BETWEEN 30 AND 35;
SELECT approx_count('people', 'age = 32');

\echo '== 4. The worker subtracts them from the model, and leaves a receipt =='
\echo
CALL unlearn.wait();
SELECT model, version, method, deleted_rows, finished_at - started_at AS took
FROM unlearn.history ORDER BY version;
SELECT * FROM compare('people');

\echo '== 5. Train a neural network on 30,000 of them, which unlearns by SCRUB =='
\echo
SELECT unlearn.create_model('survey', 'autoregressive', options => '{"method": "scrub"}');
CALL unlearn.wait();
SELECT * FROM compare('survey');

\echo '== 6. Delete rows: answers hide them, but the weights still believe in them =='
\echo
DELETE FROM survey WHERE age BETWEEN 30 AND 35;
SELECT approx_count('survey', 'age BETWEEN 30 AND 35'),
       round(100 * unlearn.belief('survey_autoregressive', 'age BETWEEN 30 AND 35')::numeric, 2)
           AS believed_percent;

\echo '== 7. SCRUB takes them out of the weights =='
\echo
CALL unlearn.wait();
SELECT round(100 * unlearn.belief('survey_autoregressive', 'age BETWEEN 30 AND 35')::numeric, 2)
           AS believed_percent;
SELECT model, version, method, deleted_rows, finished_at - started_at AS took
FROM unlearn.history WHERE model = 'survey_autoregressive' ORDER BY version;
SELECT * FROM compare('survey');

\echo '== 8. Make up rows that look like the table =='
\echo
SELECT * FROM unlearn.synthesize(NULL::people, 5, seed => 1);

\echo '== 9. Train a classifier, and predict the jobs of new people =='
\echo
SELECT unlearn.create_model('survey', 'classifier', options => '{"target": "job", "epochs": 2}');
CALL unlearn.wait();
SELECT *, unlearn.predict('survey_classifier', newcomer) AS job
FROM (VALUES (20, 'Oxford', 7000), (45, 'London', 95000), (74, 'Torquay', 21000))
     newcomer (age, city, salary);
