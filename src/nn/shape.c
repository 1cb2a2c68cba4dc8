#include "nn/shape.h"

int
widths_choose(Host *host, const Options *options, int *widths, int most, int usual_count,
			  int usual_width)
{
	const Option *hidden = option_find(options, "hidden");
	int count = hidden != NULL ? hidden->count : usual_count;

	if (count < 1 || count > most)
		host_fail(host, FAILURE_OPTION, NULL, "option \"hidden\" must list 1 to %d widths", most);
	for (int i = 0; i < count; i++)
		widths[i] = hidden != NULL ? (int) hidden->numbers[i] : usual_width;
	return count;
}

void
widths_save(const int *widths, int count, Writer *writer)
{
	write_varint(writer, count - 1);
	for (int i = 0; i < count; i++)
		write_varint(writer, widths[i] - 1);
}

int
widths_load(int *widths, int most, int widest, Reader *reader)
{
	int count = 1 + (int) read_varint(reader, most - 1);

	for (int i = 0; i < count; i++)
		widths[i] = 1 + (int) read_varint(reader, widest - 1);
	return count;
}

void
network_refuse(Host *host, size_t nparameters)
{
	host_fail(host, FAILURE_LIMIT,
			  "Raise unlearn.training_memory, or make the option \"hidden\" smaller.",
			  "a network of %zu parameters does not fit in the memory for training", nparameters);
}
