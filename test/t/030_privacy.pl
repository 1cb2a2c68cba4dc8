#!/usr/bin/perl
# No crash, retry or restore draws noise twice for one spend, and the noise is what it should be.
use strict;
use warnings;

use IPC::Run;
use List::Util qw(max min sum);
use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'synchronous_commit = off', 'wal_writer_delay = 10s');
my $folder = $node->basedir;
my $OPTIONS = '{"epsilon": 0.5, "bounds": [0, 0, 99, 99], "cell_width": 5, "epochs": 0.2, "seed": 1}';
my $ANSWERS = q{SELECT array_agg(unlearn.private_count('t', 0, 0, n, n)) FROM generate_series(1, 99) n};
my $GRID = q{SELECT md5(collection) FROM unlearn.visible_collections() WHERE name = 't'};
my $SPENDS = q{SELECT count(*) FROM unlearn.ledger WHERE source = 't'::regclass};

sub create {
    my ($table, $options) = @_;
    return "SELECT unlearn.create_model('$table', 'spatial', '{x,y}', '$OPTIONS'::jsonb || '$options', '$table');";
}

# Runs statements in a session that stays open, and returns a function that ends it.
sub hold {
    my ($statements) = @_;
    my ($in, $out) = ("$statements SELECT 'held';\n", q{});
    my $session = IPC::Run::start([ 'psql', '-XqAt', $node->connstr('postgres') ], \$in, \$out, '2>&1');

    $session->pump until $out =~ /held/;
    return sub { $session->kill_kill };
}

sub restore_copy {
    my ($name, @flags) = @_;

    $node->sql("CREATE DATABASE $name");
    $node->command_ok([ 'pg_dump', '--no-sync', '-Fc', '-f', "$folder/$name", 'postgres' ], "dump for $name");
    return $node->command_ok([ 'pg_restore', @flags, '-d', $name, "$folder/$name" ], 'restores');
}

# The stored grid of an empty table is noise alone: see collect_release for its layout.
$node->sql('CREATE TABLE empty (x float8, y float8);' . create('empty', '{"cell_width": 0.5}'));
$node->sql('CALL unlearn.wait()');
my $bytes = pack 'H*', $node->sql(q{SELECT encode(collection, 'hex') FROM unlearn.visible_collections()});
my ($rate, $cells) = $bytes =~ /\A\x01([\x80-\xff]*.).{96}(.*)\z/s;
my $epsilon = sum(map { (ord(substr $rate, $_, 1) & 127) * 128**$_ } 0 .. length($rate) - 1) / 2**32;
my (%seen, $chi_square);
$seen{ max(-9, min(9, $_ % 2 ? -($_ + 1) / 2 : $_ / 2)) }++ for unpack 'C*', $cells;
for my $noise (-9 .. 9) {
    my $ratio = exp(-$epsilon);
    my $expected = length($cells) * $ratio**abs($noise) * (abs($noise) == 9 ? 1 : 1 - $ratio) / (1 + $ratio);

    $chi_square += ($seen{$noise} - $expected)**2 / $expected;
}
is(length $cells, 198 * 198, 'every empty cell gets noise');
ok($epsilon > 0.49 && $epsilon < 0.5, 'at what the survey leaves of epsilon');
cmp_ok($chi_square, '<', 80, 'that is discrete Laplace, or once in a billion runs is not');
$node->sql('DROP TABLE empty');

$node->sql('CREATE TABLE t AS SELECT n % 100 AS x, n % 37 AS y FROM generate_series(1, 2000) n;' . create('t', '{}'));
$node->sql('CALL unlearn.wait(); DELETE FROM t WHERE x < 50');
my ($answers, $grid) = map { $node->sql($_) } $ANSWERS, $GRID;

restore_copy('parallel', '-j2');
ok($node->eventually(q{bool_and(state = 'ready') FROM unlearn.models}, 'parallel'), 'the model comes back unasked');
is($node->sql("$ANSWERS; $GRID; $SPENDS", 'parallel'), "$answers\n$grid\n1", 'with its answers, grid and ledger');
is($node->last_receipt('t', 'parallel'), 'refit (restored) - +', 'by fitting alone');
like(($node->psql('parallel', q{CALL unlearn.wait('t', method => 'retrain')}))[2], qr/privacy budget/, 'and with no new budget');
$node->command_ok([ 'pg_restore', '-a', '-n', 'unlearn', '-d', 'parallel', "$folder/parallel" ], 'restoring the ledger again');
is($node->sql($SPENDS, 'parallel'), 1, 'counts no spend twice');

