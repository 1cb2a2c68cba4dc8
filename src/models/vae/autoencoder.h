/*
 * The networks of a TVAE.  The encoder turns a row into a normal distribution over latent points,
 * and the decoder turns a point into a distribution for each column.
 */
#ifndef UNLEARN_MODELS_VAE_AUTOENCODER_H
#define UNLEARN_MODELS_VAE_AUTOENCODER_H

#include "models/model.h"
#include "models/vae/field.h"
#include "models/vae/stack.h"

#define VAE_MAX_WIDTH 2048
#define VAE_MAX_LATENT 512
#define VAE_MAX_COMPONENTS 256

typedef struct Autoencoder
{
	int token_limit; /* of a category at training; updates may double it */
	int latent;
	int ncomponents; /* of the prior */
	int nwidths;
	int widths[VAE_MAX_LAYERS]; /* the encoder's; the decoder has them in reverse */
	int nfields;
	Field *fields;

	/* Derived by autoencoder_lay_out */
	int nunits;
	int most_cells;
	Embedding input; /* to the encoder's first hidden layer; a last vector holds its biases */
	Stack encoder;   /* from that layer to the means, and then the logs of the deviations */
	Stack decoder;
	Embedding prior;
	size_t sharpness; /* where a parameter for each unit starts; only modes use theirs */
	size_t nparameters;

	float *parameters;
} Autoencoder;

/* Places the layers, given the widths and the fields. */
extern void autoencoder_lay_out(Autoencoder *vae);

/* Chooses a shape for the encoding, and draws its first parameters. */
extern Autoencoder *autoencoder_create(Host *host, const Encoding *encoding,
									   const Options *options);

/* The autoencoder with room for the encoding's new codes, or NULL if they are too many. */
extern Autoencoder *autoencoder_extend(Host *host, const Autoencoder *vae,
									   const Encoding *encoding);

/* Sets all that is one unit's own but its bias, in an array laid out as the parameters are. */
extern void autoencoder_fill_unit(const Autoencoder *vae, float *parameters, int unit, float value);

/* Adds up a class's rows, as the field has them. */
extern double class_rows(const Field *field, int label);

/*
 * Shifts each field's logits, which changes no probability, so that those of its classes with rows
 * average zero at every point.  A class without weights is then no likelier than its bias says.
 */
extern void autoencoder_centre(const Autoencoder *vae);

/* Sets a class's bias to the log of its share of the table. */
extern void autoencoder_start_bias(const Autoencoder *vae, const Field *field, int label,
								   int64_t table_rows);

/* The same, and zeroes its weights.  The logits should be centred. */
extern void autoencoder_clear_class(const Autoencoder *vae, const Field *field, int label,
									int64_t table_rows);

#endif
