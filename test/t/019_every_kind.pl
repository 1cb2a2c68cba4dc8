#!/usr/bin/perl
# Every kind follows a subscription and a prepared transaction, and gives way to DROP DATABASE.
use strict;
use warnings;

use EveryKind;
use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'wal_level = logical', 'max_prepared_transactions = 1');
my $origin = $node->connstr('origin') =~ s/'/''/gr;
my $FOLLOWERS = grep { $_ ne 'spatial' } EveryKind::names();

sub all_hold {
    my ($rows, $name) = @_;
    return is($node->sql("CALL unlearn.wait(); SELECT count(*) FROM unlearn.models WHERE row_count = $rows"),
        $FOLLOWERS, $name);
}

$node->sql(EveryKind::setup());
for my $kind (grep { !/tree|joined/ } EveryKind::names()) {
    # A completion model of counts has no network.
    my $more = $kind eq 'completion' ? ', "aggregate": "avg", "measure": "x"' : '';

    $node->sql('CREATE DATABASE busy TEMPLATE postgres');
    $node->sql(qq{SELECT unlearn.alter_model('$kind', '{"epochs": 100000, "hidden": 64$more}')}, 'busy');
    $node->await_worker(q{datname = 'busy' AND state = 'active' AND xact_start IS NULL});
    is($node->error_of('DROP DATABASE busy'), '', "a worker that trains kind $kind gives way to DROP DATABASE");
}

$node->sql(q{BEGIN; DELETE FROM shop.orders WHERE id <= 10; PREPARE TRANSACTION 'open'});
$node->stop('immediate');
$node->start;
all_hold(300, 'a prepared delete does not count');
$node->sql(q{COMMIT PREPARED 'open'});
all_hold(290, 'until it commits, even after a crash');

$node->sql('CREATE DATABASE origin');
$node->sql(<<'SQL', 'origin');
CREATE SCHEMA shop;
CREATE TABLE shop.orders AS SELECT n AS id, n % 20 AS buyer, n % 10 AS a FROM generate_series(1001, 1020) n;
ALTER TABLE shop.orders ADD PRIMARY KEY (id);
CREATE PUBLICATION changes FOR TABLE shop.orders;
SELECT pg_create_logical_replication_slot('changes', 'pgoutput');
SQL
$node->sql(<<"SQL");
ALTER TABLE shop.orders ALTER x SET DEFAULT 1, ALTER label SET DEFAULT 'class 0';
CREATE SUBSCRIPTION changes CONNECTION '$origin' PUBLICATION changes WITH (create_slot = false);
SQL
$node->await('count(*) = 310 FROM shop.orders');
all_hold(310, q{a subscription's first copy counts});
$node->sql('UPDATE shop.orders SET a = 0; DELETE FROM shop.orders WHERE id > 1015', 'origin');
$node->await('count(*) = 305 FROM shop.orders');
all_hold(305, 'and so do its changes');
is($node->sql(q{SELECT count(*) FROM unlearn.history WHERE reason = 'some changes were not captured'}),
    0, 'no network found one missing');

done_testing();
