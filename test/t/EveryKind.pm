# Tables with a model of every kind, and one answer from each, for the tests that move them.
package EveryKind;

use strict;
use warnings;

my $NETWORK = '"epochs": 1, "hidden": 8';

# Each model's kind, columns and options, and a question for it.  `joined` is of a view.
my %MODELS = (
    tree => [ 'a, x, label', '"seed": 1', q{approx_count('shop.orders', 'a < 5 AND x < 50', 'tree')} ],
    autoregressive => [ 'a, x', $NETWORK, q{approx_count('shop.orders', 'a < 5 AND x < 50', 'autoregressive')} ],
    mdn => [ 'a, x', qq{$NETWORK, "measure": "x"}, q{approx_avg('shop.orders', 'x', 'a = 1', 'mdn')} ],
    sketch => [ 'a, x', qq{$NETWORK, "aggregate": "avg", "measure": "x"}, q{approx_avg('shop.orders', 'x', 'a < 5', 'sketch')} ],
    vae => [ 'a, x', $NETWORK, q{(SELECT sum(x) FROM unlearn.synthesize(NULL::shop.orders, 20, model => 'vae', seed => 1))} ],
    classifier => [ 'a, label', qq{$NETWORK, "target": "label"}, q{unlearn.predict_proba('classifier', (SELECT r FROM (SELECT 1 AS a) r))} ],
    spatial => [ 'a, x', '"epsilon": 1, "bounds": [0, 0, 99, 99], "cell_width": 10, "epochs": 0.1', q{unlearn.private_count('spatial', 0, 0, 50, 50)} ],
    completion => [ 'a, x', qq{$NETWORK, "aggregate": "count", "total_rows": 900, "complete": {"shop.buyers": "id < 10"}},
        q{approx_count('shop.orders', 'a < 5', 'completion')} ],
    joined => [ 'a, town', '"seed": 1', q{approx_count('shop.joined', $$a < 5 AND town = 'Oslo'$$)} ]);

sub names {
    my @names = sort keys %MODELS;
    return @names;
}

# Creates them all and waits for them.
sub setup {
    my $sql = <<'SQL';
CREATE SCHEMA shop;
CREATE TABLE shop.buyers (id int PRIMARY KEY, town text);
CREATE TABLE shop.orders (id int PRIMARY KEY, buyer int REFERENCES shop.buyers, a int, x numeric, label text);
CREATE VIEW shop.joined AS SELECT a, town FROM shop.orders JOIN shop.buyers b ON b.id = buyer;
INSERT INTO shop.buyers SELECT n, (ARRAY['Oslo', 'Bergen'])[n % 2 + 1] FROM generate_series(0, 19) n;
INSERT INTO shop.orders SELECT n, n % 20, n % 10, n % 97, 'class ' || n % 2 FROM generate_series(1, 300) n;
SQL
    for my $name (names()) {
        my ($columns, $options) = @{ $MODELS{$name} };
        my ($source, $kind) = $name eq 'joined' ? ($name, 'tree') : ('orders', $name);

        $sql .= qq{SELECT unlearn.create_model('shop.$source', '$kind', '{$columns}', '{$options, "max_delay": "1 day"}', '$name');\n};
    }
    return "${sql}CALL unlearn.wait();";
}

sub answers {
    return 'SELECT ' . join ', ', map { $MODELS{$_}[2] } names();
}

1;
