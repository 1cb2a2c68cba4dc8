#!/usr/bin/perl
# On a standby every kind answers and can be dumped, and a recovery conflict only cancels the query.
use strict;
use warnings;

use EveryKind;
use IPC::Run;
use Test::More;
use Unlearn;

my $primary = Unlearn->launch('primary', 'max_standby_streaming_delay = 0', q{session_preload_libraries = 'unlearn'});

# stall() returns at once unless the planner's guard calls it, which silences notices.
$primary->sql(EveryKind::setup() . <<'SQL');
CREATE TABLE other ();
CREATE FUNCTION stall() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
    WHILE current_setting('client_min_messages') = 'warning' AND pg_try_advisory_lock_shared(1) IS FALSE LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
    RETURN 5;
END
$$;
SQL
$primary->backup('base');

my $standby = Unlearn->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

sub replay {
    return $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
}

my $reader = $standby->background_psql('postgres');
for my $step ([ 'SELECT', 'at first' ], [ 'DELETE FROM shop.orders WHERE a = 0', 'with pending changes' ],
    [ 'CALL unlearn.wait()', 'from new versions' ])
{
    $primary->sql($step->[0]);
    replay();
    is($reader->query_safe(EveryKind::answers()), $primary->sql(EveryKind::answers()), "each model answers as on the primary $step->[1]");
}
$standby->command_like([qw(pg_dump postgres)], qr/^spend\t.*^model\t\{shop\.orders,spatial,/ms, 'a dump has the models and the ledger');

# Runs a query that holds a lock on `other`, and returns a function that gives what its session printed.
sub start_query {
    my ($query, $wait_event) = @_;
    my $script = "SET client_min_messages = notice; BEGIN; TABLE other;\n$query;\nROLLBACK; SELECT 'survived';\n";
    my $session = IPC::Run::start([ 'psql', '-XqAt', $standby->connstr('postgres') ], \$script, \my $printed, '2>&1');

    $session->pump_nb while length $script;
    $session->pump_nb;
    $standby->await("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = '$wait_event')");
    return sub { $session->finish; return $printed };
}

my $CANCELLED = qr/ERROR:  canceling statement due to conflict with recovery.*survived/s;

$reader->query_safe('SELECT pg_advisory_lock(1)');
my $outcome = start_query('EXPLAIN SELECT FROM shop.orders WHERE a < stall() AND x < 50', 'PgSleep');
$primary->sql('TRUNCATE other');
$standby->await(q{EXISTS (SELECT FROM pg_locks WHERE relation = 'other'::regclass AND NOT granted)});
$reader->quit;
like($outcome->(), $CANCELLED, 'a conflict while the planner asks a model leaves the session');

# Replay holds the lock that the query waits for, and then needs the one that the query holds.
my $locker = $primary->background_psql('postgres');
$locker->query_safe('BEGIN; LOCK shop.buyers');
$primary->sql('SELECT pg_switch_wal()');
$standby->await(q{EXISTS (SELECT FROM pg_locks WHERE relation = 'shop.buyers'::regclass AND mode = 'AccessExclusiveLock')});
$outcome = start_query(q{SELECT approx_count('shop.joined')}, 'relation');
$primary->sql('TRUNCATE other');
like($outcome->(), $CANCELLED, 'so does one while an answer waits for a lock');

$outcome = start_query(q{SELECT approx_count('shop.joined')}, 'relation');
$locker->query_safe('COMMIT');
$locker->quit;
like($outcome->(), qr/^270$/m, 'without a conflict, the answer comes once the lock goes');

done_testing();
