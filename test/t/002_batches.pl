#!/usr/bin/perl
# When the worker takes changes in, and for how long it keeps the receipts.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');

$node->add_model('by_rows', '{"batch_rows": 10}');
$node->add_model('by_time', '{"max_delay": "1 s"}');
$node->sql('CALL unlearn.wait()');

$node->sql('DELETE FROM by_rows WHERE id <= 9');
my $written_at = $node->sql('SELECT now(); DELETE FROM by_time WHERE id = 1');
ok($node->reaches_version('by_time', 2), 'one row is taken in after max_delay');
is($node->last_receipt('by_time'), 'subtract (max_delay) -1 +0', 'the receipt says so');
is($node->sql(<<"SQL"), 't', 'and not before');
SELECT started_at >= '$written_at'::timestamptz + '1 s' FROM unlearn.history WHERE model = 'by_time' AND version = 2
SQL

is($node->sql('SELECT ' . $node->state_field('by_rows', 'version')), 1, 'a short batch waits meanwhile');
$node->sql('INSERT INTO by_rows VALUES (1, 1)');
ok($node->reaches_version('by_rows', 2), 'until it is full');
is($node->last_receipt('by_rows'), 'subtract (batch_rows) -9 +1', 'and is one version');

$node->sql(q{DELETE FROM by_rows WHERE id = 10; SELECT unlearn.alter_model('by_rows', '{"max_delay": 0}')});
ok($node->reaches_version('by_rows', 3), 'new options apply to rows that are already queued');

# No one of these transactions is large enough to count the queue.
$node->append_conf('postgresql.conf', 'unlearn.queue_limit = 100');
$node->restart;
$node->add_model('by_limit', '{}');
$node->sql(q{CALL unlearn.wait(); DELETE FROM by_limit WHERE id <= 30; DELETE FROM by_limit WHERE id <= 60});
ok($node->reaches_version('by_limit', 2), 'a queue is emptied before it reaches its limit');
is($node->last_receipt('by_limit'), 'subtract (the queue was half full) -60 +0', 'without retraining');

$node->tamper(<<'SQL');
UPDATE unlearn.receipt SET finished_at = finished_at - interval '366 days' WHERE model = 'by_rows';
UPDATE unlearn.receipt SET finished_at = finished_at - interval '364 days' WHERE model = 'by_time'
SQL
$node->sql(q{CALL unlearn.wait('by_limit', method => 'retrain')});
is($node->sql(q{SELECT string_agg(DISTINCT model, ' ') FROM unlearn.history}),
    'by_limit by_time', 'receipts go after history_retention');

# A worker for each database, whatever that sets for its sessions.
$node->sql('CREATE DATABASE other');
$node->sql('CREATE EXTENSION unlearn', 'other');
$node->sql(<<'SQL');
ALTER DATABASE other SET default_transaction_read_only = on;
ALTER DATABASE other SET default_transaction_isolation = serializable;
SQL
my (undef, $answer, $notices) = $node->psql('other', <<'SQL');
SET default_transaction_read_only = off;
SET client_min_messages = notice;
CREATE TABLE t AS SELECT n AS id, n % 2 AS a, '{}'::jsonb AS doc FROM generate_series(1, 100) n;
ALTER TABLE t ADD PRIMARY KEY (id);
SELECT unlearn.create_model('t') AS name \gset
CALL unlearn.wait();
SELECT approx_count('t', 'a = 1');
SQL
is($answer, 50, 'the worker overrides the defaults of its database');
like($notices, qr/leaves out doc \(type jsonb\), id \(a unique key\)/, 'a notice names the columns left out');

done_testing();
