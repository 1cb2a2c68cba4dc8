-- Small stand-ins for the tables that the manual's examples name.
CREATE ROLE analysts;
CREATE SCHEMA test;

CREATE TABLE accounts AS
SELECT n AS id, (ARRAY['NO', 'PE', 'IN'])[1 + n % 3] AS country, 20 + n % 50 AS age,
       jsonb_build_object('plan', (ARRAY['team', 'solo'])[1 + n % 2]) AS profile
FROM generate_series(1, 600) n;

CREATE TABLE census AS
SELECT 17 + n % 53 AS age, (ARRAY['Canada', 'Peru', 'India'])[1 + n % 3] AS native_country,
       CASE WHEN n % 53 > 30 THEN '>50K' ELSE '<=50K' END AS income
FROM generate_series(1, 300) n;
CREATE VIEW applicants AS SELECT age, native_country FROM census LIMIT 3;

CREATE TABLE customers AS
SELECT id, country, 'segment ' || id % 4 AS segment FROM accounts WHERE id <= 50;
ALTER TABLE customers ADD PRIMARY KEY (id);
CREATE TABLE test.customers AS TABLE customers;
ALTER TABLE test.customers ADD PRIMARY KEY (id);
CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id integer NOT NULL REFERENCES customers ON DELETE CASCADE,
    status text, placed_on date, amount numeric(8, 2));
INSERT INTO orders (customer_id, status, placed_on, amount)
SELECT 1 + n % 50, (ARRAY['draft', 'shipped', 'paid'])[1 + n % 3], date '2024-12-01' + n % 60, n % 41
FROM generate_series(1, 600) n;

CREATE TABLE flights AS
SELECT 'gate ' || n % 3 AS origin, 100 + n % 17 * 50 AS distance, n % 40 AS dep_delay
FROM generate_series(1, 2000) n;
CREATE TABLE trips AS
SELECT (ARRAY['Oslo', 'Lima'])[1 + n % 2] AS city, (ARRAY['Norway', 'Peru'])[1 + n % 2] AS country
FROM generate_series(1, 600) n;

CREATE TABLE users AS SELECT n AS id, n % 9 AS reputation FROM generate_series(1, 100) n;
CREATE TABLE posts AS SELECT 1 + n % 70 AS owneruserid, n % 23 AS score FROM generate_series(1, 300) n;
CREATE TABLE badges AS
SELECT 1 + n % 90 AS userid, date '2024-01-01' + n % 30 AS date FROM generate_series(1, 200) n;

CREATE TABLE hosts AS
SELECT n AS id, n % 3 = 0 AS is_superhost, n % 2 = 0 AS has_all_listings FROM generate_series(1, 100) n;
ALTER TABLE hosts ADD PRIMARY KEY (id);
CREATE TABLE listings AS
SELECT 1 + n % 100 AS host_id, (ARRAY['Private room', 'Entire home'])[1 + n / 7 % 2] AS room_type,
       40 + n % 97 AS price
FROM generate_series(1, 400) n;
ALTER TABLE listings ADD FOREIGN KEY (host_id) REFERENCES hosts;

CREATE TABLE pm25 AS
SELECT n % 200 AS pm25, n % 41 - 10 AS temp, 1000 + n % 37 AS pres, n % 29 AS dewp
FROM generate_series(1, 600) n;
CREATE TABLE dashboard_log AS SELECT format('temp > %s AND pres < 1030', n) AS filter FROM generate_series(1, 20) n;

CREATE TABLE pickups AS
SELECT -74 + n % 31 / 300.0::float8 AS lon, 40.7 + n % 37 / 400.0::float8 AS lat FROM generate_series(1, 2000) n;

ANALYZE;
