-- What people type: it works, or the error says what to type instead.
\i sql/begin.psql
CREATE TABLE trips AS SELECT a AS stops, 'city ' || b AS origin, date '2024-01-01' + a AS day, b AS "Air Time" FROM digits;

SELECT unlearn.create_model('trips', 'Tree', options => '{"Max_Delay": "1 day", "METHOD": "Retrain"}', background => false);
SELECT unlearn.alter_model('trips_tree', '{"Method": null}'), unlearn.refresh('trips_tree', 'RETRAIN');
SELECT kind, options FROM unlearn.models WHERE name = 'trips_tree';
SELECT approx_count('trips', 'Where"stops" = 1;');

SELECT filter, hint FROM unnest(ARRAY[
    'stops == 1', 'stops => 1', 'stops = 1 && stops = 2', '`stops` = 1', 'stops IN [1]',
    'day > 2024-01-05', $$day > '2024-01'$$, $$origin = 'O'Hare'$$, 'orign IS NULL', '"air time" = 1',
    'year(day) = 2024', 'SELECT * FROM trips', 'stops = 1 LIMIT 5', '*', 'origin',
    $$day LIKE '2024-01%'$$, $$day::timestamp NOT ILIKE '2024%'$$, $$stops LIKE '1%'$$, 'day > now() - 7',
    $$origin || '==' = nothing$$]) filter,
    failure(format('SELECT approx_count(%L, %L)', 'trips', filter));

-- Other encodings lack these characters.
SELECT count(*) FILTER (WHERE hint NOT LIKE 'Replace the %')
FROM unnest(ARRAY['origin = \2018New York\2019', '\201Corigin\201D IS NULL', 'stops\00A0= 1', 'stops < \20135']) filter,
     failure(format('SELECT approx_count(%L, unistr(%L))', 'trips', filter))
WHERE getdatabaseencoding() = 'UTF8';

SELECT message, hint FROM unnest(ARRAY[
    $$approx_sum('trips', 'sum(stops)')$$, $$approx_sum('trips', 'air time')$$,
    $$unlearn.estimate('trips', group_by => ARRAY['origin, stops'])$$,
    $$unlearn.refresh('trips')$$, $$approx_count('trips', model => 'Trips_Tree')$$,
    $$unlearn.alter_model('trips_tree', '{"maxdelay": null}')$$,
    $$unlearn.alter_model('trips_tree', '{"max_delay": "soon"}')$$,
    $$unlearn.compare_methods('trips_tree', 'stops = $1')$$,
    $$unlearn.compare_methods('trips_tree', 'stops IN (SELECT 1)')$$]) call, failure('SELECT ' || call);

-- A stranger is not told a table's models.
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT hint FROM failure($$SELECT unlearn.refresh('trips')$$);
RESET ROLE;
DROP ROLE regress_stranger;
\i sql/end.psql