# The worker can pay, and then waits for this lock to store what it has drawn.
sub stall_after_paying {
    my ($spends) = @_;
    my $release = hold('BEGIN; CREATE INDEX ON unlearn.collection (model);');

    $node->psql('postgres', q{CALL unlearn.wait('t', '1 ms', method => 'retrain')});
    $node->await_worker(q{wait_event = 'relation'});
    is($node->sql($SPENDS), $spends, 'the spend is committed before the grid is');
    return $release;
}

$node->sql(q{SELECT unlearn.alter_model('t', '{"budget": 10}')});
my $release = stall_after_paying(2);
restore_copy('midway');
is($node->sql("CALL unlearn.wait(); $GRID; $SPENDS", 'midway'), "$grid\n2", 'a copy made then has the spend, and does not draw');
$node->stop('immediate');
$release->();
$node->start;
like($node->error_of('CALL unlearn.wait()') . $node->sql('SELECT last_error FROM unlearn.models'),
    qr/collection was interrupted/, 'after a crash the collection is reported as lost');
is($node->sql("$ANSWERS; $GRID; $SPENDS"), "$answers\n$grid\n2", 'the spend stands, and nothing is drawn again');

$release = stall_after_paying(3);
$node->sql('SELECT pg_terminate_backend(' . $node->await_worker('true') . ', 60000)');
$release->();
$node->await(q{state = 'failed' AND NOT EXISTS (TABLE unlearn.queue) FROM unlearn.models});
is($node->sql("$GRID; $SPENDS"), "$grid\n3", 'nor when the worker is terminated');

$release = stall_after_paying(4);
$node->sql(q{SET lock_timeout = '1min'; BEGIN; LOCK t; COMMIT});
$release->();
is($node->sql("CALL unlearn.wait(); $SPENDS; SELECT state FROM unlearn.models"), "4\nready",
    'a worker that has drawn holds no lock on the table, and waits to store');
isnt($node->sql($GRID), $grid, 'a new grid');

# This lock keeps the worker from publishing what it has fitted.
$release = hold('BEGIN; CREATE INDEX ON unlearn.part (model);');
$grid = $node->sql($GRID);
$node->psql('postgres', q{CALL unlearn.wait('t', '1 ms', method => 'retrain')});
$node->await("($GRID) <> '$grid'");
$grid = $node->sql($GRID);
$node->stop('immediate');
$release->();
$node->start;
$node->sql('CALL unlearn.wait()');
is($node->sql("$GRID; $SPENDS"), "$grid\n5", 'a retry after a crash fits the stored grid');
is($node->last_receipt('t'), 'retrain (a new collection) - +', 'and publishes it');

# An absent standby holds the payment's commit until a lock on the table is queued behind it.
sub set_standby {
    my ($name) = @_;
    $node->sql("ALTER SYSTEM SET synchronous_standby_names = '$name'; SELECT pg_reload_conf()");

    # The setting takes effect once the checkpointer has read it.
    return $node->sql('CHECKPOINT');
}

$node->sql('ALTER DATABASE postgres SET synchronous_commit = on');
$node->worker_exits;
set_standby('absent');
$node->psql('postgres', q{SET synchronous_commit = off; CALL unlearn.wait('t', '1 ms', method => 'retrain')});
$node->await_worker(q{wait_event = 'SyncRep'});
my $locker = IPC::Run::start([ 'psql', '-Xq', '-c', 'BEGIN; LOCK t; SELECT pg_sleep(600)', $node->connstr('postgres') ],
    '>', \my $ignored, '2>&1');
$node->await(q{EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted)});
set_standby(q{});
$node->await_worker(q{state = 'idle'});
is($node->sql("$GRID; $SPENDS"), "$grid\n6", 'a worker that has paid gives way to a lock');
$node->sql(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$locker->finish;
is($node->sql("CALL unlearn.wait(); SELECT ($GRID) <> '$grid', ($SPENDS)"), 't|6', 'and collects later, without paying again');

# The original collects once the lock goes, so the copy must not.
$node->sql('CREATE TABLE early AS TABLE t');
$release = hold('BEGIN; CREATE INDEX ON unlearn.spend (model);');
$node->sql(create('early', '{}'));
restore_copy('unpaid');
$release->();
like(($node->psql('unpaid', q{CALL unlearn.wait('early')}))[2], qr/it has no collection/,
    'a model that was dumped before its collection does not collect unasked');
is($node->sql(q{CALL unlearn.wait('early'); SELECT count(*) FROM unlearn.ledger WHERE model = 'early'}), 1,
    'and a worker that gave way before paying pays once');

$node->tamper(q{UPDATE unlearn.collection SET content = substr(content, 1, 200)});
$node->sql(q{SELECT unlearn.alter_model('t', '{"seed": 2}')});
like($node->error_of(q{CALL unlearn.wait('t')}), qr/XX001: .* collection is damaged/, 'a damaged grid is an error');
is($node->sql($SPENDS), 6, 'and no reason to collect');

done_testing();
