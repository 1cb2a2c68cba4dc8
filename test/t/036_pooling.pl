#!/usr/bin/perl
# Through PgBouncer in transaction mode, where one client's transactions run on different backends.
use strict;
use warnings;

use EveryKind;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);
use Unlearn;

my ($pgbouncer) = grep { -x } map { "$_/pgbouncer" } $ENV{TESTDIR}, split(/:/, $ENV{PATH}), '/usr/sbin';
plan skip_all => 'PgBouncer is not installed' if !$pgbouncer;

my $node = Unlearn->launch('main');
my $folder = PostgreSQL::Test::Utils::tempdir_short();
my ($host, $port, $user) = ($node->host, $node->port, $node->sql('SELECT current_user'));

append_to_file("$folder/users", qq{"$user" ""\n});
append_to_file("$folder/settings", <<"INI");
[databases]
postgres = host=$host port=$port
[pgbouncer]
listen_addr =
listen_port = $port
unix_socket_dir = $folder
auth_type = trust
auth_file = $folder/users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
INI

my $pooler = IPC::Run::start([ $pgbouncer, "$folder/settings" ], '>', "$folder/log", '2>&1');
END { local $? = 0; $pooler->kill_kill if $pooler }
for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default) {
    last if -S "$folder/.s.PGSQL.$port";
    sleep 0.01;
}

my $POOLED = "host=$folder port=$port dbname=postgres";

sub pooled {
    my ($sql) = @_;
    return $node->safe_psql('postgres', $sql, connstr => $POOLED);
}

# Opens both backends, which then take turns.
my $script = "BEGIN; SELECT 'begun';\n";
my $holder = IPC::Run::start([ qw(psql -XqAt), $POOLED ], \$script, \my $printed);
$holder->pump until $printed =~ /begun/;
pooled('SELECT');
$script = "COMMIT;\n";
$holder->finish;
my @backends = split /\n/, pooled('SELECT pg_backend_pid(); SELECT pg_backend_pid()');
isnt($backends[0], $backends[1], q{a client's statements go to different backends});

pooled(EveryKind::setup());
for my $step ([ 'SELECT', 'after create_model and wait' ],
    [ 'BEGIN; DELETE FROM shop.orders WHERE a = 1; ROLLBACK; DELETE FROM shop.orders WHERE a = 0', 'with pending changes' ],
    [ q{CALL unlearn.wait(); SELECT unlearn.refresh('tree', 'retrain')}, 'from new versions' ])
{
    pooled($step->[0]);

    my $direct = $node->sql(EveryKind::answers());
    is(pooled(join ';', (EveryKind::answers()) x 2), "$direct\n$direct", "both backends answer as a direct connection $step->[1]");
}
is(pooled(q{SELECT approx_count('shop.orders')}), 270, 'what was rolled back is not taken in');
is($node->sql("SELECT count(*) FROM pg_locks WHERE pid IN ($backends[0], $backends[1])"), 0, 'no lock outlasts a transaction');

done_testing();
