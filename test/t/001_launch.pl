#!/usr/bin/perl
# The worker comes when there is work, and goes when there is none.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'max_prepared_transactions = 2');

$node->add_model('t', '{"batch_rows": 1}');
ok($node->reaches_version('t', 1), 'creating a model starts the worker');
ok($node->worker_exits, 'it exits when idle');

$node->sql('DELETE FROM t WHERE id = 1');
ok($node->reaches_version('t', 2), 'a commit starts it again');
ok($node->worker_exits, 'and it exits again');

# COMMIT PREPARED runs none of the extension's code, so the worker must already be there.
$node->sql(q{BEGIN; DELETE FROM t WHERE id IN (2, 3); PREPARE TRANSACTION 'kept'});
$node->sql(q{BEGIN; DELETE FROM t WHERE id = 4; PREPARE TRANSACTION 'undone'});
$node->await_worker(q{backend_start < now() - interval '3 s'});
is($node->sql(q{SELECT approx_count('t')}), 999, 'prepared changes do not count yet');
$node->sql(q{ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'kept'});
ok($node->reaches_version('t', 3), 'the worker outstays a prepared transaction');
is($node->last_receipt('t'), 'subtract (batch_rows) -2 +0', 'and takes in only what commits');

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
$node->sql('DELETE FROM t WHERE id = 5');
like(
    $node->error_of(q{CALL unlearn.wait('t')}),
    qr/53400: no background worker slot is free.*max_worker_processes/s,
    'without a slot, wait says why');
like($node->error_of(q{CALL unlearn.wait('t', '10 ms')}), qr/53400/, 'and so does its timeout');
is($node->sql(q{SELECT pending_deletes, approx_count('t') FROM unlearn.models}),
    '1|996', 'the work stays queued, and answers allow for it');
is($node->sql('SELECT state, last_error FROM unlearn.models'),
    'ready|no background worker slot is free, so its work waits', 'the view says so');
ok($node->log_contains('LOG:  no background worker slot is free'), 'and so does the log');
is($node->error_of('UPDATE t SET a = a + 1 WHERE id = 1000; UPDATE t SET a = a - 1 WHERE id = 1000'), '',
    'but writers hear nothing');
like($node->error_of(q{SELECT unlearn.create_model('t', name => 'more'); SELECT unlearn.drop_model('more')}),
    qr/WARNING:  53400/, 'create_model warns');
is($node->sql(q{SELECT unlearn.refresh('t')}), 4, 'refresh needs no slot');

$node->sql(q{SET unlearn.queue_limit = 32;
    DO $$ BEGIN FOR i IN 101..400 LOOP DELETE FROM t WHERE id = i; COMMIT; END LOOP; END $$});
cmp_ok($node->sql('SELECT count(*) FROM unlearn.queue'),
    '<', 100, 'small transactions keep the queue near its limit with no worker');
like($node->error_of(q{SELECT approx_count('t')}), qr/55000.*queue limit/, 'and answers say so');
is($node->sql(q{SELECT unlearn.refresh('t')}), 5, 'until the model is rebuilt');

$node->sql('DELETE FROM t WHERE id = 6');
$node->append_conf('postgresql.conf', 'max_worker_processes = 4');
$node->restart;
$node->sql(q{SELECT approx_count('t')});
ok($node->reaches_version('t', 6), 'after a restart, the first use resumes the work');
is($node->sql('SELECT ' . $node->is_exact('t')), 't', 'nothing was lost on the way');

done_testing();
