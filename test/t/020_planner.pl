#!/usr/bin/perl
# The planner's hook beside other extensions, other sessions, and on a standby.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('primary', 'auto_explain.log_min_duration = 0', 'pg_stat_statements.track_planning = on');

# PostgreSQL expects 100 rows, and there are 1000.
my $QUERY = 'SELECT * FROM t WHERE a = 1 AND b = 1';
my $CREATE = q{SELECT unlearn.create_model('t', options => '{"max_delay": "1 day"}', background => false)};

sub rows_in {
    my ($plan) = @_;
    return $plan =~ /rows=(\d+)/ ? $1 : $plan;
}

sub notices_of {
    my ($sql) = @_;
    return $node->error_of("SET client_min_messages = notice; BEGIN; $sql; ROLLBACK");
}

$node->sql(<<'SQL');
CREATE TABLE t AS SELECT n % 10 AS a, n % 10 AS b, (n + 5) % 10 AS c FROM generate_series(1, 10000) n;
ANALYZE t;
ALTER DATABASE postgres SET session_preload_libraries = 'auto_explain';
SQL

my ($advice) = notices_of($CREATE) =~ /run: (ALTER DATABASE .*)/;
is($advice, q{ALTER DATABASE postgres SET session_preload_libraries = 'auto_explain', 'unlearn';},
    'create_model says how to preload the library');
$node->sql($advice);
unlike(notices_of($CREATE), qr/preload/, 'but only until that is done');
$node->sql($CREATE);
is(rows_in($node->sql("EXPLAIN $QUERY")), 1000, 'new sessions then plan from the model');
$node->sql('ALTER DATABASE postgres RESET session_preload_libraries');
is(rows_in($node->sql("EXPLAIN $QUERY")), 100, 'as they do not otherwise');

my $has_hypopg = $node->sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'hypopg'});
my @others = ('pg_stat_statements', 'auto_explain', $has_hypopg ? 'hypopg' : ());

for my $libraries (join(',', 'unlearn', @others), join ',', @others, 'unlearn') {
    $node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
    $node->restart;
    $node->sql('CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()');

    my $offset = -s $node->logfile;
    $node->sql($QUERY);
    ok($node->log_contains(qr/Seq Scan on t .* rows=1000 /, $offset), "$libraries: auto_explain logs the model's rows");
    is($node->sql(q{SELECT plans, calls, rows FROM pg_stat_statements WHERE query LIKE 'SELECT * FROM t %'}),
        '1|1|1000', 'pg_stat_statements counts planning and running');
  SKIP: {
        skip 'hypopg is not installed', 1 if !$has_hypopg;

        # With or without this extension, auto_explain cannot name a hypothetical index.
        like($node->sql(<<"SQL"), qr/Bitmap Index Scan on .*btree_t_a_b.* rows=1000 /, 'a hypothetical index is costed from the model');
SET auto_explain.log_min_duration = -1;
CREATE EXTENSION IF NOT EXISTS hypopg;
SELECT hypopg_create_index('CREATE INDEX ON t (a, b)');
EXPLAIN $QUERY;
SQL
    }
}

is($node->sql(q{SELECT reason FROM unlearn.explain('SELECT * FROM t WHERE a = 1')}), '', 'a preloaded library explains');
is($node->sql('CREATE TABLE u (a int); SELECT count(*) FROM u WHERE a = 1', 'template1'), 0,
    'and is harmless where the extension is absent');

my $holder = $node->background_psql('postgres');
for my $lock ((map { "CLUSTER unlearn.$_ USING ${_}_pkey" } qw(definition state part)), 'REINDEX TABLE unlearn.queue') {
    $holder->query_safe("BEGIN; $lock");
    is(rows_in($node->sql("SET statement_timeout = '1min'; EXPLAIN $QUERY")), 100, "planning does not wait for $lock");
    $holder->query_safe('ROLLBACK');
}
$holder->quit;

$node->backup('base');
my $standby = Unlearn->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

# Lasting sessions, so that what they have cached is put to the test.
my @readers = map { $_->background_psql('postgres') } $node, $standby;

sub estimates_after {
    my ($sql) = @_;
    $node->sql($sql);
    $node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
    return join ' ', map { rows_in($_->query_safe("EXPLAIN $QUERY")) } @readers;
}

is(estimates_after('SELECT'), '1000 1000', 'a standby plans from the model');
is(estimates_after('DELETE FROM t WHERE a = 2'), '900 900', "another session's pending deletes scale the estimate");
is(estimates_after('DELETE FROM t WHERE a > 5'), '100 100', 'until the model is outdated');
is(estimates_after('CALL unlearn.wait()'), '1000 1000', 'a new version is used');
is(estimates_after('DROP EXTENSION unlearn CASCADE'), '100 100', 'and none once the extension is gone');
$_->quit for @readers;

done_testing();
