#!/usr/bin/perl
# Writers, readers, refresh and the worker all at once: every change counts exactly once.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'log_statement = none');
my $is_exact = $node->is_exact('t');

$node->add_model('t', '{"batch_rows": 1}');
$node->sql('CALL unlearn.wait()');

# Each client changes rows of its own, so that any failure is the extension's.
$node->pgbench(
    '--no-vacuum --client=5 --transactions=200 --random-seed=1',
    0, [ qr{processed: 1000/1000} ], [qr/\A(?!.*error)/s],
    'no statement fails, and every snapshot gets exact answers',
    {
        '009_write@10' => <<'SQL',
\set id random(0, 199) * 5 + :client_id
\set a random(0, 9)
BEGIN;
UPDATE t SET a = :a WHERE id = :id;
SAVEPOINT s;
INSERT INTO t SELECT :a, 0, -1 - :client_id FROM generate_series(1, :a * 100);
\if :a % 2 = 0
ROLLBACK TO s;
\else
DELETE FROM t WHERE id = -1 - :client_id AND (a <> :a OR :a > 3);
\endif
\if :a = 5
ROLLBACK;
\else
COMMIT;
\endif
SQL
        '009_read@4' => "SELECT 1 / $is_exact\::int;",
        '009_read_twice@2' =>
            "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 / $is_exact\::int;\n\\sleep 5 ms\nSELECT 1 / $is_exact\::int; COMMIT;",
        '009_refresh@1' => q{SELECT unlearn.refresh('t');},
        '009_wait@1' => q{CALL unlearn.wait('t');},
    });

$node->sql('CALL unlearn.wait()');
is($node->sql("SELECT $is_exact, count(*) FROM unlearn.queue"), 't|0', 'the last version is exact by itself');
is($node->sql(<<'SQL'), 't|t|0', 'the receipts account for every version and row');
SELECT count(*) = max(version) AND count(*) = count(DISTINCT version),
       1000 + sum(inserted_rows - deleted_rows) = (SELECT count(*) FROM t),
       count(*) FILTER (WHERE reason = 'some changes were not captured')
FROM unlearn.history
SQL

done_testing();
