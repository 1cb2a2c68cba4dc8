#!/usr/bin/perl
# DDL does not wait for a worker that is reading its table.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');

# Reading this table for its model would take many minutes, far longer than the lock timeout.
$node->sql(<<'SQL');
CREATE TABLE slow AS SELECT n % 10 AS a, 100000 AS cost FROM generate_series(1, 500000) n;
SELECT unlearn.create_model('slow', columns => ARRAY['a', $$(md5(left(repeat('x', 100000), cost)))$$], name => 'slow');
SQL

for my $command (
    'ALTER TABLE slow ADD extra int',
    'CREATE INDEX CONCURRENTLY few ON slow (a) WHERE a < 0',
    'DROP INDEX CONCURRENTLY few',
    'TRUNCATE slow')
{
    # A new request ends the pause that follows repeated interruptions.
    $node->psql('postgres', q{CALL unlearn.wait('slow', '1 ms')});
    $node->await_worker(q{backend_xmin IS NOT NULL AND state = 'active' AND xact_start < now() - interval '200 ms'});
    is($node->error_of("SET lock_timeout = '30s'; $command"), '', "the worker gives way to $command");
}
$node->sql(q{CALL unlearn.wait('slow')});
is($node->sql('SELECT state, row_count FROM unlearn.models'), 'ready|0', 'and finishes afterwards');
ok(!$node->log_contains(qr/model "slow" failed/), 'giving way is no failure');

$node->add_model('locked', '{"batch_rows": 1}');
$node->add_model('free', '{}');
$node->sql('CALL unlearn.wait()');

my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; LOCK locked');
like($node->error_of(q{CALL unlearn.wait('locked', '10 ms', method => 'retrain')}), qr/timed out/,
    'a locked table holds up its model');
is($node->error_of(q{CALL unlearn.wait('free', '3 min', method => 'retrain')}), '', 'but no other');
is($node->sql('SELECT ' . $node->state_field('locked', 'attempts')), 0, 'and is not held against it');
$holder->quit;
ok($node->reaches_version('locked', 2), 'the request outlives its caller');

$node->sql('INSERT INTO slow SELECT 1, 100000 FROM generate_series(1, 500000)');
$node->await_worker(q{state = 'active' AND xact_start < now() - interval '200 ms'});
is($node->error_of(q{SET lock_timeout = '30s'; DROP EXTENSION unlearn CASCADE}), '',
    'the extension can be dropped under the worker');
ok($node->worker_exits, 'which then exits');

done_testing();
