#include "metrics/classification.h"

#include <math.h>

#include "metrics/membership.h"

#define MOST_SAMPLED_ROWS 20000
#define SEED 0x5eed

/* Also the loss of a class that the model lacks. */
#define MOST_LOSS 100

/* What a model makes of a sample's rows that have a class. */
typedef struct Exam
{
	const Model *model;
	double sampled_rows;
	double weight; /* the source's rows for each of those */
	double right;
	Signals losses;
	Signals entropies;
} Exam;

static void
examine_row(void *context, const Value *row)
{
	Exam *exam = context;
	const Model *model = exam->model;
	int target = model->kind->target(model);
	Column *classes = &model->encoding->columns[target];
	float probabilities[MAX_CLASSES + 1] = {0};
	Code best = NULL_CODE;
	double entropy = 0;

	exam->sampled_rows++;
	if (row[target].is_null)
		return;

	Code truth =
		column_has_code(classes, &row[target]) ? column_encode(classes, &row[target]) : NULL_CODE;

	model->kind->predict(model, row, probabilities);
	for (Code code = NULL_CODE + 1; code < classes->ncodes; code++)
	{
		best = probabilities[code] > probabilities[best] ? code : best;
		entropy -= probabilities[code] * log((double) probabilities[code]);
	}
	exam->right += truth != NULL_CODE && best == truth;
	exam->losses.items[exam->losses.count++] = fmin(-log((double) probabilities[truth]), MOST_LOSS);
	exam->entropies.items[exam->entropies.count++] = entropy;
	host_check(model->host);
}

static Exam
examine(Host *scratch, const Model *model, RowSource *source)
{
	Exam exam = {model, .losses.items = HOST_ARRAY(scratch, double, MOST_SAMPLED_ROWS),
				 .entropies.items = HOST_ARRAY(scratch, double, MOST_SAMPLED_ROWS)};
	int64_t rows = source->sample(source, MOST_SAMPLED_ROWS, SEED, examine_row, &exam);

	exam.weight = (double) rows / fmax(exam.sampled_rows, 1);
	return exam;
}

static double
accuracy(const Exam *exams, int count)
{
	double right = 0;
	double rows = 0;

	for (const Exam *exam = exams; exam < exams + count; exam++)
	{
		right += exam->weight * exam->right;
		rows += exam->weight * (double) exam->losses.count;
	}
	return rows > 0 ? right / rows : NAN;
}

ClassScores
classification_score(const Model *model, Sides trained, Sides held_out)
{
	Host *scratch = model->host->open_arena(model->host);
	Exam kept = examine(scratch, model, trained.kept);
	Exam deleted = examine(scratch, model, trained.deleted);
	Exam like_kept = examine(scratch, model, held_out.kept);
	Exam like_deleted = examine(scratch, model, held_out.deleted);
	ClassScores scores = {
		.test_accuracy = accuracy((Exam[]){like_kept, like_deleted}, 2),
		.retain_accuracy = accuracy(&kept, 1),
		.forget_accuracy = accuracy(&deleted, 1),
		.loss_mia = membership_accuracy(deleted.losses, like_deleted.losses),
		.confidence_mia = membership_share(kept.entropies, like_kept.entropies, deleted.entropies),
	};

	scratch->close_arena(scratch);
	return scores;
}
