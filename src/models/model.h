/*
 * A trained model, and the callbacks through which every kind is used.
 *
 * To add a kind, write a ModelKind and list it in kinds.c.  Nothing else may switch on the kind.
 * The shortest to start from is autoregressive/autoregressive.c.
 */
#ifndef UNLEARN_MODELS_MODEL_H
#define UNLEARN_MODELS_MODEL_H

#include "core/box.h"
#include "core/encoding.h"
#include "core/options.h"
#include "core/source.h"
#include "models/direct.h"
#include "models/privacy.h"

#define NO_MEASURE (-1)
#define MAX_KEYS 4
#define MAX_CLASSES 1000
#define NO_LABEL UINT32_MAX
#define MOST_DRAWS 256

/* Seconds: the default_max_delay of kinds whose every update trains a network. */
#define NETWORK_MAX_DELAY 600

/* Synthetic rows show no value that fewer rows hold, unless min_category_rows says otherwise. */
#define DEFAULT_CATEGORY_ROWS 5

/* A value that a model has never seen is taken to be as likely as one that so many rows hold. */
#define UNSEEN_ROWS 0.01

/* What a kind leaves to a model's subjoins, of its size and of the rows that it may store. */
#define SUBJOIN_SIZE_SHARE (1.0 / 3)
#define SUBJOIN_STORED_SHARE 0.5
#define SUBJOIN_STORED_ROWS 4000 /* at most */

/* Sorts the codes of one column into groups. */
typedef struct Key
{
	int column;
	uint32_t nlabels;
	const uint32_t *labels; /* [ncodes]; NO_LABEL drops the code's rows */
} Key;

/*
 * What a kind is asked.  Its ranges hold only codes of the model's encoding, and none is empty.
 * If there is a measure, the box lets through only codes whose mean is a finite number.  Keys,
 * measure and filters may share columns, except that no two keys do.
 */
typedef struct Question
{
	const Box *box;
	int nkeys;
	const Key *keys;
	int measure;         /* a column, or NO_MEASURE */
	const double *means; /* [ncodes] of the measure, 0 where not finite */
	bool wants_variance;
	bool wants_bounds; /* only of a kind that has them */
} Question;

/* What is known of one group's rows.  Every field adds up over disjoint sets of rows. */
typedef struct Partial
{
	double rows;
	double sum;
	double sum_squares; /* a kind may leave it out unless variance is wanted */
	double variance;    /* the kind's guess at the squared error of `rows`; calibration scales it */
	double blur;        /* the part of that which comes from cut bins, and is not scaled */
	double spread;      /* its guess at the squared error of `sum` if `rows` were right, or 0 */
	double rows_low;    /* certain bounds */
	double rows_high;
	double sum_low;
	double sum_high;
} Partial;

/* Synthetic rows as a kind draws them.  The caller makes room, and says how many in rows.count. */
typedef struct Draws
{
	Rows rows;
	double *weights; /* [count]; a row of weight 0 is dropped unread */
	double *numbers; /* [count][ncolumns], preset to NaN; a kind may say where in a bin one lies */
} Draws;

/*
 * Draws rows inside one box by importance sampling.  A row's weight is the share of the model's
 * rows that the box would hold if all were like this one: the product of the probabilities that
 * the filters let through as it was drawn.  So weights are from 0 to 1, and their mean is the
 * box's share.  A kind that cannot steer a column multiplies in the weight of the code it drew.
 */
typedef struct Sampler Sampler;

struct Sampler
{
	/* At most MOST_DRAWS rows.  It allocates nothing, and all its chance comes from `random`. */
	void (*draw)(Sampler *sampler, Random *random, Draws *draws);
};

typedef struct Scorer Scorer;
struct Model;

struct Scorer
{
	/*
	 * Writes the natural logarithm of each row's probability, always finite, and unmasked as
	 * `belief` is.  The rows' codes are those of `known`: the model's own, some perhaps with the
	 * values that it has since erased, and past them codes for values that it lacks.  A call that
	 * is cut short leaves the scorer fit for the next.
	 */
	void (*score)(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows,
				  double *logs);
	const struct Model *model;
};

