#!/usr/bin/perl
# FOR ALL TABLES sends the application's rows and none of the extension's.
use strict;
use warnings;

use EveryKind;
use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'wal_level = logical', 'wal_retrieve_retry_interval = 50ms', 'max_worker_processes = 16',
    'max_logical_replication_workers = 8');
my $origin = $node->connstr('postgres') =~ s/'/''/gr;
my $TABLES = <<'SQL';
CREATE SCHEMA shop;
CREATE TABLE shop.buyers (id int PRIMARY KEY, town text);
CREATE TABLE shop.orders (id int PRIMARY KEY, buyer int, a int, x numeric, label text);
SQL
my %SUBSCRIBERS = (
    modelled => q{CREATE EXTENSION unlearn; SELECT unlearn.create_model('shop.orders', name => 'own', background => false)},
    plain => 'CREATE SCHEMA unlearn; CREATE TABLE unlearn.dumped (entry text, fields text[])');

$node->sql('CREATE PUBLICATION everything FOR ALL TABLES;' . EveryKind::setup() . 'DELETE FROM shop.orders WHERE a = 0');
is($node->sql('SELECT tablename FROM pg_publication_tables ORDER BY 1'), "buyers\ndumped\norders",
    'of the extension, only the empty table is published');

for my $name (sort keys %SUBSCRIBERS) {
    $node->sql("CREATE DATABASE $name; SELECT pg_create_logical_replication_slot('$name', 'pgoutput')");
    $node->sql("$TABLES $SUBSCRIBERS{$name};
                CREATE SUBSCRIPTION $name CONNECTION '$origin' PUBLICATION everything WITH (create_slot = false)", $name);
}
$node->await(q{bool_and(srsubstate IN ('r', 's')) FROM pg_subscription_rel}, $_) for keys %SUBSCRIBERS;

$node->sql(q{SELECT pg_create_logical_replication_slot('raw', 'test_decoding'); DELETE FROM shop.orders WHERE a = 1});
is($node->sql(q{SELECT DISTINCT split_part(data, ':', 1) FROM pg_logical_slot_get_changes('raw', NULL, NULL) WHERE data ~ '^table'}),
    'table shop.orders', 'not even a plugin that ignores publications gets queued rows');

$node->sql('CALL unlearn.wait(); DELETE FROM shop.orders WHERE a = 2');
ok($node->eventually('count(*) = 210 FROM shop.orders', $_), "the $_ subscriber keeps up past new versions") for sort keys %SUBSCRIBERS;
is($node->sql(q{CALL unlearn.wait(); SELECT name, row_count FROM unlearn.models; SELECT DISTINCT model FROM unlearn.history;
                TABLE unlearn.ledger}, 'modelled'), "own|210\nown", 'and has only its own model');

like($node->error_of("REFRESH MATERIALIZED VIEW unlearn.$_"), qr/42809: cannot refresh/, "refreshing $_ is refused")
    for 'spend', 'part WITH NO DATA';

done_testing();
