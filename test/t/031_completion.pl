#!/usr/bin/perl
# The worker follows a completion model's neighbours, and a dump brings the model back.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');
my $dump = $node->basedir . '/dump';
my $HOLDS = q{SELECT position('Zanzibar' IN string_agg(content, '' ORDER BY key)) > 0 FROM unlearn.part};
my $COUNT = q{SELECT approx_count('shop.orders', $$town <> 'Zanzibar'$$, 'm')};

$node->sql(<<'SQL');
CREATE SCHEMA shop;
SET search_path = shop;
CREATE TABLE buyers (id int PRIMARY KEY, town text, since date) PARTITION BY HASH (id);
CREATE TABLE all_buyers PARTITION OF buyers FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE orders (id int PRIMARY KEY, buyer int REFERENCES buyers ON DELETE CASCADE, total int);
CREATE TABLE lines (of_order int REFERENCES orders ON DELETE CASCADE, amount int);
INSERT INTO buyers SELECT n, CASE n WHEN 0 THEN 'Zanzibar' ELSE 'Oslo' END, date '2020-01-01' + n
FROM generate_series(0, 49) n;
INSERT INTO orders SELECT n, n % 50, n % 17 FROM generate_series(1, 200) n;
INSERT INTO lines SELECT id, total FROM orders;
SET datestyle = 'ISO, DMY';
SELECT unlearn.create_model('orders', 'completion', name => 'm', options => $$
    {"aggregate": "count", "total_rows": 1000, "complete": {"buyers": "since < '20/01/2020'", "lines": "true"}}$$);
CALL unlearn.wait();
SQL
is($node->sql($HOLDS), 't', 'the model holds a parent\'s value');
cmp_ok($node->sql($COUNT), '<', 1000, 'and filters by it');

$node->sql(q{DELETE FROM shop.buyers WHERE id = 0; CALL unlearn.wait(source => 'shop.buyers')});
is($node->sql($HOLDS), 'f', 'waiting for the parent erases it');
is($node->sql($COUNT), 1000, 'and the rows that went with it');

$node->sql(q{DELETE FROM shop.lines WHERE amount = 3; CALL unlearn.wait(source => 'shop.lines')});
like($node->last_receipt('m'), qr/^retrain \(a table that it reads changed\)/, 'a child\'s deletes retrain it');

$node->command_ok([ 'pg_dump', '--no-sync', '-f', $dump, 'postgres' ], 'dump');
$node->sql('CREATE DATABASE restored');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d restored -f), $dump ], 'restore');
is($node->sql("CALL unlearn.wait(); $COUNT", 'restored'), 1000, 'it answers after a restore');

done_testing();
