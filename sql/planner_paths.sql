-- Plans change with the model's estimates.  Columns a, b and c go together; d is against them.
SET client_min_messages = warning;
CREATE TABLE orders (id int PRIMARY KEY, customer int, a int, b int, c int, d int, note text) WITH (autovacuum_enabled = off);
INSERT INTO orders SELECT i, i % 997, v, v, v, (v + 5) % 10, repeat('x', 100)
FROM generate_series(1, 30000) i, LATERAL (SELECT (hashint4(i) & 1023) % 10) AS drawn (v);
CREATE TABLE customers (id int PRIMARY KEY, region int) WITH (autovacuum_enabled = off);
INSERT INTO customers SELECT i, i % 1000 FROM generate_series(0, 19999) i;
CREATE TABLE parted (LIKE orders) PARTITION BY RANGE (a);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (5) PARTITION BY HASH (customer);
CREATE TABLE parted_low_0 PARTITION OF parted_low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_low_1 PARTITION OF parted_low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE parted_high (note text, d int, c int, b int, a int, customer int, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
INSERT INTO parted SELECT * FROM orders;
ANALYZE orders, customers, parted;
SELECT unlearn.create_model('orders', columns => '{a, b, c, d}', background => false);
SELECT unlearn.create_model('parted', columns => '{customer, a, b, c, d}', background => false);

-- The plan's nodes, with the rows of each scan to one significant digit.
CREATE FUNCTION pg_temp.plan(query text, planner text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
    rows numeric;
BEGIN
    PERFORM set_config('unlearn.planner', planner, true);
    FOR line IN EXECUTE 'EXPLAIN ' || query LOOP
        rows := substring(line FROM 'rows=(\d+)');
        CONTINUE WHEN rows IS NULL;
        RETURN NEXT replace(split_part(line, '  (cost', 1), '->  ', '')
            || CASE WHEN line ~ 'Scan|Append' THEN ': ' || round(rows, -floor(log(rows))::int) ELSE '' END;
    END LOOP;
END $$;
CREATE FUNCTION pg_temp.plans(query text) RETURNS TABLE (stock text, modelled text) LANGUAGE sql AS $$
    SELECT * FROM ROWS FROM (pg_temp.plan(query, 'off'), pg_temp.plan(query, 'on')) $$;

-- A join's method follows its input, whichever table comes first.
SELECT * FROM pg_temp.plans('SELECT * FROM orders o JOIN customers c ON c.id = o.id WHERE a = 1 AND b = 1 AND o.c = 1');
SELECT * FROM pg_temp.plans('SELECT * FROM customers c JOIN orders o ON c.id = o.id WHERE a = 1 AND b = 1 AND o.c = 1');
SELECT * FROM pg_temp.plans('SELECT * FROM customers c JOIN orders o ON c.id = o.id WHERE a < 5 AND d < 5');
SELECT * FROM pg_temp.plans($$SELECT * FROM customers c JOIN (SELECT * FROM orders UNION ALL SELECT * FROM orders) o ON c.id = o.id
                              WHERE a < 5 AND d < 5$$);

-- Parameterized scans
CREATE INDEX ON orders (customer);
SET enable_hashjoin = off;
SELECT * FROM pg_temp.plans('SELECT * FROM customers c JOIN orders o ON c.id = o.customer WHERE c.id < 3 AND a = 1 AND b = 1 AND o.c = 1');
RESET enable_hashjoin;

-- Parallel scans
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SELECT * FROM pg_temp.plans('SELECT count(*) FROM orders WHERE a = 1 AND b = 1 AND c = 1');
SELECT * FROM pg_temp.plans('SELECT * FROM orders WHERE a < 5 AND d < 5');
COMMIT;

-- Each partition gets its own rows, whatever its column order and the kind of its bounds.
SELECT * FROM pg_temp.plans('SELECT * FROM parted WHERE b = 7 AND c = 7');
SELECT * FROM pg_temp.plans('SELECT * FROM parted WHERE a = 1 AND b = 1 AND c = 1');
SELECT * FROM pg_temp.plans('SELECT * FROM parted WHERE customer = 5 AND b < 5 AND c < 5');
SELECT * FROM pg_temp.plans('SELECT * FROM parted p JOIN customers c USING (id) WHERE a = 1 AND b = 1 AND p.c = 1 AND d = 6');
SELECT relation, model, round(estimate::numeric, -2) AS estimate FROM unlearn.explain('SELECT * FROM parted WHERE b = 7 AND c = 7');

-- A partition's own model comes first, and one that fails leaves the others' estimates.
BEGIN;
SELECT unlearn.create_model('parted_high', columns => '{b, c}', background => false);
SELECT relation, model, round(estimate::numeric, -2) AS estimate FROM unlearn.explain('SELECT * FROM parted WHERE a > 5 AND b = 7 AND c = 7');
SELECT relation, model, reason FROM unlearn.explain('SELECT * FROM orders o JOIN parted_high p USING (id) WHERE 10 / o.b > 1 AND p.b = 7');
ROLLBACK;

-- B-tree scans: a range that is empty, and one that is far larger than it seems.
CREATE INDEX orders_a_d ON orders (a, d);
SELECT * FROM pg_temp.plans('SELECT * FROM orders WHERE a IN (0, 1, 2, 3, 4, 5) AND d IN (1, 2, 3, 4)');
SELECT * FROM pg_temp.plans('SELECT * FROM orders WHERE a = 1 AND d = 6 AND id % 2 = 0');
DROP INDEX orders_a_d;

-- A partial index counts its predicate in.
CREATE INDEX orders_partial ON orders (b) WHERE a = 1;
SELECT * FROM pg_temp.plans('SELECT * FROM orders WHERE a = 1 AND b = 1 AND id % 2 = 0');
DROP INDEX orders_partial;

-- A second bitmap is not worth reading when it selects the same rows.
CREATE INDEX ON orders (a);
CREATE INDEX ON orders (b);
SELECT * FROM pg_temp.plans('SELECT * FROM orders WHERE a = 1 AND b = 1');

-- Other kinds of scan survive.
SELECT * FROM pg_temp.plans($$SELECT * FROM orders WHERE ctid = '(1,1)' AND a = 1 AND b = 1$$);
SELECT * FROM pg_temp.plans('SELECT * FROM orders TABLESAMPLE SYSTEM (50) WHERE a = 1 AND b = 1');

DROP TABLE orders, customers, parted;