/* Uniform samples, in no particular order, with the sizes of what they were drawn from. */
typedef struct Batch
{
	Rows current; /* the table as it is now, inserted rows included; the encoding counts it */
	Rows deleted;
	Rows inserted;
	int64_t deleted_rows;
	int64_t inserted_rows;
	int64_t epoch_rows; /* of a training's sample; `current` has fewer if the method needs fewer */
	bool shifted;       /* it has inserts, and shifts the distribution: see metrics/drift.h */
} Batch;

typedef struct ModelKind ModelKind;
struct Pending;

typedef struct Model
{
	Host *host; /* the arena that it lives in */
	const ModelKind *kind;
	Encoding *encoding;
	void *state;                     /* the kind's own */
	struct Calibration *calibration; /* see metrics/calibration.h; NULL if there is none */
	Specialty specialty;             /* set in `train` and `load` by a kind with `answer` */
	size_t most_parameters; /* if not 0, `train` should shape its network to this where it can */

	/* Of a join */
	Encoding *whole; /* with the same codes, if `encoding` counts only a sample of it; or NULL */
	Counts origins;  /* see origins.h */
	struct Subjoins *subjoins; /* for the planner: see subjoin/subjoin.h; or NULL */
} Model;

/* The exact counts of all that the model stands for. */
static inline Encoding *
model_table(const Model *model)
{
	return model->whole != NULL ? model->whole : model->encoding;
}

/* How many of those rows each row that the kind knows of stands for. */
static inline double
model_scale(const Model *model)
{
	return model->whole != NULL ? (double) model->whole->rows / (double) model->encoding->rows : 1;
}

/*
 * Training calls `begin`, `consult`, `observe`, `gather`, `train` and `settle`, in that order; a
 * kind with `apply` is trained first instead, and then given the rows.  An update calls `load`,
 * then `apply` and `settle`, or `observe`, `network` and `settle`, or `observe` and `refit`.
 * Both end with `save`.
 */
struct ModelKind
{
	/* ---- Required ---- */

	const char *name;
	const OptionSpec *options;  /* besides those of every kind and those of its methods */
	const char *default_method; /* see methods/method.c */
	double default_max_delay;   /* seconds */

	/* Rows that it would like to learn from.  It gets fewer if they would take half the memory. */
	int64_t (*sample_rows)(const Options *options, int ncolumns);

	/*
	 * Sets model->state from a uniform sample, which may be empty; the encoding already has the
	 * whole table's counts.  A kind with `apply` is left holding no rows, and is then given all.
	 */
	void (*train)(Model *model, const Options *options, const Rows *sample);

	/* Codes that no row holds are erased by now, and nothing saved may reveal their values. */
	void (*save)(const Model *model, Writer *writer);

	/* False if damaged, without calling fail.  The reader's bytes last as long as the model. */
	bool (*load)(Model *model, Reader *reader);

	/* ---- Optional, as is all that follows: what it reads besides a sample ---- */

	int most_numbers; /* as in ColumnSpec */
	int most_columns; /* if fewer than MAX_COLUMNS */
	bool has_measure; /* its option "measure" must name one number; the rest are categories */

	/*
	 * For a kind that needs to see every row and yet learns from a sample.  `begin` sets
	 * model->state to that of no rows, and `observe` is then used as `apply` is: for the whole
	 * table before `train`, and for an update's changes before its method.
	 */
	void (*begin)(Model *model, const Options *options);
	bool (*observe)(Model *model, const Rows *rows, int sign);

	/* Called after `begin`, while the source can still compile the options' filters. */
	void (*consult)(Model *model, const Options *options, RowSource *source);

	/*
	 * For a kind that learns from the source's neighbours: reads them and the source before
	 * `train`.  Its filters number the parents' columns after the table's own, and `parent` gives
	 * their encoding, or NULL for a neighbour that is a child.
	 */
	void (*gather)(Model *model, const Options *options, RowSource *source);
	const Encoding *(*parent)(const Model *model, int neighbour);

	/* ---- How it takes in changes.  With none of these it can only be retrained. ---- */

	/*
	 * Adds (sign 1) or removes (sign -1) rows exactly.  The encoding has counted them, and may have
	 * new codes.  All of an update's inserts come before its deletes.  False if a row to remove was
	 * never added.
	 */
	bool (*apply)(Model *model, const Rows *rows, int sign);

