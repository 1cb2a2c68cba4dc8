/* The shape of the network: choosing it, laying it out, and growing it for new values. */
#include "models/autoregressive/made.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/shape.h"
#include "nn/training.h"

#define COLUMN_TOKENS 256
#define LEAST_COLUMN_TOKENS 8

/* Training time goes by the tokens of all columns.  Each column raises this by its least. */
#define TABLE_TOKENS 1400

/* One wide layer learns a table sooner than several narrow ones. */
#define UNITS_PER_LINK 64
#define LEAST_DEFAULT_WIDTH 256
#define MOST_DEFAULT_WIDTH 1024

/*
 * With one hidden layer a link reads only the last run, widened to this many units.  Those see the
 * most columns, and the layer can be wide without every prediction paying for it.
 */
#define WINDOW 128

#define DEMAND_PER_NAT 10
#define EMBEDDING_DEVIATION 0.03

static void
add_layer(Made *made, Host *host, int width, bool residual)
{
	Layer *layer = &made->layers[made->nlayers++];
	int last = made->nlinks - 1;
	int64_t demand = 0;
	int64_t met = 0;

	*layer = (Layer){.residual = residual,
					 .starts = HOST_ARRAY(host, int, made->nlinks + 1),
					 .runs = HOST_ARRAY(host, Dense, made->nlinks)};
	for (int i = 0; i < last; i++)
		demand += made->links[i].demand;
	for (int i = 0; i < last; i++)
	{
		/* Every link gets one unit if there are enough, and the rest go by demand. */
		int64_t spare = GREATER(width - last, 0);

		met += made->links[i].demand;
		layer->starts[i + 1] = (int) ((width - spare) * (i + 1) / last + spare * met / demand);
		layer->runs[i] = dense_place(layer == made->layers ? 0 : layer[-1].starts[i + 1],
									 layer->starts[i + 1] - layer->starts[i], &made->nparameters);
	}
	layer->width = layer->starts[made->nlinks] = layer->starts[last];
}

void
made_lay_out(Made *made, Host *host)
{
	made->nlayers = 0;
	made->nparameters = 0;
	made->most_tokens = 0;
	for (int i = 0; i < made->nwidths; i++)
	{
		add_layer(made, host, made->widths[i], false);
		if (i > 0 && made->widths[i] == made->widths[i - 1])
			add_layer(made, host, made->widths[i], true);
	}

	const Layer *bottom = &made->layers[0];
	const Layer *top = &made->layers[made->nlayers - 1];

	for (int i = 0; i < made->nlinks; i++)
	{
		Link *link = &made->links[i];
		int ntokens = link->tokens.count;

		link->input =
			embedding_place(ntokens, bottom->width - bottom->starts[i], &made->nparameters);
		link->first_unit = 0;
		if (i > 0 && top == bottom)
			link->first_unit = CLAMP(top->starts[i] - WINDOW, 0, top->starts[i - 1]);
		link->output = dense_place(top->starts[i] - link->first_unit, ntokens, &made->nparameters);
		made->most_tokens = GREATER(made->most_tokens, ntokens);
	}
}

static bool
fits_memory(const Made *made, const Host *host)
{
	size_t floats = TRAINING_COPIES * made->nparameters;

	for (int i = 0; i < made->nlayers; i++)
		floats += (size_t) 4 * PASS_EXAMPLES * made->layers[i].width;
	return network_fits(host, floats);
}

/* A link's entropy, in nats.  Padded counts, as a shard's are, can take the sum below zero. */
static double
entropy(const Link *link, const Encoding *encoding)
{
	double sum = 0;

	for (int token = 0; token < link->tokens.count; token++)
	{
		double rows = (double) token_rows(&link->tokens, &encoding->columns[link->column], token);

		if (rows > 0)
			sum += rows / (double) encoding->rows * log((double) encoding->rows / rows);
	}
	return GREATER(sum, 0);
}

/* Columns with few values come first: an answer then follows few paths for most of the chain. */
static void
choose_links(Made *made, Host *host, const Encoding *encoding)
{
	for (int column = 0; column < made->nlinks; column++)
	{
		const Column *columns = encoding->columns;
		Link link = {.column = column,
					 .tokens = tokens_plan(host, &columns[column], made->token_limit)};
		int at = column;

		link.demand = 1 + (int) (DEMAND_PER_NAT * entropy(&link, encoding));
		for (; at > 0 && columns[made->links[at - 1].column].ncodes > columns[column].ncodes; at--)
			made->links[at] = made->links[at - 1];
		made->links[at] = link;
	}
}

