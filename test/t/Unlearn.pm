# A server with the extension, and what the tests of its worker keep asking of it.
package Unlearn;

use strict;
use warnings;
use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);

my $WORKER = q{FROM pg_stat_activity WHERE backend_type = 'unlearn worker'};

# Left to the environment, a machine without LANG would get SQL_ASCII, which ICU refuses.
sub init {
    my ($node, %parameters) = @_;
    return $node->SUPER::init(%parameters, extra => [qw(--encoding=UTF8 --no-locale)]);
}

# Creates and starts a server, with more lines for postgresql.conf.
sub launch {
    my ($class, $name, @settings) = @_;
    my $node = $class->new($name);

    $node->init(allows_streaming => 1);
    $node->append_conf('postgresql.conf', join "\n", 'autovacuum = off', 'shared_buffers = 16MB',
        'max_connections = 20', 'client_min_messages = warning', @settings);
    $node->start;
    $node->sql('CREATE EXTENSION unlearn');
    return $node;
}

sub sql {
    my ($node, $sql, $database) = @_;
    return $node->safe_psql($database // 'postgres', $sql);
}

# SQL cannot write to the storage, so for one transaction it passes for tables.
sub tamper {
    my ($node, $sql) = @_;
    my $storage = q{relnamespace = 'unlearn'::regnamespace AND oid IN (SELECT ev_class FROM pg_rewrite) AND relkind <> 'v'};

    return $node->sql(<<"SQL");
BEGIN;
UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE $storage;
$sql;
UPDATE pg_class SET relkind = 'm', relhasrules = true WHERE $storage;
COMMIT;
SQL
}

# What a statement that should fail prints, with its SQLSTATE.
sub error_of {
    my ($node, $sql) = @_;
    my (undef, undef, $error) = $node->psql('postgres', "\\set VERBOSITY verbose\n$sql");
    return $error;
}

sub eventually {
    my ($node, $condition, $database) = @_;
    return $node->poll_query_until($database // 'postgres', "SELECT $condition");
}

sub await {
    my ($node, $condition, $database) = @_;
    return $node->eventually($condition, $database) || croak "never true: $condition";
}

# A table of a thousand rows, and a model of the same name that is left to the worker.
sub add_model {
    my ($node, $name, $options, $kind, $database) = @_;
    $kind //= 'tree';
    return $node->sql(<<"SQL", $database);
CREATE TABLE $name AS SELECT n % 10 AS a, n % 7 AS b, n AS id FROM generate_series(1, 1000) n;
SELECT unlearn.create_model('$name', '$kind', '{a, b}', '{"max_delay": "1 day"}'::jsonb || '$options', '$name');
SQL
}

# SQL for a field of a model's state.  Unlike the view, reading it never starts the worker.
sub state_field {
    my (undef, $name, $field) = @_;
    return "(SELECT $field FROM unlearn.state JOIN unlearn.definition ON id = model WHERE name = '$name')";
}

sub reaches_version {
    my ($node, $name, $version) = @_;
    return $node->eventually($node->state_field($name, 'version') . " = $version");
}

sub last_receipt {
    my ($node, $name, $database) = @_;
    return $node->sql(<<"SQL", $database);
SELECT format('%s (%s) -%s +%s', method, reason, deleted_rows, inserted_rows)
FROM unlearn.history WHERE model = '$name' ORDER BY finished_at DESC LIMIT 1
SQL
}

# SQL that is true if the model has every row of its table once, as far as column `a` shows.
sub is_exact {
    my (undef, $table) = @_;
    return <<"SQL";
(SELECT bool_and(approx_count('$table', 'a = ' || n) = (SELECT count(*) FROM $table WHERE a = n))
 FROM generate_series(0, 9) n)
SQL
}

# Waits for a worker whose row of pg_stat_activity meets the condition, and returns its process ID.
sub await_worker {
    my ($node, $condition) = @_;
    $node->await("EXISTS (SELECT $WORKER AND $condition)");
    return $node->sql("SELECT min(pid) $WORKER AND state IS NOT NULL");
}

sub worker_exits {
    my ($node) = @_;
    return $node->eventually("NOT EXISTS (SELECT $WORKER)");
}

1;
