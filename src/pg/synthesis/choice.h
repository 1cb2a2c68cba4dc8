/* Finds the model that synthetic rows come from, and checks that the caller may see them. */
#ifndef UNLEARN_PG_CHOICE_H
#define UNLEARN_PG_CHOICE_H

#include "pg/answers/ask.h"

typedef struct Choice
{
	const ModelView *view;
	Node *clause;  /* the filter, with varno 1 */
	Filter filter; /* the terms of it that the model can decide */
} Choice;

/* The widest that is ready and has the filter's columns.  Raises an error if there is none. */
extern Choice choose_generator(Host *host, const Ask *ask);

/* As much of the view's shape as layout.h reads, in the current context. */
extern Shape *choice_copy_shape(const Choice *choice);

#endif
