/*
 * Caps the CPU time of work that runs users' expressions or options.
 *
 * A timer charges the time to every effort under way, and cancels the work
 * as a user would.  So it also stops PostgreSQL's own functions, such as a regular expression, and
 * a busy machine does not make it stop sooner.
 */
#ifndef UNLEARN_PG_EFFORT_H
#define UNLEARN_PG_EFFORT_H

/* For compiling a filter, or for a column of groups */
#define QUESTION_SECONDS 10

typedef struct Effort Effort;

struct Effort
{
	double seconds;
	const char *what; /* starts the error's message */
	const char *hint;
	void (*watch)(double done); /* optional: called now and then as an inner effort ends */

	/* Private */
	Effort *outer;
	volatile double spent;
};

/* Runs a statement, which must not jump out.  Efforts nest, and the first to run out fails. */
#define WITHIN_EFFORT(effort, statement)                                                           \
	do                                                                                             \
	{                                                                                              \
		PG_TRY();                                                                                  \
		{                                                                                          \
			effort_begin(effort);                                                                  \
			statement;                                                                             \
		}                                                                                          \
		PG_CATCH();                                                                                \
		{                                                                                          \
			effort_end(effort, true);                                                              \
			PG_RE_THROW();                                                                         \
		}                                                                                          \
		PG_END_TRY();                                                                              \
		effort_end(effort, false);                                                                 \
	} while (0)

extern void effort_begin(Effort *effort);
extern void effort_end(Effort *effort, bool in_error);

#endif
