#!/usr/bin/perl
# Writers run while the worker is terminated or the server crashes: every change counts exactly once.
# ROUNDS and SEED in the environment choose the length and the moments.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);
use Unlearn;

my $ROUNDS = $ENV{ROUNDS} // 40;
my $SEED = $ENV{SEED} // 1;
my $node = Unlearn->launch('main', 'log_statement = none', 'max_prepared_transactions = 4');

$node->add_model('t', '{"batch_rows": 1}');
$node->sql(<<'SQL');
CREATE TABLE sides AS SELECT n AS b, n % 2 AS side FROM generate_series(0, 6) n;
CREATE VIEW v AS SELECT a, side FROM t JOIN sides USING (b);
CREATE INDEX ON t (id);
SELECT unlearn.create_model('v', options => '{"batch_rows": 1}', name => 'v');
SELECT unlearn.create_model('t', 'autoregressive', '{a, b}', '{"batch_rows": 200, "epochs": 1, "hidden": 8}', 'network');
CALL unlearn.wait();
SQL

# Each client changes rows of its own, so that none waits for another's prepared transaction.
my %SCRIPTS = (
    'write@30' => <<'SQL',
\set id random(0, 332) * 3 + :client_id
\set a random(0, 9)
BEGIN;
UPDATE t SET a = :a WHERE id = :id;
SAVEPOINT s;
DELETE FROM t WHERE id = -1 - :client_id;
INSERT INTO t SELECT :a, n % 7, -1 - :client_id FROM generate_series(1, :a) n;
\if :a % 3 = 0
ROLLBACK TO s;
\endif
\if :a = 4
ROLLBACK;
\elif :a >= 7
PREPARE TRANSACTION 'client :client_id';
\sleep 2 ms
COMMIT PREPARED 'client :client_id';
\else
COMMIT;
\endif
\sleep 2 ms
SQL
    'wait@1' => 'CALL unlearn.wait();');
append_to_file($node->basedir . '/' . s/@.*//r, $SCRIPTS{$_}) for keys %SCRIPTS;

sub start_writers {
    my ($seed, $output) = @_;
    return IPC::Run::start(
        [
            'pgbench', '--no-vacuum', '--client=3', '--time=600', "--random-seed=$seed",
            (map { '--file=' . $node->basedir . "/$_" } sort keys %SCRIPTS),
            $node->connstr('postgres') . ' application_name=pgbench'
        ],
        '>&', $output);
}

# Looks all the time, since a version of so small a table takes only milliseconds.
my $TERMINATE = <<'SQL';
DO $$ BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'unlearn worker' AND state = 'active') LOOP
        PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
    END LOOP;
    PERFORM pg_sleep(%f), pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'unlearn worker';
END $$
SQL
my $SETTLE = <<'SQL';
SELECT format('%s PREPARED %L', CASE WHEN gid ~ '1' THEN 'ROLLBACK' ELSE 'COMMIT' END, gid) FROM pg_prepared_xacts \gexec
SQL
my $EXACT = join ' AND ', map { $node->is_exact($_) } qw(t v);

srand $SEED;
for my $round (1 .. $ROUNDS) {
    my $crashes = rand() < 0.5;
    my $writers = start_writers($SEED * 1000 + $round, \my $output);

    $node->await(q{count(*) >= 3 FROM pg_stat_activity WHERE application_name = 'pgbench'});
    sleep rand 0.3;
    if ($crashes) {
        $node->stop('immediate');
        $writers->finish;
        $node->start;
    }
    else {
        $node->sql(sprintf $TERMINATE, rand 0.02);
        sleep rand 0.1;
        $writers->kill_kill;
        $node->await(q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'});
    }
    is( $node->sql("$SETTLE SELECT " . $node->is_exact('t') . "; CALL unlearn.wait(); SELECT $EXACT, count(*) FROM unlearn.queue"),
        "t\nt|0",
        "round $round: exact before and after wait, when " . ($crashes ? 'the server crashed' : 'the worker was terminated'));
}

ok(!$node->log_contains(qr/ERROR|PANIC|failed|terminated by signal/), 'nothing else went wrong');

# A retraining would have mended a lost change, but its receipt would not add up.
is($node->sql(<<'SQL'), "network|t|t|0\nt|t|t|0", 'the receipts account for every version and row');
SELECT model, count(*) = max(version) AND count(*) = count(DISTINCT version) AND max(version) > 1,
       1000 + sum(inserted_rows - deleted_rows) = (SELECT count(*) FROM t),
       count(*) FILTER (WHERE reason = 'some changes were not captured')
FROM unlearn.history WHERE model <> 'v' GROUP BY model ORDER BY model
SQL

done_testing();
