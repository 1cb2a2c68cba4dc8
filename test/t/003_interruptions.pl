#!/usr/bin/perl
# A training that is cut short loses nothing, and one that is outdated stops.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');
my $ENDLESS = '{"epochs": 100000, "hidden": 64, "batch_size": 1}';
my $TRAINING = q{state = 'active' AND xact_start IS NULL AND backend_xmin IS NULL};

$node->add_model('t', '{"epochs": 1, "hidden": 8}', 'autoregressive');
$node->sql(<<"SQL");
CALL unlearn.wait();
DELETE FROM t WHERE a = 3;
SELECT unlearn.alter_model('t', '$ENDLESS');
SQL
my $pid = $node->await_worker($TRAINING);
ok($node->eventually("NOT EXISTS (SELECT FROM pg_locks WHERE pid = $pid AND locktype = 'relation')"),
    'a network trains without a lock or a snapshot');
is($node->sql(q{SELECT state, progress < 1, approx_count('t') FROM unlearn.models}),
    'updating|t|900', 'while its last version answers');
like($node->error_of(q{CALL unlearn.wait('t', '100 ms')}), qr/57014: timed out waiting for model "t"/,
    'wait gives up at its timeout');
like($node->error_of(q{SET statement_timeout = '100ms'; CALL unlearn.wait('t')}), qr/statement timeout/,
    'and can be cancelled');

$node->sql("SELECT pg_terminate_backend($pid)");
ok($node->worker_exits, 'the worker can be terminated');
is($node->sql(q{SELECT version, pending_deletes, last_error FROM unlearn.models}), '1|100|',
    'which loses nothing');
isnt($node->await_worker($TRAINING), $pid, 'and the next use starts another');

SKIP: {
    skip 'transaction_timeout came with PostgreSQL 17', 1 if $node->sql('SHOW server_version_num') < 170000;
    $node->sql('CREATE DATABASE hasty');
    $node->sql('CREATE EXTENSION unlearn', 'hasty');
    $node->sql(q{ALTER DATABASE hasty SET transaction_timeout = '1ms'});

    local $ENV{PGOPTIONS} = '-c transaction_timeout=0';
    $node->add_model('t', '{}', 'tree', 'hasty');
    is($node->sql(q{CALL unlearn.wait('t', '1 min'); SELECT row_count FROM unlearn.models}, 'hasty'),
        1000, 'transaction_timeout does not end the worker');
    $node->sql('DROP DATABASE hasty');
}

$node->stop('immediate');
$node->start;
is($node->sql(q{SELECT approx_count('t'), approx_count('t', 'a = 3')}), '900|0', 'the queue survives a crash');

$node->psql('postgres', q{CALL unlearn.wait('t', '1 ms')});
$node->await_worker($TRAINING);
$node->sql(q{SELECT unlearn.alter_model('t', '{"epochs": 1}'); CALL unlearn.wait('t', '3 min')});
is($node->last_receipt('t'), 'retrain (its options changed) -100 +0', 'new options end a training under way');

$node->sql("SELECT unlearn.alter_model('t', '$ENDLESS')");
$node->await_worker($TRAINING);
$node->sql(q{SELECT unlearn.drop_model('t')});
ok($node->worker_exits, 'and so does dropping the model');

for my $command ('CREATE DATABASE copy TEMPLATE busy', 'DROP DATABASE busy') {
    $node->sql('CREATE DATABASE busy');
    $node->sql('CREATE EXTENSION unlearn', 'busy');
    $node->add_model('t', $ENDLESS, 'autoregressive', 'busy');
    $node->await_worker("datname = 'busy' AND $TRAINING");
    is($node->error_of($command), '', "a training worker gives way to $command");
    $node->sql('DROP DATABASE IF EXISTS busy');
}

$node->sql(q{SELECT unlearn.alter_model('t', '{"epochs": 1}'); CALL unlearn.wait(); DELETE FROM t}, 'copy');
$node->await_worker(q{datname = 'copy' AND state = 'idle'});
is($node->error_of('DROP DATABASE copy'), '', 'so does one that waits out max_delay');

done_testing();
