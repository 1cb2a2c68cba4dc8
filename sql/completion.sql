-- Tables that are missing rows: options, foreign keys, parents' columns, privileges, changes and DDL.
\i sql/begin.psql
-- Every room above 400 is on record, and one in ten of the others.
CREATE TABLE hosts (id int PRIMARY KEY, tier text, since date, name text, has_all boolean);
CREATE TABLE truth AS
SELECT n AS id, n % 2000 AS host, 'kind ' || n % 3 AS kind, 'room ' || n % 5 AS name,
       round(exp(4 + (hashint4(n) & 1023) / 700.0 + (hashint4(-n) & 1023) / 1400.0 + n % 4 / 4.0)) AS price
FROM generate_series(1, 6000) n;
CREATE TABLE rooms AS SELECT * FROM truth WHERE price > 400 OR hashint4(id + 7) % 10 = 0;
INSERT INTO hosts
SELECT n, 'tier ' || n % 4, date '2020-01-01' + n % 500, 'host ' || n % 7,
       (SELECT count(*) FROM rooms WHERE host = n) = 3
FROM generate_series(0, 1999) n;

CREATE FUNCTION complete(source regclass, options jsonb, name text DEFAULT 'm', columns text[] DEFAULT NULL)
RETURNS text LANGUAGE sql AS $$
    SELECT unlearn.create_model(source, 'completion', columns,
        '{"max_delay": "1 day", "aggregate": "avg", "measure": "price", "total_rows": 6000,
          "complete": {"hosts": "has_all"}}'::jsonb || options, name, background => false)
