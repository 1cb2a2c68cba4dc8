#include "core/blob.h"

#include <string.h>

#include "core/numeric.h"

#define VARINT_MAX_BYTES 10
#define SECTION_SHIFT 32

void
copy_little_endian(uint8_t *to, const uint8_t *from, size_t count, size_t item_size)
{
#if IS_BIG_ENDIAN
	for (size_t i = 0; i < count * item_size; i++)
		to[i] = from[i ^ (item_size - 1)];
#else
	if (count > 0)
		memcpy(to, from, count * item_size);
#endif
}

uint8_t *
writer_room(Writer *writer, size_t size)
{
	if (writer->size + size > writer->capacity)
	{
		writer->capacity = GREATER(2 * writer->capacity, writer->size + size);
		writer->bytes = host_grow(writer->host, writer->bytes, writer->size, writer->capacity, 1);
	}
	return writer->bytes + writer->size;
}

static void
start_part(Writer *writer, int64_t key)
{
	if (writer->nparts == writer->part_capacity)
	{
		writer->part_capacity = 2 * writer->part_capacity + 64;
		writer->parts = host_grow(writer->host, writer->parts, writer->nparts,
								  writer->part_capacity, sizeof(Part));
	}
	writer->parts[writer->nparts++] = (Part){key, writer->size};
}

Writer
writer_start(Host *host)
{
	Writer writer = {.host = host};

	writer_room(&writer, PART_BYTES);
	start_part(&writer, 0);
	return writer;
}

void
writer_section(Writer *writer)
{
	int64_t section = writer->parts[writer->nparts - 1].key >> SECTION_SHIFT;

	start_part(writer, (section + 1) << SECTION_SHIFT);
}

void
writer_cut(Writer *writer)
{
	start_part(writer, writer->parts[writer->nparts - 1].key + 1);
}

void
write_varint(Writer *writer, uint64_t value)
{
	uint8_t *at = put_varint(writer_room(writer, VARINT_MAX_BYTES), value);

	writer->size = (size_t) (at - writer->bytes);
}

void
write_signed(Writer *writer, int64_t value)
{
	write_varint(writer, (uint64_t) value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

void
write_double(Writer *writer, double value)
{
	write_array(writer, &value, 1, sizeof(value));
}

void
write_array(Writer *writer, const void *items, size_t count, size_t item_size)
{
	copy_little_endian(writer_room(writer, count * item_size), items, count, item_size);
	writer->size += count * item_size;
}

uint64_t
read_long_varint(Reader *reader, uint64_t limit)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64 && reader->at < reader->end; shift += 7)
	{
		uint8_t byte = *reader->at++;

		value |= (uint64_t) (byte & 0x7f) << shift;
		if (byte >= 0x80)
			continue;
		if (value <= limit)
			return value;
		break;
	}
	reader->damaged = true;
	return 0;
}

int64_t
read_signed(Reader *reader)
{
	uint64_t folded = read_varint(reader, UINT64_MAX);

	return (int64_t) (folded >> 1 ^ -(folded & 1));
}

double
read_double(Reader *reader)
{
	double value;

	read_array(reader, &value, 1, sizeof(value));
	return value;
}

const uint8_t *
read_bytes(Reader *reader, size_t size)
{
	const uint8_t *bytes = reader->at;

	if (size > reader_left(reader))
	{
		reader->damaged = true;
		return NULL;
	}
	reader->at += size;
	return bytes;
}

void
read_array(Reader *reader, void *items, size_t count, size_t item_size)
{
	const uint8_t *bytes = read_bytes(reader, count * item_size);

	if (bytes != NULL)
		copy_little_endian(items, bytes, count, item_size);
	else
		memset(items, 0, count * item_size);
}
