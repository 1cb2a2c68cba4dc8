/*
 * What a network sees of a column: a bounded number of tokens, each a run of codes.
 *
 * Tokens hold no values.  Inside one, rows are shared out by the encoding's exact counts.
 */
#ifndef UNLEARN_MODELS_TOKENS_H
#define UNLEARN_MODELS_TOKENS_H

#include "core/blob.h"
#include "core/column.h"

#define TOKEN_BITS 10
#define MAX_TOKENS (1 << TOKEN_BITS)

typedef struct Tokens
{
	int count;
	Code *starts; /* [count + 1]: token t has the codes from starts[t] to before starts[t + 1] */
} Tokens;

/* At most `limit` tokens, which is at least 2.  NULL has the first to itself. */
extern Tokens tokens_plan(Host *host, const Column *column, int limit);

/* The same tokens, and more for the codes that the column has gained: up to `limit` more. */
extern Tokens tokens_extend(Host *host, const Tokens *tokens, const Column *column, int limit);

static inline int
token_of_code(const Tokens *tokens, Code code)
{
	int token = 0;

	for (int count = tokens->count; count > 1; count -= count / 2)
		token += tokens->starts[token + count / 2] <= code ? count / 2 : 0;
	return token;
}

extern int64_t token_rows(const Tokens *tokens, const Column *column, int token);

extern void tokens_save(const Tokens *tokens, Writer *writer);

/* False unless they cover exactly the column's codes. */
extern bool tokens_load(Tokens *tokens, Host *host, const Column *column, Reader *reader);

#endif