static void
set_bias(const Made *made, const Link *link, int token, int64_t rows, const Encoding *encoding)
{
	made->parameters[dense_row(&link->output, link->output.inputs) + token] =
		(float) log(((double) rows + UNSEEN_ROWS) / ((double) encoding->rows + 1));
}

void
made_start_bias(const Made *made, const Link *link, int token, const Encoding *encoding)
{
	set_bias(made, link, token, token_rows(&link->tokens, &encoding->columns[link->column], token),
			 encoding);
}

static void
draw_parameters(Made *made, const Encoding *encoding, Random *random)
{
	for (int i = 0; i < made->nlinks; i++)
	{
		const Link *link = &made->links[i];

		randomize(made->parameters + link->input.offset,
				  (size_t) link->input.tokens * link->input.width, EMBEDDING_DEVIATION, random);
		for (int token = 0; token < link->tokens.count; token++)
			made_start_bias(made, link, token, encoding);
		for (const Layer *layer = made->layers; layer < made->layers + made->nlayers; layer++)
			dense_randomize(&layer->runs[i], made->parameters, layer->residual ? 0.5 : sqrt(2),
							random);
	}
}

Made *
made_create(Host *host, const Encoding *encoding, const Options *options, size_t most_parameters)
{
	Made *made = HOST_NEW(host, Made);
	Random random = training_random(options, 0);

	made->nlinks = encoding->ncolumns;
	made->links = HOST_ARRAY(host, Link, made->nlinks);
	made->nwidths = widths_choose(
		host, options, made->widths, MAX_WIDTHS, 1,
		CLAMP(UNITS_PER_LINK * made->nlinks, LEAST_DEFAULT_WIDTH, MOST_DEFAULT_WIDTH));
	for (made->token_limit = COLUMN_TOKENS;; made->token_limit /= 2)
	{
		int ntokens = 0;

		choose_links(made, host, encoding);
		made_lay_out(made, host);
		for (int i = 0; i < made->nlinks; i++)
			ntokens += made->links[i].tokens.count;

		bool is_least = made->token_limit <= LEAST_COLUMN_TOKENS;

		if (fits_memory(made, host) &&
			ntokens <= TABLE_TOKENS + LEAST_COLUMN_TOKENS * made->nlinks &&
			(is_least || most_parameters == 0 || made->nparameters <= most_parameters))
			break;
		if (is_least)
			network_refuse(host, made->nparameters);
	}
	made->parameters = parameters_allocate(host, made->nparameters);
	draw_parameters(made, encoding, &random);
	return made;
}

/* A link's tokens keep their numbers as it grows, and its hidden layers their places. */
static void
copy_parameters(Made *to, const Made *from)
{
	memcpy(to->parameters, from->parameters, from->links[0].input.offset * sizeof(float));
	for (int i = 0; i < from->nlinks; i++)
	{
		const Link *old = &from->links[i];
		const Link *new = &to->links[i];

		memcpy(to->parameters + new->input.offset, from->parameters + old->input.offset,
			   sizeof(float) * old->input.tokens * old->input.width);
		for (int input = 0; input <= old->output.inputs; input++)
			memcpy(to->parameters + dense_row(&new->output, input),
				   from->parameters + dense_row(&old->output, input),
				   sizeof(float) * old->output.outputs);
	}
}

Made *
made_extend(Host *host, Made *made, const Encoding *encoding)
{
	Made *grown = host_copy(host, made, 1, 1, sizeof(Made));

	grown->links = host_copy(host, made->links, made->nlinks, made->nlinks, sizeof(Link));
	for (Link *link = grown->links; link < grown->links + grown->nlinks; link++)
	{
		link->tokens =
			tokens_extend(host, &link->tokens, &encoding->columns[link->column], made->token_limit);
		if (link->tokens.count > 2 * made->token_limit)
			return NULL;
	}
	made_lay_out(grown, host);
	if (!fits_memory(grown, host))
		return NULL;
	if (grown->nparameters == made->nparameters)
		return made;
	grown->parameters = parameters_allocate(host, grown->nparameters);
	copy_parameters(grown, made);

	/* Until it is tuned it believes what it did, and so can be a teacher. */
	for (int i = 0; i < made->nlinks; i++)
		for (int token = made->links[i].tokens.count; token < grown->links[i].tokens.count; token++)
			set_bias(grown, &grown->links[i], token, 0, encoding);
	return grown;
}
