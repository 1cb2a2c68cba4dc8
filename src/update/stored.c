#include "update/stored.h"

#include <string.h>

#include "methods/method.h"
#include "metrics/calibration.h"
#include "models/subjoin/subjoin.h"

#define MODEL_MAGIC 0x6e726c75 /* "ulrn" */
#define MODEL_FORMAT 1
#define MAX_KIND_NAME 63

/* NULL unless the kind knows only a sample. */
static Counts
sample_counts(Host *host, const Model *model)
{
	Counts counts =
		model->whole != NULL ? HOST_ARRAY(host, int64_t *, model->encoding->ncolumns) : NULL;

	for (int i = 0; counts != NULL && i < model->encoding->ncolumns; i++)
		counts[i] = model->encoding->columns[i].counts;
	return counts;
}

static bool
load_join(Model *model, Reader *reader)
{
	Counts sampled = counts_load(model->host, model->encoding, reader);

	model->origins = counts_load(model->host, model->encoding, reader);
	if (sampled != NULL)
	{
		model->whole = model->encoding;
		model->encoding = encoding_of_sample(model->host, model->whole, sampled);
	}
	return model->encoding != NULL;
}

Writer
model_save(Host *host, const Model *model)
{
	Writer writer = writer_start(host);
	size_t name_size = strlen(model->kind->name);

	write_varint(&writer, MODEL_MAGIC);
	write_varint(&writer, MODEL_FORMAT);
	write_varint(&writer, name_size);
	write_array(&writer, model->kind->name, name_size, 1);
	write_varint(&writer, model->kind->inner != NULL);
	write_varint(&writer, model->subjoins != NULL);
	encoding_save(model_table(model), &writer);
	counts_save(sample_counts(host, model), model->encoding, &writer);
	counts_save(model->origins, model->encoding, &writer);
	writer_section(&writer);
	if (model->calibration != NULL)
		calibration_save(model->calibration, &writer);
	writer_section(&writer);
	model->kind->save(model, &writer);
	if (model->subjoins != NULL)
	{
		writer_section(&writer);
		subjoins_save(model->subjoins, &writer);
	}
	return writer;
}

Model *
model_load(Host *host, const uint8_t *bytes, size_t size)
{
	Reader reader = {bytes, bytes + size, false};
	Model *model = HOST_NEW(host, Model);
	char name[MAX_KIND_NAME + 1] = {0};

	if (read_varint(&reader, UINT32_MAX) != MODEL_MAGIC ||
		read_varint(&reader, UINT32_MAX) != MODEL_FORMAT)
		return NULL;
	read_array(&reader, name, read_varint(&reader, MAX_KIND_NAME), 1);
	model->host = host;
	model->kind = model_kind_find(name);
	if (model->kind != NULL && read_varint(&reader, 1) > 0)
		model->kind = method_wrapped_form(host, model->kind);

	bool has_subjoins = read_varint(&reader, 1) > 0;

	if (model->kind == NULL || (model->encoding = encoding_load(host, &reader)) == NULL ||
		!load_join(model, &reader))
		return NULL;
	if (model->kind->tabulate != NULL)
		calibration_load(model, &reader);
	if (reader.damaged || !model->kind->load(model, &reader) || reader.damaged ||
		(has_subjoins && (model->subjoins = subjoins_load(host, &reader)) == NULL) ||
		reader_left(&reader) > 0)
		return NULL;
	return model;
}
