#!/usr/bin/perl
# pg_upgrade carries models, queued rows, receipts and the ledger over as they are.
use strict;
use warnings;

use EveryKind;
use Test::More;
use Unlearn;

my $RECORDS = 'SELECT name, version, row_count, pending_deletes FROM unlearn.models; TABLE unlearn.history; TABLE unlearn.ledger';
my $old = Unlearn->launch('old');

$old->sql(EveryKind::setup() . 'DELETE FROM shop.orders WHERE a = 0');
my ($answers, $records) = map { $old->sql($_) } EveryKind::answers(), $RECORDS;
$old->stop;

my $new = Unlearn->new('new');
my $bindir = $new->config_data('--bindir');

$new->init;
chdir $new->basedir or BAIL_OUT('no folder for pg_upgrade');
$new->command_ok([ qw(pg_upgrade --no-sync -b), $bindir, '-B', $bindir, '-d', $old->data_dir, '-D', $new->data_dir,
        '-s', $new->host, '-p', $old->port, '-P', $new->port ], 'pg_upgrade');
chdir '/';
$new->start;

is($new->sql(EveryKind::answers()), $answers, 'each model answers as it did');
is($new->sql($RECORDS), $records, 'with its version, queue, receipts and ledger');
$new->sql('DELETE FROM shop.orders WHERE a = 1; CALL unlearn.wait()');
is($new->last_receipt('tree'), 'subtract (wait) -60 +0', 'changes from both sides are taken in, without retraining');
is($new->sql('ALTER TABLE shop.orders RENAME x TO y; SELECT ' . $new->is_exact('shop.orders') . q{, approx_count('shop.orders', 'y >= 0')}),
    't|240', 'and DDL is followed');
$new->command_like([qw(pg_dump postgres)], qr/^model\t\{shop\.orders,tree,/m, 'a dump still has the models');

done_testing();
