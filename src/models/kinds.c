#include "models/model.h"

#include <strings.h>

#include "models/autoregressive/autoregressive.h"
#include "models/classifier/classifier.h"
#include "models/completion/completion.h"
#include "models/mdn/mdn.h"
#include "models/sketch/sketch.h"
#include "models/spatial/spatial.h"
#include "models/tree/tree.h"
#include "models/vae/vae.h"

const ModelKind *const model_kinds[] = {
	&tree_kind,       &autoregressive_kind, &mdn_kind,        &sketch_kind, &vae_kind,
	&classifier_kind, &spatial_kind,        &completion_kind, NULL,
};

const ModelKind *
model_kind_find(const char *name)
{
	for (const ModelKind *const *kind = model_kinds; *kind != NULL; kind++)
		if (strcasecmp((*kind)->name, name) == 0)
			return *kind;
	return NULL;
}
