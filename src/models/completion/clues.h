/*
 * Evidence of how the observed rows were selected.  A clue weighs a guess at `weights`: how many
 * true rows an observed row of each rung stands for, itself included.
 */
#ifndef UNLEARN_MODELS_COMPLETION_CLUES_H
#define UNLEARN_MODELS_COMPLETION_CLUES_H

#include "core/log_sum.h"
#include "models/completion/gather.h"
#include "models/completion/ladder.h"

/* Of Student's t, which keeps one odd observation from deciding. */
#define FREEDOM 8.0

typedef struct Clue Clue;

/* Each kind of clue embeds this as its first field. */
struct Clue
{
	/* A log-likelihood, up to a constant. */
	double (*weigh)(const Clue *clue, const double *weights);

	const Ladder *ladder;
	bool only_of_cuts; /* it cannot tell a gradual selection from none */
};

/* All of these give NULL if there is no such evidence. */

/* The true density has no cliff, so one in the observed density shows a cut-off. */
extern Clue *clue_of_density(Host *host, const Ladder *ladder);

/* A value that most observed rows hold is unlikely to be held by nearly all true rows. */
extern Clue *clue_of_heap(Host *host, const Ladder *ladder);

/* The rows that stand for the missing ones should have the neighbours that those have. */
extern Clue *clue_of_balance(Host *host, const Ladder *ladder, const Completion *completion,
							 int neighbour);

/* Which rows the complete parents have. */
extern Clue *clue_of_coverage(Host *host, const Ladder *ladder, const Completion *completion,
							  int neighbour);

/* The logarithm of a long product, for few calls of log. */
typedef struct Product
{
	double recent;
	double logarithm;
} Product;

#define EMPTY_PRODUCT ((Product){1, 0})

static inline void
product_multiply(Product *product, double factor)
{
	product->recent *= factor;
	if (product->recent < 1e-100 || product->recent > 1e100)
		*product = (Product){1, product->logarithm + log(product->recent)};
}

static inline double
product_log(Product product)
{
	return product.logarithm + log(product.recent);
}

#endif
