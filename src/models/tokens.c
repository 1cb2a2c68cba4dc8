#include "models/tokens.h"

#include <math.h>

#include "core/numeric.h"

#define BISECTIONS 20

/* A column whose tokens are used up may still give this share more to an update's new codes. */
#define SPARE_SHARE 0.0625

/* Even tokens by rows would lump a long tail together; by codes, the values most asked about. */
static double
code_size(const Column *column, Code code)
{
	return sqrt((double) GREATER(column->counts[code], 0));
}

static double
size_from(const Column *column, Code first)
{
	double size = 0;

	for (Code code = first; code < column->ncodes; code++)
		size += code_size(column, code);
	return size;
}

/* Cuts the codes from starts[0] on into runs no larger than `most`.  Stops past `limit` runs. */
static int
cut_runs(const Column *column, double most, int limit, Code *starts)
{
	int count = 1;
	double size = code_size(column, starts[0]);

	for (Code code = starts[0] + 1; code < column->ncodes && count <= limit; code++)
	{
		size += code_size(column, code);
		if (size > most)
		{
			starts[count++] = code;
			size = code_size(column, code);
		}
	}
	return count;
}

/* The same tokens, and at most `limit` more, as small as can be, for the codes that they lack. */
static Tokens
cover_codes(Host *host, const Tokens *tokens, const Column *column, int limit)
{
	size_t known = (size_t) tokens->count + 1;
	Tokens all = {tokens->count,
				  host_copy(host, tokens->starts, known, known + limit, sizeof(Code))};
	Code *starts = all.starts + all.count;
	double fits = -1;

	if (starts[0] == column->ncodes)
		return all;
	if (column->ncodes - starts[0] > (Code) limit)
	{
		double overflows = 0;

		fits = 2 * size_from(column, starts[0]) / limit + 1;
		for (int i = 0; i < BISECTIONS; i++)
		{
			double middle = (overflows + fits) / 2;

			if (cut_runs(column, middle, limit, starts) <= limit)
				fits = middle;
			else
				overflows = middle;
			host_check(host);
		}
	}
	all.count += cut_runs(column, fits, limit, starts);
	all.starts[all.count] = column->ncodes;
	return all;
}

Tokens
tokens_plan(Host *host, const Column *column, int limit)
{
	Tokens null = {1, (Code[]){NULL_CODE, NULL_CODE + 1}};

	return cover_codes(host, &null, column, limit - 1);
}

Tokens
tokens_extend(Host *host, const Tokens *tokens, const Column *column, int limit)
{
	double share = size_from(column, tokens->starts[tokens->count]) / (size_from(column, 0) + 1);
	int earned = (int) ceil(GREATER(share, SPARE_SHARE) * limit);

	return cover_codes(host, tokens, column, GREATER(limit - tokens->count, earned));
}

int64_t
token_rows(const Tokens *tokens, const Column *column, int token)
{
	int64_t rows = 0;

	for (Code code = tokens->starts[token]; code < tokens->starts[token + 1]; code++)
		rows += column->counts[code];
	return rows;
}

void
tokens_save(const Tokens *tokens, Writer *writer)
{
	write_varint(writer, tokens->count);
	for (int token = 0; token < tokens->count; token++)
		write_varint(writer, tokens->starts[token + 1] - tokens->starts[token]);
}

bool
tokens_load(Tokens *tokens, Host *host, const Column *column, Reader *reader)
{
	tokens->count = (int) read_varint(reader, MAX_TOKENS);
	tokens->starts = HOST_ARRAY(host, Code, tokens->count + 1);
	for (int token = 0; token < tokens->count; token++)
	{
		Code start = tokens->starts[token];
		Code ncodes = (Code) read_varint(reader, column->ncodes - start);

		if (ncodes == 0)
			return false;
		tokens->starts[token + 1] = start + ncodes;
	}
	return tokens->count > 0 && tokens->starts[tokens->count] == column->ncodes;
}
