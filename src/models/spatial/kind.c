#include "models/spatial/spatial.h"

#include "models/spatial/denoiser.h"
#include "models/spatial/surface.h"
#include "nn/training.h"

static const OptionSpec spatial_options[] = {
	PRIVACY_OPTIONS,
	{"bounds", OPTION_RECTANGLES, false, -LARGEST_COORDINATE, LARGEST_COORDINATE},
	{"cell_width", OPTION_REAL, false, LEAST_LENGTH, LARGEST_COORDINATE},
	{"workload", OPTION_RECTANGLES, true, -LARGEST_COORDINATE, LARGEST_COORDINATE},
	{"hidden", OPTION_INTEGERS, true, 1, DENOISER_MAX_WIDTH},
	TRAINING_OPTIONS,
	{0},
};

static void
check(Host *host, const Options *options)
{
	int widths[DENOISER_MAX_HIDDEN];

	collect_check(host, options);
	(void) denoiser_widths(host, options, widths);
}

static bool
fit(Model *model, const Options *options, Reader *collection)
{
	Host *scratch = model->host->open_arena(model->host);
	NoisyGrid grid;
	bool is_intact = noisy_grid_load(&grid, scratch, collection);

	if (is_intact)
		model->state =
			surface_create(model->host, &grid.plane, denoise(scratch, &grid, options), grid.scale);
	scratch->close_arena(scratch);
	return is_intact;
}

static double
count_within(const Model *model, const double *corners)
{
	return surface_count(model->state, corners);
}

static void
save(const Model *model, Writer *writer)
{
	surface_save(model->state, writer);
}

static bool
load(Model *model, Reader *reader)
{
	return (model->state = surface_load(model->host, reader)) != NULL;
}

static const Privacy spatial_privacy = {
	.ncolumns = 2,
	.collection_options = (const char *const[]){"epsilon", "bounds", "cell_width", NULL},
	.check = check,
	.survey = collect_survey,
	.count = collect_count,
	.release = collect_release,
	.fit = fit,
	.count_within = count_within,
};

const ModelKind spatial_kind = {
	.name = "spatial",
	.options = spatial_options,
	.default_method = "retrain",
	.only_when_named = true,
	.privacy = &spatial_privacy,
	.save = save,
	.load = load,
};
