#!/usr/bin/perl
# A standby answers as its primary would, trains nothing, and takes over when promoted.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $primary = Unlearn->launch('primary');

$primary->add_model('t', '{}');
$primary->sql('CALL unlearn.wait()');
$primary->backup('base');

my $standby = Unlearn->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

# One session throughout, so that what it has cached is put to the test.
my $reader = $standby->background_psql('postgres');

sub standby_after {
    my ($sql) = @_;
    $primary->sql($sql);
    $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
    return $reader->query_safe(q{SELECT approx_count('t'), version FROM unlearn.models});
}

is(standby_after('SELECT'), '1000|1', 'a standby answers');
is(standby_after('DELETE FROM t WHERE a = 0'), '900|1', 'allowing for pending changes');

my $writer = $primary->background_psql('postgres');
$writer->query_safe('BEGIN; SAVEPOINT s; INSERT INTO t SELECT 1, 1 FROM generate_series(1, 2000); RELEASE s');
is(standby_after('DELETE FROM t WHERE a = 2'), '800|1', 'but not for uncommitted ones');
$writer->query_safe('COMMIT');
$writer->quit;
is(standby_after('SELECT'), '2800|1', 'until they commit, out of order');
is(standby_after('CALL unlearn.wait()'), '2800|2', 'it follows a new version');
is(standby_after('ALTER TABLE t RENAME b TO c; DELETE FROM t WHERE a = 3'), '2700|2', 'and DDL');
is($reader->query_safe(q{SELECT approx_count('t', 'c IS NOT NULL')}), 2700, 'with the new names');
$reader->quit;

like($standby->error_of($_), qr/25006: cannot execute unlearn.\w+ during recovery/, "it refuses $_")
    for 'CALL unlearn.wait()', q{SELECT unlearn.refresh('t')}, q{SELECT unlearn.create_model('t')};

$standby->promote;
$standby->sql('CALL unlearn.wait()');
is($standby->last_receipt('t'), 'subtract (wait) -100 +0', 'once promoted, it takes in what was queued');
is($standby->sql('SELECT ' . $standby->is_exact('t')), 't', 'exactly once');

done_testing();
