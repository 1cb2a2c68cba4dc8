#!/usr/bin/perl
# Connections hold one copy of a model between them, give it back, and leak nothing.
use strict;
use warnings;

use IPC::Run;
use Test::More;
use Unlearn;

my $node = Unlearn->launch('sharing', 'dynamic_shared_memory_type = mmap');
$node->sql(<<'SQL');
CREATE TABLE wide AS
SELECT n % 2003 AS a, (n * 7 + n % 13) % 1009 AS b, hashint4(n) % 500 AS c, 'k' || n % 211 AS d
FROM generate_series(1, 200000) n;
SELECT unlearn.create_model('wide', options => '{"max_delay": "1 day"}', background => false);
CREATE VIEW answers AS
SELECT sum(approx_sum('wide', 'c', format('a < %s AND b > %s AND d < %L', n * 90, n * 9, 'k' || n)))
    + (SELECT sum(estimate) FROM unlearn.estimate('wide', filter => 'a < 99', group_by => '{b}')) AS total
FROM generate_series(1, 20) n;
CREATE VIEW held AS SELECT sum(total_bytes) AS bytes FROM pg_backend_memory_contexts;
SQL

# With this type of shared memory, each segment is a file.
sub shared_bytes {
    my $bytes = 0;
    $bytes += -s $_ // 0 for glob $node->data_dir . '/pg_dynshmem/*';
    return $bytes;
}

sub open_session {
    my %session = (in => q{}, out => q{});
    $session{run} = IPC::Run::start(
        [ 'psql', '-XqAt', '-v', 'ON_ERROR_STOP=1', '-d', $node->connstr('postgres') ],
        '<', \$session{in}, '>', \$session{out}, IPC::Run::timeout(180));
    return \%session;
}

sub ask {
    my ($session, $sql) = @_;
    $session->{out} = q{};
    $session->{in} .= "$sql;\n";
    $session->{run}->pump until $session->{out} =~ /\n/x;
    chomp(my $answer = $session->{out});
    return $answer;
}

sub close_sessions {
    my (@sessions) = @_;
    $_->{run}->finish for @sessions;
    return $node->await(q{count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'});
}

my $at_rest = shared_bytes();
my @sessions = map { open_session() } 1 .. 4;
my $total = ask($sessions[0], 'TABLE answers');
my $for_one = shared_bytes();

cmp_ok($for_one - $at_rest, '>', $node->sql('SELECT size_bytes FROM unlearn.models'),
    'the model and its indexes are in shared memory');
is(ask($_, 'TABLE answers'), $total, 'another connection gets the same answers') for @sessions[ 1 .. 3 ];
is(shared_bytes(), $for_one, 'and takes no more');

$node->sql(q{DELETE FROM wide WHERE a < 50; SELECT unlearn.refresh('wide_tree')});
my $later = ask($sessions[1], 'TABLE answers');
isnt($later, $total, 'a new version replaces the shared one');
$sessions[0]{run}->finish;
is(ask($sessions[2], 'TABLE answers'), $later, 'for each connection that goes on');

my $calls = q{SELECT count(approx_count('wide', 'a < 900 AND b > ' || n % 999)) FROM generate_series(1, 20000) n};
ask($sessions[1], $calls) for 1 .. 2;
ask($sessions[1], 'TABLE held');
my $held = ask($sessions[1], 'TABLE held');
ask($sessions[1], $calls);
cmp_ok(ask($sessions[1], 'TABLE held') - $held, '<', 20_000, 'a call leaks nothing');

close_sessions(@sessions[ 1 .. 3 ]);
is(shared_bytes(), $at_rest, 'the last connection to leave frees both versions');

$node->append_conf('postgresql.conf', "max_connections = 1\nmax_worker_processes = 0\nmax_wal_senders = 0\n"
    . "autovacuum_max_workers = 1\nsuperuser_reserved_connections = 0");
$node->append_conf('postgresql.conf', 'autovacuum_worker_slots = 1') if $node->pg_version >= 18;
$node->restart;
my $alone = open_session();
$at_rest = shared_bytes();
is(ask($alone, 'TABLE answers'), $later, 'a server with no segments to spare gives the same answers');
is(shared_bytes(), $at_rest, 'from a private copy');
$alone->{run}->finish;

done_testing();
