#include "models/spatial/spatial.h"

#include "models/spatial/denoiser.h"
#include "models/spatial/surface.h"
#include "nn/training.h"

/* A surface for each of the collection's grids.  Their counts add up. */
typedef struct Spatial
{
	int nsurfaces;
	Surface *surfaces[MOST_GRIDS];
} Spatial;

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
	Host *host = model->host;
	Host *loaded = host->open_arena(host);
	Spatial *spatial = model->state = HOST_NEW(host, Spatial);
	NoisyGrid grids[MOST_GRIDS];

	spatial->nsurfaces = noisy_grids_load(grids, loaded, collection);
	for (int i = 0; i < spatial->nsurfaces; i++)
	{
		Host *scratch = host->open_arena(host);

		spatial->surfaces[i] = surface_create(host, &grids[i].plane,
											  denoise(scratch, &grids[i], options), grids[i].scale);
		scratch->close_arena(scratch);
	}
	loaded->close_arena(loaded);
	return spatial->nsurfaces > 0;
}

static double
count_within(const Model *model, const double *corners)
{
	const Spatial *spatial = model->state;
	double rows = 0;

	for (int i = 0; i < spatial->nsurfaces; i++)
		rows += surface_count(spatial->surfaces[i], corners);
	return rows;
}

static void
save(const Model *model, Writer *writer)
{
	const Spatial *spatial = model->state;

	write_varint(writer, (uint64_t) spatial->nsurfaces - 1);
	for (int i = 0; i < spatial->nsurfaces; i++)
		surface_save(spatial->surfaces[i], writer);
}

static bool
load(Model *model, Reader *reader)
{
	Spatial *spatial = model->state = HOST_NEW(model->host, Spatial);

	spatial->nsurfaces = 1 + (int) read_varint(reader, MOST_GRIDS - 1);
	for (int i = 0; i < spatial->nsurfaces; i++)
		if ((spatial->surfaces[i] = surface_load(model->host, reader)) == NULL)
			return false;
	return true;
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