$$;
CREATE FUNCTION refused(options jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT message FROM failure(format('SELECT complete(''rooms'', %L)', options))
$$;

-- What cannot be modelled
SELECT refused('{}');
ALTER TABLE rooms ADD FOREIGN KEY (host) REFERENCES hosts;
SELECT refused(options::jsonb) FROM unnest(ARRAY[
    '{"aggregate": null}', '{"aggregate": "median"}', '{"measure": null}', '{"total_rows": null}',
    '{"total_rows": 10}', '{"complete": null}', '{"complete": {}}', '{"complete": ["hosts"]}',
    '{"complete": {"hosts": true}}', '{"complete": {"nowhere": "true"}}', '{"complete": {"rooms": "true"}}',
    '{"complete": {"hosts": "true", "scratch.hosts": "true"}}', '{"complete": {"hosts": "price > 1"}}',
    '{"complete": {"hosts": "id IN (SELECT 1)"}}', '{"complete": {"hosts": "true; DROP TABLE rooms"}}',
    '{"complete": {"hosts": "random() < 0.5"}}', '{"complete": {"hosts": "1 / id > 0"}}',
    '{"biased_by": "kind"}', '{"method": "finetune"}']) options;

-- Each aggregate has less than half the error of the observed rows.
SELECT complete('rooms', jsonb_build_object('aggregate', name), name) FROM unnest('{count, sum, avg}'::text[]) name;
CREATE FUNCTION improves(aggregate text, filter text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT %s(price) FROM %s rooms JOIN hosts ON hosts.id = host WHERE %s';
    exact float8;
    observed float8;
BEGIN
    EXECUTE format(query, aggregate, 'truth', filter) INTO exact;
    EXECUTE format(query, aggregate, 'rooms', filter) INTO observed;
    RETURN abs((unlearn.estimate('rooms', aggregate, 'price', filter, aggregate)).estimate - exact) <
           abs(observed - exact) / 2;
END
$$;
SELECT filter, improves('count', filter), improves('sum', filter), improves('avg', filter)
FROM unnest(ARRAY['true', $$kind = 'kind 1'$$, $$tier = 'tier 2'$$, $$since < '2020-09-01' AND rooms.name <> 'room 1'$$,
                  $$hosts.name = 'host 3' OR kind = 'kind 0'$$]) filter;
SELECT approx_count('rooms', model => 'count'), approx_count('rooms', $$tier = 'none'$$, 'count'),
       approx_avg('rooms', 'price', 'price < 0', 'avg'),
       approx_count('rooms', 'name = $1', 'count', '{room 1}') > 0 AS own_name_comes_first;

SELECT message FROM unnest(ARRAY[
    $$approx_count('rooms')$$, $$approx_count('rooms', model => 'avg')$$,
    $$approx_avg('rooms', 'host', model => 'avg')$$, $$approx_count('rooms', 'stars > 3', 'count')$$,
    $$unlearn.estimate('rooms', model => 'count', group_by => '{kind}')$$,
    $$unlearn.compare_methods('avg', 'price > 500')$$]) call, failure('SELECT ' || call);

-- Answers draw on every column that the model read, in both tables.
CREATE ROLE regress_guest;
GRANT SELECT ON rooms TO regress_guest;
CREATE FUNCTION as_guest() RETURNS text SET role = regress_guest LANGUAGE sql AS $$
    SELECT format('%s, %s', message, (SELECT count(*) FROM unlearn.models))
    FROM failure('SELECT approx_count(''rooms'', model => ''count'')')
$$;
SELECT as_guest();
GRANT SELECT (id, tier) ON hosts TO regress_guest;
SELECT as_guest();
GRANT SELECT ON hosts TO regress_guest;
SELECT as_guest();
ALTER TABLE hosts ENABLE ROW LEVEL SECURITY;
SELECT as_guest();
ALTER TABLE hosts DISABLE ROW LEVEL SECURITY;
SELECT unlearn.drop_model('sum'), unlearn.drop_model('avg');

-- Changes in either table reach the model.
CREATE FUNCTION holds(value text) RETURNS boolean LANGUAGE sql AS $$
    SELECT position(value::bytea IN string_agg(content, '' ORDER BY model, key)) > 0 FROM unlearn.part
$$;
DELETE FROM rooms WHERE kind = 'kind 2';
SELECT approx_count('rooms', $$kind = 'kind 2'$$, 'count'), holds('kind 2');
SELECT unlearn.refresh('count'), holds('kind 2');
INSERT INTO hosts VALUES (-1, 'secret', NULL, NULL, true);
SELECT unlearn.refresh('count'), holds('secret');
DELETE FROM hosts WHERE id = -1;
SELECT unlearn.refresh('count'), holds('secret'), last_receipt('count');
SELECT unlearn.alter_model('count', '{"total_rows": 7000}'), unlearn.refresh('count');
SELECT approx_count('rooms', model => 'count');

-- With missing_rows the total follows deletes.
BEGIN;
SELECT message FROM failure($$SELECT unlearn.alter_model('count', '{"missing_rows": 500}')$$);
SELECT unlearn.alter_model('count', '{"total_rows": null, "missing_rows": 500}'), unlearn.refresh('count');
DELETE FROM rooms WHERE id % 2 = 0;
SELECT unlearn.refresh('count'), approx_count('rooms', model => 'count') - count(*) FROM rooms;
ROLLBACK;

-- A table that outgrows total_rows is taken to be whole.
SELECT unlearn.alter_model('count', '{"total_rows": 1}'), unlearn.refresh('count');
SELECT approx_count('rooms', $$tier = 'tier 1'$$, 'count') = count(*) FROM rooms WHERE host % 4 = 1;

-- DDL on a neighbour
ALTER TABLE hosts RENAME has_all TO is_whole;
ALTER TABLE hosts RENAME tier TO grade;
ALTER TABLE hosts RENAME TO owners;
SELECT options->'complete', approx_count('rooms', $$owners.grade = 'tier 1'$$, 'count') > 0 FROM unlearn.models;
ALTER TABLE owners DROP since;
SELECT unlearn.refresh('count'), approx_count('rooms', $$grade = 'tier 1'$$, 'count') > 0;
TRUNCATE rooms;
SELECT message FROM failure($$SELECT approx_count('rooms', model => 'count')$$);
SELECT unlearn.refresh('count'), approx_count('rooms', model => 'count');
DROP TABLE owners CASCADE;
SELECT count(*), trigger_count('rooms') FROM unlearn.models;

-- A complete child shows which of its parents are missing, by dangling keys or by NULL.
CREATE TABLE all_shops AS SELECT n AS code, 1 + n % 4 AS price FROM generate_series(1, 4000) n;
CREATE TABLE shops AS SELECT * FROM all_shops WHERE price = 4 OR hashint4(code) % 5 = 0;
CREATE TABLE sales AS
SELECT code::bigint AS shop, price + hashint4(code * copy) % 3 AS amount FROM all_shops, generate_series(1, 2) copy;
ALTER TABLE shops ADD PRIMARY KEY (code);
ALTER TABLE sales ADD FOREIGN KEY (shop) REFERENCES shops (code) NOT VALID;
SELECT complete('shops', '{"total_rows": 4000, "complete": {"sales": "shop IS NOT NULL"}}', columns => '{price}');
SELECT columns, avg > 3.2, abs(approx_avg('shops', 'price', model => 'm') - 2.5) < 0.15
FROM unlearn.models, (SELECT avg(price) FROM shops) observed;
UPDATE sales SET shop = NULL WHERE shop NOT IN (SELECT code FROM shops);
SELECT unlearn.refresh('m'), abs(approx_avg('shops', 'price', model => 'm') - 2.5) < 0.15;
SELECT message FROM failure($$SELECT approx_avg('shops', 'price', 'amount > 1', 'm')$$);
ALTER TABLE sales ADD seller int REFERENCES shops (code);
SELECT message FROM failure($$SELECT unlearn.refresh('m', 'retrain')$$);
ALTER TABLE sales DROP shop;
SELECT count(*), trigger_count('sales') FROM unlearn.models;

-- Keys match as their type says: whatever their scale, and by their sign.
CREATE TABLE makers AS SELECT n::numeric AS id, n > 0 AS is_local FROM generate_series(-20, 19) n;
CREATE TABLE wares AS SELECT round(id, n % 3) AS maker FROM makers, generate_series(1, 10) n;
ALTER TABLE makers ADD PRIMARY KEY (id);
ALTER TABLE wares ADD FOREIGN KEY (maker) REFERENCES makers;
SELECT complete('wares', '{"aggregate": "count", "measure": null, "total_rows": 400, "complete": {"makers": "true"}}');
SELECT approx_count('wares', 'is_local', 'm'), approx_count('wares', 'NOT is_local', 'm');

DROP OWNED BY regress_guest;
DROP ROLE regress_guest;
\i sql/end.psql
