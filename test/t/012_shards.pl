#!/usr/bin/perl
# A table partitioned over two other servers and its own, each with its own model.
use strict;
use warnings;

use Test::More;
use Unlearn;

my @nodes = map { Unlearn->launch($_, q{listen_addresses = '127.0.0.1'}) } qw(head north south);
my ($head, @shards) = @nodes;

$_->sql(q{CREATE TYPE size AS ENUM ('small', 'medium', 'large'); CREATE ROLE reader LOGIN}) for @nodes;
$head->sql(<<'SQL');
CREATE EXTENSION postgres_fdw;
CREATE TABLE sales (shop int, gone int, size size, note text, price int, sold timestamptz) PARTITION BY RANGE (shop);
ALTER TABLE sales DROP gone;
CREATE TABLE here PARTITION OF sales FOR VALUES FROM (20) TO (30);
SQL
for my $i (0, 1) {
    my ($port, $from, $to) = ($shards[$i]->port, 10 * $i, 10 * $i + 10);
    $shards[$i]->sql(q{CREATE TABLE "it's" (shop int, size size, note text, "Cost" int, sold timestamptz)});
    $head->sql(<<"SQL");
CREATE SERVER shard$i FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard$i;
CREATE FOREIGN TABLE there$i PARTITION OF sales FOR VALUES FROM ($from) TO ($to) SERVER shard$i OPTIONS (table_name 'it''s');
ALTER FOREIGN TABLE there$i ALTER price OPTIONS (column_name 'Cost');
SQL
}
$head->sql(<<'SQL');
INSERT INTO sales
SELECT n % 30, (enum_range(NULL::size))[1 + n / 30 % 3], CASE WHEN n % 7 = 0 THEN 'a''); \' END,
       nullif(n % 30 * 10 + n % 11, 5), timestamptz '2024-03-01 00:00Z' + n % 97 * interval '1 hour'
FROM generate_series(1, 6000) n;
SQL

like($head->error_of(q{SELECT unlearn.create_model('sales')}), qr/own[ ]server[ ]must[ ]model/x,
    'the parent takes no model');
$head->sql(q{SELECT unlearn.create_model('here', background => false)});
$shards[0]->sql(q{SELECT unlearn.create_model('"it''s"', background => false)});
like($head->error_of(q{SELECT approx_count('sales')}), qr/has[ ]no[ ]model.*AS[ ]there1/sx,
    'a shard without a model is named');
$shards[1]->sql(q{SELECT unlearn.create_model('"it''s"', background => false)});

sub agrees {
    my ($estimate, $exact, $name, $before) = @_;
    $before //= q{};
    return is($head->sql("$before; SELECT round(($estimate)::numeric, 6)"),
        $head->sql("$before; SELECT round(($exact)::numeric, 6)"), $name);
}

