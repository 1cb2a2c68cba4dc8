#!/usr/bin/perl
# Every SQL example in the README and the manual runs, each page's in order in a database of its own.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Unlearn;

# Models that a page takes for granted.
my %GIVEN = (
    'docs/approximate.md' => q{'flights'},
    'docs/erasure.md'     => q{'accounts'},
    'docs/methods.md'     => q{'census', 'autoregressive'},
    'docs/planner.md'     => q{'trips'},
    'docs/sql.md'         => q{'accounts', name => 'all_columns'},
);

my $node = Unlearn->launch('manual');
$node->sql('CREATE DATABASE examples');
$node->sql(slurp_file('test/t/manual.sql'), 'examples');

my $examples = 0;
for my $page ('README.md', glob 'docs/*.md') {
    my @blocks = slurp_file($page) =~ /^```sql\n(.*?)^```/gmsx;
    next unless @blocks;
    $examples += @blocks;

    $node->sql('CREATE DATABASE shop TEMPLATE examples');
    $node->sql('CREATE EXTENSION unlearn', 'shop') unless $page eq 'README.md';
    $node->sql("SELECT unlearn.create_model($GIVEN{$page}, background => false)", 'shop') if $GIVEN{$page};

    # A reader would wait for one example's model before going on to the next.
    my (undef, undef, $errors) = $node->psql('shop', join "RESET ROLE; CALL unlearn.wait();\n", @blocks, q{});
    is($errors, q{}, $page);
    $node->sql('DROP DATABASE shop (FORCE)');
}
cmp_ok($examples, '>', 20, 'the examples were found');

is($node->sql(<<'SQL'), q{}, 'every function, view and setting has a description');
SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'unlearn') AND deptype = 'e'
  AND (classid = 'pg_proc'::regclass OR objid IN (SELECT oid FROM pg_class WHERE relkind = 'v'))
  AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid));
LOAD 'unlearn';
SELECT name FROM pg_settings WHERE name LIKE 'unlearn.%' AND coalesce(short_desc, '') = '';
SQL

done_testing();
