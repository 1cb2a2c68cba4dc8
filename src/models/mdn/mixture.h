/*
 * A mixture of normal distributions over the slots.  The first `span` after NULL's fill [-1, 1].
 *
 * A network has three outputs for each component: [logits][shifts][spreads].  With all of them
 * zero the components tile the line evenly.
 */
#ifndef UNLEARN_MODELS_MDN_MIXTURE_H
#define UNLEARN_MODELS_MDN_MIXTURE_H

#define MAX_COMPONENTS 128
#define OUTPUTS_PER_COMPONENT 3

/* In slots.  Without a floor, a component that sat on one value would narrow for ever. */
#define LEAST_DEVIATION 0.3F

#define LEAST_MASS 1e-12F
#define LOG_ROOT_TWO_PI 0.91893853F

typedef struct Mixture
{
	int ncomponents;
	int nlanes; /* weightless components fill the last vector */
	float slot_width;
	float weights[MAX_COMPONENTS];
	float log_weights[MAX_COMPONENTS];
	float means[MAX_COMPONENTS];
	float deviations[MAX_COMPONENTS];
	float log_peaks[MAX_COMPONENTS]; /* of weight / deviation */
} Mixture;

/* The gradient of an objective by a mixture's logits, means and deviations. */
typedef struct Slopes
{
	float logits[MAX_COMPONENTS];
	float means[MAX_COMPONENTS];
	float deviations[MAX_COMPONENTS];
} Slopes;

extern void mixture_decode(Mixture *mixture, const float *outputs, int ncomponents, int span);

/*
 * These return `weight` times a term of the objective, and add its gradient to `slopes`.  The loss
 * is the negative log density at `place`: a slot's number, plus the share of the way through it.
 */
extern double mixture_loss(const Mixture *mixture, float place, float weight, Slopes *slopes);
extern double mixture_distance(const Mixture *mixture, const Mixture *teacher, float weight,
							   Slopes *slopes);

/* Writes the gradient by the network's outputs, and clears `slopes`. */
extern void mixture_backward(const Mixture *mixture, Slopes *slopes, float *delta);

/* Each slot's probability, in closed form and above zero.  The outer slots take the tails. */
extern void mixture_masses(const Mixture *mixture, int nslots, float *masses);

#endif