	/* Optional with that: whether so many more changed rows would call for a new training. */
	bool (*is_outgrown_by)(const Model *model, int64_t changes);

	/*
	 * The model as the unlearning methods see it, fitted to the encoding's new codes.  NULL if they
	 * are too many, and the model should be trained anew.
	 */
	struct Network *(*network)(Host *scratch, Model *model);
	bool lacks_scrub; /* that method is not defined for its network */

	/*
	 * For a kind that learns from answers and so takes in changes by working them out again.  An
	 * update calls `begin` once more, on the loaded state, has the kind observe the whole table in
	 * place of the changes, and ends with this.  False if it should be trained anew.
	 */
	bool (*refit)(Model *model, const Options *options, const Batch *batch);

	/* Ends a training or an update, but for a refit; `apply` needs it.  False to be retrained. */
	bool (*settle)(Model *model, const Options *options);

	/* Optional: frees what it built to answer the calibration's queries, before it is saved. */
	void (*rest)(Model *model);

	/* ---- What it can be asked ---- */

	bool only_when_named; /* never chosen for a call or a query that names no model */

	/*
	 * Adds the box's rows to `groups`, an array over the keys' labels in which the last key varies
	 * fastest.  The same question always gets the same answer.
	 */
	void (*tabulate)(Host *scratch, const Model *model, const Question *question, Partial *groups);
	bool has_bounds; /* it fills in the certain bounds if they are wanted */

	/*
	 * In place of `tabulate`: answers the model's specialty for the table as `pending` has it, with
	 * bounds if it can and `confidence` is in (0, 1).  Returns NULL, or for a filter that it cannot
	 * take a phrase that follows the model's name: "was not trained for ...".
	 */
	const char *(*answer)(Host *scratch, struct Pending *pending, Filter filter, double confidence,
						  DirectAnswer *answer);
	Aggregate last_aggregate; /* it can learn those up to this one */

	/*
	 * Together: the column that the option "target" named, which has at most MAX_CLASSES values and
	 * no bins, and the probability of each of its codes given the rest of a row.  They are
	 * unmasked: above 0 for all codes but NULL's.  Any values will do.
	 */
	int (*target)(const Model *model);
	void (*predict)(const Model *model, const Value *row, float *probabilities);

	/*
	 * Prepares to draw synthetic rows from a model that has rows.  The box is as in a Question, and
	 * lasts as long as `scratch`.  Any of the encoding's codes may be drawn: hiding rare and
	 * deleted values, and making values for bins, is the caller's job.
	 */
	Sampler *(*sample)(Host *scratch, const Model *model, const Box *box);

	/*
	 * The share of rows, from 0 to 1, that the network alone gives a box.  It ignores the
	 * encoding's counts, so erased codes count too, and shows what a method has really forgotten.
	 */
	double (*belief)(Host *scratch, const Model *model, const Box *box);

	/* Prepares to give rows' likelihoods, for as long as the model stays as it is. */
	Scorer *(*scorer)(Host *host, const Model *model);

	/* ---- Kinds of another sort ---- */

	/* If set, the kind is differentially private, and of the rest has only `save` and `load`. */
	const Privacy *privacy;

	/* Set only by sisa_wrap, which must learn of every new ability of a kind with a network. */
	const ModelKind *inner;
};

/* For a single use of the kind's Scorer. */
static inline void
model_log_likelihood(Host *scratch, const Model *model, const Encoding *known, const Rows *rows,
					 double *logs)
{
	Scorer *scorer = model->kind->scorer(scratch, model);

	scorer->score(scorer, scratch, known, rows, logs);
}

/* Best at answering first; ends with NULL. */
extern const ModelKind *const model_kinds[];

/* Whether plans and ordinary aggregates, which name no model, may rest on it. */
static inline bool
model_kind_serves_queries(const ModelKind *kind)
{
	return kind->tabulate != NULL && !kind->only_when_named;
}

/* Whether its models of views have subjoins. */
static inline bool
model_kind_plans_joins(const ModelKind *kind)
{
	return model_kind_serves_queries(kind) && !kind->has_measure;
}

extern const ModelKind *model_kind_find(const char *name);

#endif
