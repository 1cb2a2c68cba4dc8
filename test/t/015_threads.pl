#!/usr/bin/perl
# Training on two threads repeats itself, and ends cleanly however it is cut short.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'unlearn.training_threads = 2', 'restart_after_crash = off');

$node->sql(q{CREATE TABLE t AS SELECT n % 10 AS a, 'v' || n % 70 AS b, n AS id FROM generate_series(1, 20000) n});

sub create {
    my ($kind, $options) = @_;
    return "SELECT unlearn.create_model('t', '$kind', NULL, '$options', background => false);";
}

sub digest {
    my ($kind, $options) = @_;
    return $node->sql('BEGIN;' . create($kind, $options)
          . q{SELECT md5(string_agg(content, '' ORDER BY key)) FROM unlearn.part; ROLLBACK});
}

is(digest('tree', '{}'), digest('tree', '{}'), 'the same seed gives the same tree');
my $SMALL = '{"epochs": 1, "hidden": 32}';
is(digest('autoregressive', $SMALL), digest('autoregressive', $SMALL), 'and the same network');

# With so little memory, the sample that plans the columns is small and leaves this row to the scan.
$node->sql('CREATE TABLE long AS SELECT n % 10 AS a, n % 7 AS b, n AS id FROM generate_series(1, 300000) n');
$node->sql(q{ALTER DATABASE postgres SET unlearn.training_memory = '16MB'});
like($node->error_of(q{SELECT unlearn.create_model('long', 'tree', '{a, b, 1 / (id - 15000)}', background => false)}),
    qr/22012/, 'an error can end a scan');
like($node->error_of(q{SET statement_timeout = '500ms';} . create('vae', '{"epochs": 100000}')),
    qr/statement timeout/, 'a network can be cancelled');

SKIP: {
    skip 'threads are found in /proc', 2 if !-d '/proc/self/task';

    # The first is held up in its scan, and the second in its steps.
    for my $arguments (q{'long', 'tree', '{a, b, id, "md5(repeat(a::text, 10000))"}'},
        q{'t', 'autoregressive', '{a, b}', '{"epochs": 10000, "hidden": 32}'})
    {
        $node->sql("SELECT unlearn.create_model($arguments, name => 'slow')");
        my $pid = $node->await_worker(q{state = 'active'});
        $node->await("(SELECT count(*) = 2 FROM pg_ls_dir('/proc/$pid/task'))");
        $node->sql("SELECT pg_terminate_backend($pid)");
        ok($node->worker_exits, 'a worker with a helper can be terminated');
        $node->sql(q{SELECT unlearn.drop_model('slow')});
        $node->worker_exits;
    }
}
is($node->sql('SELECT count(*) FROM unlearn.part'), 0, 'none of which crashed or left a model');

done_testing();