agrees(q{approx_count('sales', 'price > 95')}, 'SELECT count(*) FROM sales WHERE price > 95', 'count');
agrees(q{approx_sum('sales', 'price', 'price < 150')}, 'SELECT sum(price) FROM sales WHERE price < 150', 'sum');
agrees(q{approx_avg('sales', 'price', 'price > 70')}, 'SELECT avg(price) FROM sales WHERE price > 70', 'avg');
agrees(q{SELECT estimate FROM unlearn.estimate('sales', 'stddev', 'price')}, 'SELECT stddev(price) FROM sales', 'stddev');
agrees(q{approx_count('there1')}, 'SELECT count(*) FROM there1', 'a foreign table alone');
agrees(q{approx_count('sales', 'note = $1', params => ARRAY['a''); \'])}, 'SELECT count(note) FROM sales',
    'a parameter stays text');
agrees(q{approx_count('sales', $$sold::date = '02/03/2024' AND sold < now()$$)},
    q{SELECT count(*) FROM sales WHERE sold >= '02/03/2024' AND sold < '03/03/2024'},
    q{times mean what they do to the caller}, q{SET timezone = 'Asia/Tokyo'; SET datestyle = 'SQL, DMY'});
agrees(q{approx_count('sales', $$shop = current_setting('app.shop', true)::int$$)},
    'SELECT count(*) FROM sales WHERE shop = 3', q{settings are the caller's}, 'SET app.shop = 3');
agrees(q{approx_count('sales', 'note = $1', params => ARRAY[$$a'); \$$])}, 'SELECT count(note) FROM sales',
    'a backslash stays one', 'SET standard_conforming_strings = off');
agrees(q{SELECT approx_count('sales') + 0 * count(*) FROM here}, 'SELECT count(*) FROM sales', 'in a parallel query',
    'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0');
like($head->error_of(<<'SQL'), qr/inheritance[ ]children/x, 'rows that no shard holds are not left out');
BEGIN;
CREATE FOREIGN TABLE parent (shop int) SERVER shard0 OPTIONS (table_name 'it''s');
CREATE TABLE child () INHERITS (parent);
SELECT approx_count('parent');
SQL
like($head->error_of(<<'SQL'), qr/groups[ ]that[ ]are[ ]equal[ ]here/x, 'nor are groups that only a shard tells apart');
BEGIN;
CREATE FOREIGN TABLE daily (sold date) SERVER shard0 OPTIONS (table_name 'it''s');
SELECT * FROM unlearn.estimate('daily', group_by => '{sold}');
SQL
is($head->sql(q{SELECT approx_avg('sales', 'price', 'price < 0') IS NULL AND approx_sum('sales', 'price', 'price < 0') IS NULL}),
    't', 'NULL over no rows');
is($head->sql(q{SELECT key->>'size', estimate, answered_by FROM unlearn.estimate('sales', group_by => '{size}')}),
    $head->sql(q{SELECT size, count(*), 'here_tree, it''s_tree' FROM sales GROUP BY 1 ORDER BY 1}),
    'groups are merged, in the order of their type');
is($head->sql(<<'SQL'), 't', 'certain bounds hold');
SELECT bool_and(exact BETWEEN low - 1e-6 AND high + 1e-6 AND estimate BETWEEN low AND high)
FROM generate_series(1, 96, 5) hours,
     LATERAL (SELECT timestamptz '2024-03-01 00:00Z' + hours * interval '1 hour' AS until) u,
     LATERAL (SELECT count(price) n, sum(price) s, avg(price) a, stddev(price) d FROM sales
              WHERE sold < until AND size = 'large') t,
     LATERAL (VALUES ('count', n), ('sum', s), ('avg', a), ('stddev', d)) v(aggregate, exact),
     unlearn.estimate('sales', aggregate, 'price', $$sold < $1 AND size = 'large'$$,
                      params => ARRAY[until::text], confidence => 1)
SQL
like($head->error_of(q{SELECT approx_percentile('sales', 'price', 0.5)}), qr/do[ ]not[ ]combine/x,
    'a percentile is refused');

is($head->sql(q{BEGIN; DELETE FROM sales WHERE size = 'small'; SELECT approx_count('sales', $$size = 'small'$$); COMMIT}),
    '0', q{a transaction sees its own deletes on every shard});
$shards[0]->sql('CALL unlearn.wait()');
is($shards[0]->sql('SELECT row_count FROM unlearn.models'), $head->sql('SELECT count(*) FROM there0'),
    'a shard unlearns its own rows');

like($head->error_of(q{SET ROLE reader; SELECT approx_count('sales')}), qr/permission[ ]denied/x,
    'the caller needs SELECT');
$head->sql('GRANT SELECT ON sales, here TO reader; CREATE USER MAPPING FOR reader SERVER shard0');
like($head->error_of(q{SET ROLE reader; SELECT approx_count('sales')}), qr/password/x,
    q{and must pass postgres_fdw's own checks});

# Neither shard can answer, so the second would never be asked if the first were waited for.
my @holders = map { $_->background_psql('postgres') } @shards;
$_->query_safe(q{BEGIN; CLUSTER unlearn.queue USING queue_pkey}) for @holders;
my $asker = $head->background_psql('postgres');
$asker->query_until(qr/asked/x, qq{\\echo asked\nSELECT approx_count('sales');\n});
ok($_->eventually(q{EXISTS (SELECT FROM pg_locks WHERE NOT granted)}), 'shards are asked at once') for @shards;
$_->quit for @holders, $asker;

$shards[1]->stop;
like($head->error_of(q{SELECT approx_count('sales', 'shop = 3')}), qr/could[ ]not[ ]connect[ ]to[ ]server[ ]"shard1"/x,
    'a shard that is down is an error');

done_testing();
