#!/usr/bin/perl
# Answers are SQL's in a LATIN1 database, and under ICU's collations, nondeterministic ones too.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');

$node->sql(q{CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0});
$node->sql('CREATE EXTENSION unlearn', 'latin');

# The filters whose count lies outside the certain bounds, or is further than that from the estimate.
sub misses {
    my ($database, $table, $slack, @filters) = @_;
    return $node->sql(join('UNION ALL ', map { <<"SQL" } @filters), $database);
SELECT concat_ws(' ', \$f\$$_\$f\$, exact, estimate, low, high)
FROM unlearn.estimate('$table', filter => \$f\$$_\$f\$, confidence => 1), (SELECT count(*) FROM $table WHERE $_) truth (exact)
WHERE exact NOT BETWEEN low AND high OR abs(estimate - exact) > $slack
SQL
}

sub groups_differ {
    my ($database, $table) = @_;
    return $node->sql(<<"SQL", $database);
SELECT ARRAY(SELECT estimate::bigint FROM unlearn.estimate('$table', group_by => '{word}'))
       <> ARRAY(SELECT count(*) FROM $table GROUP BY word ORDER BY word)
    OR approx_count_distinct('$table', 'word') <> (SELECT count(DISTINCT word) FROM $table)
SQL
}

sub check_dictionary {
    my ($database, $collation) = @_;
    my $table = "words_$collation";
    my @filters = (q{word = U&'\00e9t\00e9'}, q{word < 'f'}, q{word >= U&'\00c4'}, q{word NOT IN ('ete', 'ZOO')},
        q{word BETWEEN 'a' AND 'Z'}, q{length(word) = 3}, q{upper(word) = 'ZOO'}, q{word COLLATE "C" LIKE '_t_'},
        q{word COLLATE "C" > 'a'});

    $node->sql(<<"SQL", $database);
CREATE TABLE $table (word text COLLATE $collation);
INSERT INTO $table SELECT word FROM unnest(U&'{\\00e9t\\00e9, \\00c9T\\00c9, ete, Ete, \\00e4, \\00df, ss, zoo, Zoo, \\00ff}'::text[])
    WITH ORDINALITY words (word, n), generate_series(1, 5 * n);
SELECT unlearn.create_model('$table', options => '{"max_delay": "1 day"}', background => false);
DELETE FROM $table WHERE word COLLATE "C" = 'Ete';
INSERT INTO $table VALUES ('ZOO'), (U&'\\00c4'), (NULL);
SQL
    is(misses($database, $table, 0, @filters), '', "$database, $collation: filters");
    is(groups_differ($database, $table), 'f', "$database, $collation: groups and distinct values");
    is($node->sql("SELECT count(*) FROM unlearn.synthesize(NULL::$table, 50, \$\$$filters[0]\$\$) WHERE $filters[0]", $database),
        50, "$database, $collation: synthetic rows");
    return;
}

$node->sql('CREATE COLLATION bytewise FROM "C"', 'latin');
check_dictionary('latin', 'bytewise');

# A binned column, whose name is not ASCII either.
$node->sql(<<'SQL', 'latin');
CREATE TABLE many AS SELECT (chr(224 + n % 20) || n)::varchar(6) AS U&"\00e9" FROM generate_series(1, 12000) n;
SELECT unlearn.create_model('many', background => false);
SQL
is(misses('latin', 'many', 2, q{U&"\00e9" = U&'\00e040'}, q{U&"\00e9" <> U&'\00e141'}), '', 'latin: bins');
is($node->sql(q{SELECT count(convert_to(U&"\00e9", 'UTF8')) FROM unlearn.synthesize(NULL::many, 100)}, 'latin'),
    100, 'latin: made-up values');

SKIP: {
    skip 'this server has no ICU', 1 if $node->sql(q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'}) == 0;
    for my $database (qw(postgres latin)) {
        $node->sql(<<'SQL', $database);
CREATE COLLATION swedish (provider = icu, locale = 'sv');
CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
SQL
        check_dictionary($database, $_) for qw(swedish loose);
    }

    # 15,000 values in three spellings each, and a frequent one in many.
    $node->sql(<<'SQL');
CREATE TABLE mail AS
SELECT word COLLATE loose AS word, word::char(12) COLLATE loose AS padded
FROM (SELECT spelling || n FROM generate_series(1, 15000) n, unnest('{user, USER, User}'::text[]) spelling
      UNION ALL SELECT 'root' FROM generate_series(1, 500)) words (word);
SELECT unlearn.create_model('mail', options => '{"max_delay": "1 day"}', background => false);
INSERT INTO mail SELECT 'ROOT', 'Root' FROM generate_series(1, 40);
DELETE FROM mail WHERE word = 'user7';
SQL
    is($node->sql(q{SELECT binned_columns FROM unlearn.models WHERE name = 'mail_tree'}), '{word,padded}', 'both are binned');
    for my $state ('pending', 'taken in') {
        is(misses('postgres', 'mail', 0, q{word = 'rOOt'}, q{padded = 'rOOt '}), '', "$state: a frequent value is exact");
        is(misses('postgres', 'mail', 4, map { ("word = 'uSER$_'", "padded <> 'uSER$_'") } 1 .. 20), '', "$state: rare values");
        is($node->sql(q{SELECT approx_count_distinct('mail', 'word') BETWEEN 14250 AND 15750}), 't', "$state: spellings count once");
        $node->sql(q{SELECT unlearn.refresh('mail_tree')});
    }
    like($node->last_receipt('mail_tree'), qr/^subtract/, 'the update found every row');
}

done_testing();
